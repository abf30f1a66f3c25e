"""Runs on simulated benches with other supplies, analyzers and RF paths than those of the preset."""

import re
from pathlib import Path

import numpy as np
import pytest

import labdpd
from labdpd.bench.codes import BenchCode
from labdpd.config.issues import SetupError
from tests.support.fake_instruments import MANUAL_BIAS_OVERRIDES

pytestmark = pytest.mark.slow

EXAMPLES_DIRECTORY = Path(__file__).parents[2] / "examples"
BASELINE_ONLY = {"dpd.selection": "none", "limits": None}
LOW_POWER_DRAIN = {"amplifier.drain.voltage": "24 V", "amplifier.drain.current_limit": "1 A"}
OVERRIDES_BY_SUPPLY = {
    "e3631a": LOW_POWER_DRAIN | {"amplifier.gate.channel": 3, "amplifier.gate.reversed": False},
    "e3632a": {"amplifier.drain.channel": 1, "amplifier.gate.supply.model": "e3632a"},
    "e3634a": {"amplifier.drain.channel": 1, "amplifier.drain.voltage": "48 V", "amplifier.gate.supply.model": "dp832"},
    "e36312a": LOW_POWER_DRAIN,
    "n6705": {},
    "ngp": {"amplifier.gate.reversed": False, "amplifier.gate.pinch_off": "0 V", "amplifier.gate.max": "2.5 V"},
    "dp832": {"bench.generator.path": "B"},
    "my_supply:MySupply": {},
}


@pytest.fixture
def rippled_path_overrides(tmp_path):
    """Input and output paths with 1 dB and 9 degrees of ripple, from 830 to 870 MHz."""
    overrides = {}
    for key, loss_db in (("bench.input_loss", 3), ("bench.output_loss", 40)):
        rows = [
            f"{mhz} -30 0 {np.sin(mhz) - loss_db} {9 * np.cos(mhz) - 20 * mhz % 360} -90 0 -30 0"
            for mhz in np.arange(830, 870, 0.25)
        ]
        overrides[key] = tmp_path / f"{key}.s2p"
        overrides[key].write_text("\n".join(["# MHz S DB R 50", *rows]))
    return overrides


@pytest.mark.parametrize("model", OVERRIDES_BY_SUPPLY)
def test_run_biases_and_shuts_down_with_each_supply(model, start_fast_bench, monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES_DIRECTORY)
    bench = start_fast_bench(BASELINE_ONLY | OVERRIDES_BY_SUPPLY[model] | {"bench.supply.model": model})
    run, state = bench.run(), bench.simulator.state
    assert run.status == "passed", run.error
    is_unprotected = any(diagnostic.code == BenchCode.DRAIN_PROTECTION_NOT_ARMED for diagnostic in run.diagnostics)
    assert is_unprotected == (model in ("e3631a", "my_supply:MySupply"))
    assert run.points[0].bias.quiescent_a == pytest.approx(0.05, rel=0.05)
    assert run.result_rows[0].output_power_dbm == pytest.approx(31, abs=0.05)
    assert (state.rf_on, state.drain_on, state.gate_on) == (False, False, False)


def test_run_requires_and_records_confirmation_of_manual_bias(start_fast_bench, run_cli, to_cli_overrides, tmp_path):
    bench = start_fast_bench(BASELINE_ONLY | MANUAL_BIAS_OVERRIDES)
    arguments = "run", "classj", "--json", "--out", "run", *to_cli_overrides(bench.overrides)
    assert run_cli(*arguments, status=2, stdin="no\n").json["error_code"] == BenchCode.MANUAL_BIAS_NOT_CONFIRMED
    assert bench.simulator.uploads == 0
    run_cli(*arguments, stdin="yes\n")
    manifest = labdpd.load_run(tmp_path / "run").manifest
    assert len(manifest.confirmations) == 1
    assert (manifest.hardware_state.rf, manifest.hardware_state.drain) == ("off", "manual")


def test_run_rejects_narrow_analyzer_before_any_capture(start_simulated_bench):
    bench = start_simulated_bench("classj", {"simulation.analyzer_options": ["B25", "B40"]})
    with pytest.raises(SetupError, match=r"at most 40 MHz.*526, B25, B40.*59\.1 MHz") as raised:
        bench.run()
    assert [issue.code for issue in raised.value.issues] == [BenchCode.ANALYZER_BANDWIDTH_TOO_LOW]
    assert bench.simulator.captures == 0
    assert not list(bench.directory.glob("*/run.json"))


def test_run_resamples_captures_when_analyzer_rate_differs(start_fast_bench):
    run = start_fast_bench(
        {"signal.bandwidth": "10 MHz", "signal.sample_rate": "61.44 MHz", "simulation.analyzer_options": ["B40"]}
    ).run()
    assert "WAV:SRAT 50000000" in (run.path / "scpi.log").read_text()
    assert run.result_rows[-1].acpr_dbc < -55


def test_run_bypasses_preselector_above_3_6_ghz(start_fast_bench):
    run = start_fast_bench(BASELINE_ONLY | {"carrier": "5.2 GHz"}).run()
    log = (run.path / "scpi.log").read_text()
    assert "POW:MW:PATH MPBY" in log
    assert not re.search(r'< -\d{3},"', log)


def test_run_equalizes_ripple_of_both_paths(start_fast_bench, rippled_path_overrides):
    flat = start_fast_bench(BASELINE_ONLY).run().result_rows[0]
    rippled = start_fast_bench(BASELINE_ONLY | rippled_path_overrides).run().result_rows[0]
    assert (rippled.nmse_db, rippled.gain_db) == pytest.approx((flat.nmse_db, flat.gain_db), abs=0.05)


def test_run_rejects_carrier_outside_loss_files(start_fast_bench, rippled_path_overrides):
    with pytest.raises(SetupError) as raised:
        start_fast_bench(rippled_path_overrides).run({"carrier": "900 MHz"})
    assert {issue.key: issue.code for issue in raised.value.issues} == dict.fromkeys(
        rippled_path_overrides, BenchCode.INVALID_PATH_LOSS
    )
