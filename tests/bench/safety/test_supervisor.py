import ctypes
import subprocess
import sys
import time

import pytest

import labdpd
from labdpd.bench.codes import BenchCode
from labdpd.bench.controller import BenchController
from labdpd.bench.safety import supervisor
from labdpd_instruments.drivers.rohde_schwarz.hmp4040 import Hmp4040

DRIVER_SOURCE = """
from labdpd_instruments.drivers.rohde_schwarz.hmp4040 import Hmp4040

print("a driver may print")

class Supply(Hmp4040):
    pass
"""


@pytest.fixture
def bench(start_fast_bench):
    return start_fast_bench()


@pytest.fixture
def processes(monkeypatch):
    """Return the list of the supervisor processes that the test starts."""
    started, spawn = [], supervisor._spawn_detached

    def spawn_and_record(command):
        started.append(spawn(command))
        return started[-1]

    monkeypatch.setattr(supervisor, "_spawn_detached", spawn_and_record)
    return started


def test_supervisor_runs_exactly_while_bench_is_open(bench, processes):
    with labdpd.open_bench("classj", overrides=bench.overrides) as opened:
        assert [process.poll() for process in processes] == [None]
        assert opened.diagnostics == []
    assert [process.returncode for process in processes] == [0]


def test_simulated_bench_has_no_supervisor(processes):
    with labdpd.open_bench("classj", simulate=True):
        assert processes == []


def test_supervisor_is_restarted_after_kill(bench, processes):
    with labdpd.open_bench("classj", overrides=bench.overrides):
        processes[0].kill()
        while len(processes) < 2:
            time.sleep(0.01)
        assert bench.simulator.state.drain_on
    assert processes[1].returncode == 0


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="calls the C library")
def test_supervisor_ignores_computation_that_holds_gil(bench, processes):
    with labdpd.open_bench("classj", overrides=bench.overrides) as opened:
        ctypes.PyDLL(None).sleep(3)
        assert opened.measure_dc_power().drain_v > 1
        assert processes[0].poll() is None


def test_supervisor_uses_custom_driver_when_run_cannot_shut_down(bench, tmp_path, monkeypatch):
    (tmp_path / "supervised_driver.py").write_text(DRIVER_SOURCE, encoding="utf-8")
    monkeypatch.syspath_prepend(tmp_path)

    def exhaust_memory(controller, *, is_urgent):
        raise MemoryError

    monkeypatch.setattr(BenchController, "shut_down", exhaust_memory)
    overrides = bench.overrides | {"bench.supply.model": "supervised_driver:Supply"}
    with pytest.raises(MemoryError), labdpd.open_bench("classj", overrides=overrides):
        assert bench.simulator.state.drain_on
    assert (bench.simulator.state.drain_on, bench.simulator.state.gate_on) == (False, False)


def test_bench_warns_when_supervisor_cannot_import_driver(bench, monkeypatch):
    driver = type("ScriptSupply", (Hmp4040,), {"__module__": "__main__"})
    monkeypatch.setattr(sys.modules["__main__"], "ScriptSupply", driver, raising=False)
    overrides = bench.overrides | {"bench.supply.model": "__main__:ScriptSupply"}
    with labdpd.open_bench("classj", overrides=overrides) as opened:
        assert [diagnostic.code for diagnostic in opened.diagnostics] == [BenchCode.SUPERVISOR_UNAVAILABLE]


def test_bench_warns_when_interpreter_cannot_start(bench, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "executable", str(tmp_path / "missing"))
    with labdpd.open_bench("classj", overrides=bench.overrides) as opened:
        assert [diagnostic.code for diagnostic in opened.diagnostics] == [BenchCode.SUPERVISOR_UNAVAILABLE]


def test_supervisor_starts_without_numerical_libraries():
    script = "import sys, labdpd.bench.safety.supervisor_process; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert {"numpy", "pydantic", "pyvisa"}.isdisjoint(modules)
