import errno
import os
from pathlib import Path

import pytest

import labdpd
from labdpd.bench.codes import BenchCode
from labdpd.cli.streams import TolerantStream
from labdpd.results.run_directory import SCPI_LOG_NAME, RunDirectory

FULL_DEVICE = Path("/dev/full")
REQUIRES_FULL_DEVICE = pytest.mark.skipif(not FULL_DEVICE.exists(), reason="requires /dev/full")


@pytest.mark.parametrize("is_result", [False, True])
def test_stream_discards_output_after_pipe_closes(is_result):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "w", encoding="utf-8") as file:
        stream = TolerantStream(file, is_result=is_result)
        assert stream.write("text") == 4
        stream.flush()
        assert stream.encoding == "utf-8"


@REQUIRES_FULL_DEVICE
def test_stream_reports_full_disk_once_and_only_for_results():
    with FULL_DEVICE.open("w") as progress_file, FULL_DEVICE.open("w") as result_file:
        print("text", file=TolerantStream(progress_file, is_result=False), flush=True)
        with pytest.raises(OSError, match="No space"):
            print("text", file=TolerantStream(result_file, is_result=True), flush=True)


def test_run_continues_when_progress_callback_has_closed_pipe(start_fast_bench):
    def print_to_closed_pipe(line):
        raise BrokenPipeError

    assert start_fast_bench({"dpd.selection": "none"}).run(progress=print_to_closed_pipe).error is None


@REQUIRES_FULL_DEVICE
def test_run_reports_live_drain_when_disk_is_full_and_supply_stalls(
    start_fast_bench, to_cli_overrides, run_cli, monkeypatch
):
    bench = start_fast_bench({"bench.supply.timeout": "0.2 s"})
    open_path = Path.open

    def fail_write(*arguments):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    def fill_disk_and_stall_supply(*arguments):
        if not bench.simulator.state.rf_on:
            return "captures/000000.npz"
        monkeypatch.setattr(RunDirectory, "_write_record", fail_write)
        bench.simulator.inject({"kind": "hang", "instrument": "supply", "permanent": True, "exchange": 1})
        return fail_write()

    def open_log_on_full_disk(path, *arguments, **options):
        return open_path(FULL_DEVICE if path.name == SCPI_LOG_NAME else path, *arguments, **options)

    monkeypatch.setattr(Path, "open", open_log_on_full_disk)
    monkeypatch.setattr(RunDirectory, "save_capture", fill_disk_and_stall_supply)
    result = run_cli("run", "classj", "--json", *to_cli_overrides(bench.overrides), status=3)
    assert bench.simulator.state.drain_on
    assert result.json["error_code"] == BenchCode.SHUTDOWN_INCOMPLETE
    assert result.json["hardware_state"]["drain"] == "unknown"
    assert result.json["hardware"] in result.stderr


def test_run_adds_hardware_state_to_error_of_final_subscriber(start_fast_bench):
    def fail_at_end(event):
        if isinstance(event, labdpd.events.RunFinished):
            raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError) as raised:
        start_fast_bench({"dpd.selection": "none"}).run(on_event=fail_at_end)
    assert len(raised.value.__notes__) == 1
