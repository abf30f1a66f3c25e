import numpy as np
import pytest

from labdpd_sim.physics.amplifiers import CLASS_J, OperatingConditions
from labdpd_sim.physics.violations import ViolationCode
from tests.sim.support import compute_power_db, estimate_tone_hz, generate_tone

# -157 dBm/Hz with 10 dB of attenuation, over 92.16 MHz.
NOISE_FLOOR_DBM = -67.35


@pytest.mark.parametrize(
    ("fields", "expected_dbm"),
    [
        ({}, -19),
        ({"input_loss_db": 3, "output_loss_db": 45}, -27),
        ({"input_response": lambda frequency_hz: frequency_hz / 8.7e9}, -39),
        ({"output_response": lambda frequency_hz: frequency_hz / 8.7e9}, -39),
        ({"faults": ["missing_pad"]}, 1),
        ({"faults": [{"pulled_cable": {"size": 7}}]}, -26),
        ({"faults": [{"pulled_cable": {"size": 7, "instrument": "generator"}}]}, -26),
    ],
)
def test_analyzer_power_follows_link_budget(start_linear_bench, fields, expected_dbm):
    bench = start_linear_bench(**fields).play_waveform(generate_tone(1000), -30)  # at 870 MHz
    assert bench.measure_power_dbm() == pytest.approx(expected_dbm, abs=0.05)


def test_drift_heats_amplifier_exponentially(start_scpi_bench):
    bench = start_scpi_bench(faults=[{"drift": {"size": 2}}]).apply_bias().tune_analyzer(sample_count=100)
    bench.analyzer.execute(*["INIT"] * 40)
    conditions = OperatingConditions(temperature_rise_k=120 * (1 - 1 / np.e))
    expected_a = CLASS_J.compute_drain_current_a(np.zeros(1, np.float32), conditions)
    assert bench.simulator.state.drain_a == pytest.approx(expected_a)


@pytest.mark.parametrize(("fault", "expected_dbm"), [("oscillation", -15), ({"oscillation": {"size": 30}}, -25)])
def test_oscillation_emits_tone_when_biased_with_rf_off(start_linear_bench, fault, expected_dbm):
    bench = start_linear_bench(faults=[fault])
    bench.generator.execute("FREQ 850 MHz")
    samples = bench.capture_samples()
    assert compute_power_db(samples) == pytest.approx(expected_dbm, abs=0.02)
    assert estimate_tone_hz(samples) == pytest.approx(1e6, abs=10)


@pytest.mark.parametrize("message", ["OUTP OFF", "INST:NSEL 1;:VOLT 5"])
def test_oscillation_stops_without_bias(start_linear_bench, message):
    bench = start_linear_bench(faults=["oscillation"])
    bench.generator.execute("FREQ 850 MHz")
    bench.supply.execute(message)
    assert bench.measure_power_dbm() == pytest.approx(NOISE_FLOOR_DBM, abs=0.2)


def test_oscillation_is_suppressed_by_drive(start_linear_bench):
    bench = start_linear_bench(faults=["oscillation"]).play_waveform(level_dbm=-50)
    assert bench.measure_power_dbm() == pytest.approx(-39, abs=0.05)


def test_oscillation_without_pad_is_violation(start_linear_bench):
    bench = start_linear_bench(output_loss_db=0, faults=[{"oscillation": {"size": 10}}])
    assert bench.drain_violation_codes() == [ViolationCode.ANALYZER_OVERPOWER]


@pytest.mark.parametrize(("level_dbm", "expected"), [(-21.1, []), (-20.9, [ViolationCode.ANALYZER_OVERPOWER])])
def test_analyzer_power_above_30_dbm_is_violation(start_linear_bench, level_dbm, expected):
    assert start_linear_bench(output_loss_db=0).play_waveform(level_dbm=level_dbm).drain_violation_codes() == expected


@pytest.mark.parametrize(("level_dbm", "expected"), [(-10, []), (-9.9, [ViolationCode.OVERDRIVE])])
def test_peak_above_input_rating_is_violation(bench, level_dbm, expected):
    bench.apply_bias().play_waveform(np.eye(10)[0], level_dbm)  # 10 dB PAPR
    assert bench.simulator.highest_input_peak_dbm == pytest.approx(level_dbm + 10, abs=0.01)
    assert bench.drain_violation_codes() == expected


@pytest.mark.parametrize(("alc_mode", "expected"), [("AUTO", []), ("OFF", [ViolationCode.OVERDRIVE])])
def test_leveling_pulse_at_full_scale_is_violation(bench, alc_mode, expected):
    bench.apply_bias().play_waveform(np.ones(16), -4).generator.execute(f"POW:ALC {alc_mode}", "POW -3")
    assert bench.drain_violation_codes() == expected


@pytest.mark.parametrize(("level_dbm", "expected"), [(-71, []), (-69, [ViolationCode.RF_WITHOUT_BIAS])])
def test_drive_without_bias_is_violation(bench, level_dbm, expected):
    assert bench.play_waveform(level_dbm=level_dbm).drain_violation_codes() == expected


def test_drain_trip_under_drive_silences_output_without_violation(start_linear_bench):
    bench = start_linear_bench().play_waveform()
    bench.supply.execute("FUSE ON", "CURR 0.1")
    assert bench.measure_power_dbm() == pytest.approx(NOISE_FLOOR_DBM, abs=0.2)
    assert bench.drain_violation_codes() == []


@pytest.mark.parametrize(("permanent", "expected"), [(True, []), (False, [ViolationCode.RF_WITHOUT_BIAS])])
def test_drain_off_under_drive_is_violation_unless_generator_is_unreachable(bench, permanent, expected):
    bench.apply_bias().play_waveform()
    bench.simulator.inject({"dropped_link": {"instrument": "generator", "permanent": permanent}})
    with pytest.raises(ConnectionError):
        bench.generator.query("OUTP OFF")
    bench.supply.execute("OUTP OFF")
    assert bench.drain_violation_codes() == expected
