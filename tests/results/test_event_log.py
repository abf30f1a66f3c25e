import json
from datetime import datetime

from labdpd.core.diagnostics import Diagnostic
from labdpd.core.events import DiagnosticRaised, PointCompleted
from labdpd.results.event_log import EVENT_LOG_NAME, append_event

EVENT = PointCompleted(point_index=3, is_last=False)


def test_append_event_writes_one_line_with_time_zone(tmp_path):
    append_event(tmp_path, DiagnosticRaised(diagnostic=Diagnostic("code", "two\nlines \u00b5")))

    [line] = (tmp_path / EVENT_LOG_NAME).read_bytes().splitlines()
    record = json.loads(line)
    assert datetime.fromisoformat(record.pop("time")).tzinfo
    assert record == {
        "event": "diagnostic_raised",
        "diagnostic": {"code": "code", "message": "two\nlines \u00b5", "severity": "warning"},
    }


def test_append_event_starts_new_line_after_truncated_line(tmp_path):
    (tmp_path / EVENT_LOG_NAME).write_bytes(b'{"event": "run_sta')
    append_event(tmp_path, EVENT)
    append_event(tmp_path, EVENT)

    truncated_line, *lines = (tmp_path / EVENT_LOG_NAME).read_bytes().splitlines()
    assert truncated_line == b'{"event": "run_sta'
    assert [json.loads(line)["point_index"] for line in lines] == [3, 3]


def test_append_event_ignores_storage_failure(tmp_path):
    append_event(tmp_path / "missing", EVENT)

    assert list(tmp_path.iterdir()) == []
