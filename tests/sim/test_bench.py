import contextlib
import dataclasses

import numpy as np
import pytest

from labdpd_sim.config import BenchConfig
from labdpd_sim.registry import SUPPLIES
from tests.sim.support import BenchHarness


def test_bench_starts_with_outputs_off(bench):
    state = bench.simulator.state
    assert (state.rf_on, state.gate_on, state.drain_on) == (False, False, False)
    assert bench.simulator.highest_input_peak_dbm == -np.inf


def test_bench_starts_biased_and_driven_when_live(start_scpi_bench):
    state = dataclasses.asdict(start_scpi_bench(live=True).simulator.state)
    assert state.pop("drain_a") > 0.05
    assert state.pop("temperature_rise_k") == 0
    assert state == {"rf_on": True, "level_dbm": -30, "gate_on": True, "gate_v": -2.9, "drain_on": True, "drain_v": 28}


@pytest.mark.parametrize("model", SUPPLIES)
def test_live_drain_voltage_is_clamped_to_supply_rating(start_scpi_bench, model):
    bench = start_scpi_bench(
        supplies={"supply": model, "gate_supply": "hmp4040"},
        gate={"supply": "gate_supply", "channel": 1, "reversed": True},
        drain={"channel": 1},
        live=True,
    )
    assert bench.simulator.state.drain_v == (6.18 if model in ("e3631a", "e36312a") else 28)


def test_bench_counts_uploads_and_captures(bench):
    bench.apply_bias().play_waveform().tune_analyzer().capture_samples()
    assert (bench.simulator.uploads, bench.simulator.captures) == (1, 1)


def test_capture_depends_only_on_seed_and_capture_number(start_linear_bench):
    first, repeated, other = (start_linear_bench(seed=seed).play_waveform() for seed in (1, 1, 2))
    repeated.supply.query("MEAS:CURR?")
    samples = first.capture_samples()
    assert np.array_equal(samples, repeated.capture_samples())
    assert not np.array_equal(samples, other.capture_samples())


def test_inject_honors_explicit_capture(start_linear_bench):
    bench = start_linear_bench().play_waveform()
    bench.simulator.inject({"pulled_cable": {"capture": 2, "size": 20}})
    assert [bench.measure_power_dbm(), bench.measure_power_dbm()] == pytest.approx([-9, -29], abs=0.02)


def test_inject_rejects_unknown_instrument(bench):
    with pytest.raises(ValueError, match="oscilloscope"):
        bench.simulator.inject({"hang": {"instrument": "oscilloscope"}})


def test_bench_reports_simulation_exception_to_client_and_on_exit():
    with contextlib.ExitStack() as stack:
        bench = BenchHarness(stack, BenchConfig(amplifier={"function": lambda x: 1 // 0}))
        assert bench.apply_bias().play_waveform().tune_analyzer().analyzer.try_command("INIT") == -310
        with pytest.raises(ZeroDivisionError):
            stack.close()
