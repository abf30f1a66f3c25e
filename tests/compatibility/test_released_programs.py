"""Programs that follow the manual of release 0.1.0 must still run."""

import runpy
import shutil
from pathlib import Path

import pytest

FIXTURE_DIRECTORY = Path(__file__).parent / "format_1"


@pytest.mark.slow
def test_released_python_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    variables = runpy.run_path(str(FIXTURE_DIRECTORY / "python_manual.txt"))

    assert variables["result"].history[-1].acpr_upper_dbc < -55
    assert variables["run"].rows[-1]["acpr_upper_dbc"] < -55
    assert variables["run"].error is None
    assert variables["aligned"].valid.stop == len(variables["x"])


def test_released_example_driver_biases_and_shuts_down(start_simulated_bench, tmp_path, monkeypatch):
    shutil.copy(FIXTURE_DIRECTORY / "my_supply.txt", tmp_path / "released_supply.py")
    monkeypatch.syspath_prepend(tmp_path)
    overrides = {"bench.supply.model": "released_supply:MySupply", "dpd.selection": "none", "limits": None}
    bench = start_simulated_bench(FIXTURE_DIRECTORY / "setup.yaml", overrides)

    assert bench.run().status == "passed"
    state = bench.simulator.state
    assert (state.rf_on, state.drain_on, state.gate_on) == (False, False, False)
