import errno
import io
import logging
import time
from unittest.mock import Mock

import pytest

from labdpd_instruments.transport.traffic_log import TrafficCounts, TrafficLog


def test_traffic_log_writes_elapsed_time_role_marker_and_text(monkeypatch):
    stream = io.StringIO()
    with monkeypatch.context() as patch:
        patch.setattr(time, "monotonic", Mock(side_effect=[100, 100.5, 101.25, 112]))
        log = TrafficLog(stream)
        log.record_command("supply", "VOLT?", 6)
        log.record_reply("supply", "28", 3)
        log.record_event("generator", "timeout")
    assert stream.getvalue().splitlines() == [
        "    0.5000 supply       > VOLT?",
        "    1.2500 supply       < 28",
        "   12.0000 generator    ! timeout",
    ]


def test_traffic_log_counts_each_role_separately():
    log = TrafficLog()
    log.record_connection("supply", "address")
    log.record_command("supply", "VOLT 5", 7)
    log.record_command("supply", "VOLT?", 6)
    log.record_reply("analyzer", "1", 2)
    assert log.traffic == {
        "supply": TrafficCounts(commands=2, bytes_sent=13, connections=1),
        "analyzer": TrafficCounts(round_trips=1, bytes_received=2),
    }


def test_traffic_log_flushes_each_line(tmp_path):
    path = tmp_path / "scpi.log"
    with path.open("w") as stream:
        TrafficLog(stream).record_command("generator", "OUTP OFF", 9)
        assert path.read_text().endswith("OUTP OFF\n")


@pytest.mark.parametrize("error", [OSError(errno.ENOSPC, "disk full"), ValueError("closed file")])
def test_traffic_log_ignores_stream_errors(error):
    log = TrafficLog(Mock(write=Mock(side_effect=error)))
    log.record_command("generator", "OUTP OFF", 9)
    assert log.traffic["generator"].commands == 1


def test_traffic_log_emits_debug_records(caplog):
    with caplog.at_level(logging.DEBUG, "labdpd_instruments"):
        TrafficLog().record_command("generator", "OUTP OFF", 9)
    assert [(record.levelno, record.getMessage()) for record in caplog.records] == [
        (logging.DEBUG, "generator > OUTP OFF")
    ]
