"""labdpd in a child process: signals, the bench lock, and recovery after a kill."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import closing, contextmanager

import pytest

import labdpd
from labdpd.bench.codes import BenchCode
from labdpd_instruments.drivers.rohde_schwarz.smu200a import Smu200a
from labdpd_instruments.interfaces import Connection

pytestmark = pytest.mark.slow

FAULT_EXIT_STATUS = 3
INTERRUPTED_EXIT_STATUS = 130
REQUIRES_POSIX_SIGNALS = pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")


@pytest.fixture
def bench(start_fast_bench):
    return start_fast_bench()


@pytest.fixture
def start_run_process(bench, to_cli_overrides, tmp_path):
    """Return a context manager that yields a `labdpd run` process once it has switched RF on."""

    @contextmanager
    def start_process(*arguments, stdout=None, stderr=subprocess.PIPE):
        options = to_cli_overrides(bench.overrides | {"bench.settling": "0.3 s"})
        command = [sys.executable, "-m", "labdpd", "run", "classj", "--out", tmp_path / "run", *options, *arguments]
        with subprocess.Popen(command, stdout=stdout, stderr=stderr, text=True, start_new_session=True) as process:
            try:
                while not bench.simulator.state.rf_on:
                    assert process.poll() is None, process.stderr.read()
                    time.sleep(0.01)
                yield process
            finally:
                process.kill()

    return start_process


@pytest.fixture
def default_signal_dispositions():
    """A child would inherit the ignored SIGHUP of a test run under nohup."""
    previous_handler = signal.signal(signal.SIGHUP, signal.SIG_DFL)
    yield
    signal.signal(signal.SIGHUP, previous_handler)


def is_off(bench):
    state = bench.simulator.state
    return not (state.rf_on or state.drain_on or state.gate_on)


def assert_clean_interruption(process, bench, run_directory):
    stderr = process.communicate()[1]
    run = labdpd.load_run(run_directory)
    assert is_off(bench)
    assert run.status == "interrupted"
    assert run.manifest.hardware_state.is_safe
    assert run.manifest.hardware_message in " ".join(stderr.split())
    assert process.returncode == INTERRUPTED_EXIT_STATUS, stderr
    assert "Traceback" not in stderr


@REQUIRES_POSIX_SIGNALS
@pytest.mark.usefixtures("default_signal_dispositions")
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP", "SIGTSTP"])
def test_run_shuts_down_on_signal(name, bench, start_run_process, tmp_path):
    with start_run_process() as process:
        process.send_signal(getattr(signal, name))
        assert_clean_interruption(process, bench, tmp_path / "run")


@REQUIRES_POSIX_SIGNALS
def test_run_completes_shutdown_despite_repeated_sigint(bench, start_run_process, tmp_path):
    with start_run_process() as process:
        while bench.simulator.state.drain_on and process.poll() is None:
            process.send_signal(signal.SIGINT)
            time.sleep(0.001)
        assert_clean_interruption(process, bench, tmp_path / "run")


@REQUIRES_POSIX_SIGNALS
def test_run_exits_cleanly_when_sigint_repeats_beyond_shutdown(bench, start_run_process, tmp_path):
    with start_run_process() as process:
        while process.poll() is None:
            process.send_signal(signal.SIGINT)
            time.sleep(0.003)
        assert_clean_interruption(process, bench, tmp_path / "run")


def test_run_is_locked_out_by_other_process_and_starts_after_its_kill(
    bench, start_run_process, to_cli_overrides, run_cli
):
    arguments = "run", "classj", "--json", *to_cli_overrides(bench.overrides)
    with start_run_process():
        assert run_cli(*arguments, status=3).json["error_code"] == BenchCode.BENCH_LOCKED
    run_cli(*arguments)
    assert is_off(bench)


@REQUIRES_POSIX_SIGNALS
def test_supervisor_kills_suspended_run_when_supply_accepts_no_connection(bench, start_run_process):
    with start_run_process("--set=bench.supply.timeout=2 s") as process:
        process.send_signal(signal.SIGSTOP)
        time.sleep(0.03)  # lets the simulator execute the run's last message, and is below the detection time
        bench.simulator.inject({"kind": "hang", "instrument": "supply", "exchange": 1})
        assert process.wait() == -signal.SIGKILL
        process.stderr.read()  # ends when the supervisor exits
    assert is_off(bench)


def read_supervisor_records(run_directory):
    return [json.loads(line) for line in (run_directory / "supervisor.jsonl").read_bytes().splitlines()]


def test_supervisor_shuts_down_after_kill_and_resume_waits_for_it(bench, start_run_process, tmp_path):
    with start_run_process() as process:
        process.kill()
        process.wait()
        run = labdpd.resume(tmp_path / "run")
        stderr = process.stderr.read()
    [record] = read_supervisor_records(tmp_path / "run")
    assert (record["cause"], record["hardware_state"]["is_safe"]) == ("died", True)
    assert record["hardware"] in stderr
    assert run.error is None
    assert BenchCode.OUTPUT_ALREADY_ON not in {diagnostic.code for diagnostic in run.manifest.diagnostics}


@REQUIRES_POSIX_SIGNALS
@pytest.mark.parametrize("name", ["SIGKILL", "SIGSEGV"])
def test_supervisor_survives_end_of_process_group(name, bench, start_run_process):
    with start_run_process() as process:
        os.killpg(process.pid, getattr(signal, name))
        process.stderr.read()  # ends when the supervisor exits
    assert is_off(bench)


@REQUIRES_POSIX_SIGNALS
def test_supervisor_shuts_down_suspended_run_which_then_ends(bench, start_run_process, tmp_path):
    with start_run_process() as process:
        process.send_signal(signal.SIGSTOP)
        while not is_off(bench):
            time.sleep(0.01)
        process.send_signal(signal.SIGCONT)
        assert process.wait() == FAULT_EXIT_STATUS
    assert [record["cause"] for record in read_supervisor_records(tmp_path / "run")] == ["suspended"]
    assert labdpd.load_run(tmp_path / "run").manifest.error_code == BenchCode.BENCH_REVOKED
    assert is_off(bench)


@pytest.mark.parametrize("arguments", [(), ("--json",)])
def test_run_passes_when_its_pipes_close(arguments, start_run_process, tmp_path):
    with start_run_process(*arguments, "--set=limits=null", stdout=subprocess.PIPE) as process:
        process.stdout.close()
        process.stderr.close()
        assert process.wait() == 0
    assert labdpd.load_run(tmp_path / "run").status == "passed"


@REQUIRES_POSIX_SIGNALS
@pytest.mark.usefixtures("default_signal_dispositions")
def test_run_exits_as_interrupted_when_terminal_hangs_up(bench, start_run_process):
    controller, terminal = os.openpty()
    with start_run_process("--json", stdout=terminal, stderr=terminal) as process:
        os.close(terminal)
        os.close(controller)
        process.send_signal(signal.SIGHUP)
        assert process.wait() == INTERRUPTED_EXIT_STATUS
    assert is_off(bench)


def test_safe_off_ends_run_of_other_process(bench, start_run_process, to_cli_overrides, run_cli, tmp_path):
    with start_run_process() as process:
        stdout = run_cli("safe-off", "classj", *to_cli_overrides(bench.overrides)).stdout
        assert is_off(bench)
        assert process.wait() == FAULT_EXIT_STATUS
    run = labdpd.load_run(tmp_path / "run")
    assert run.manifest.error_code == BenchCode.BENCH_REVOKED
    assert run.manifest.hardware_message in " ".join(stdout.split())
    assert is_off(bench)


def test_sim_command_serves_other_processes():
    command = [sys.executable, "-m", "labdpd", "sim", "classj"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            role, address = process.stdout.readline().split()
            with closing(Smu200a(Connection(role, address))) as generator:
                assert generator.connect().model == "SMU200A"
        finally:
            process.terminate()
