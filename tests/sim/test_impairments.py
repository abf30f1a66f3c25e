"""Each test measures the parameter of one impairment back from captures, readings or true signals."""

import time

import numpy as np
import pytest
from pydantic import ValidationError

from labdpd_sim.direct import DirectBench
from labdpd_sim.impairments import Impairments
from tests.sim.support import (
    SAMPLE_COUNT,
    SAMPLE_RATE_HZ,
    compute_power_db,
    estimate_tone_hz,
    generate_noise_signal,
    generate_tone,
)

BIN_SPACING_HZ = SAMPLE_RATE_HZ / SAMPLE_COUNT  # 20 kHz
RIPPLE = {"gain_db": 1.0, "group_delay_s": 8e-9, "period_hz": 20e6}


def create_direct_bench(**impairments):
    return DirectBench("nearly-linear", SAMPLE_RATE_HZ, impairments=impairments)


def compute_spectrum(samples):
    return np.fft.fft(samples) / len(samples)


def compute_spectrum_db(samples):
    return 20 * np.log10(np.abs(compute_spectrum(samples)) + 1e-30)


def measure_ripple(samples, reference):
    """Return the peak-to-peak gain in dB and group delay in s over +-15 MHz, and the spacing of the gain's extremes."""
    bins = np.arange(-750, 751)
    response = compute_spectrum(samples)[bins] / compute_spectrum(reference)[bins]
    gain_db = 20 * np.log10(np.abs(response))
    phase = np.unwrap(np.angle(response))
    group_delay_s = -(phase[50:] - phase[:-50]) / (2 * np.pi * 50 * BIN_SPACING_HZ)
    center_gain_db = gain_db[250:-250]
    return np.ptp(gain_db), np.ptp(group_delay_s), (center_gain_db.argmax() - center_gain_db.argmin()) * BIN_SPACING_HZ


def generate_chirp():
    """Return a flat spectrum with a low crest factor."""
    bins = np.fft.fftfreq(SAMPLE_COUNT, 1 / SAMPLE_COUNT)
    return 0.01 * np.fft.ifft(np.exp(1j * np.pi * bins**2 / 1600) * (np.abs(bins) < 800)) * SAMPLE_COUNT / 40


def capture_phases_rad(phase_noise, sample_rate_hz, sample_count, capture_count):
    bench = DirectBench("nearly-linear", sample_rate_hz, impairments={"phase_noise": phase_noise})
    return np.array([np.unwrap(np.angle(bench(np.full(sample_count, 0.01)))) for _ in range(capture_count)])


def test_phase_noise_has_rms_value():
    phases = capture_phases_rad({"rms_deg": 3, "corner_hz": 1e6}, 10e6, 2**16, 1)
    assert np.degrees(phases.std()) == pytest.approx(3, rel=0.03)


@pytest.mark.parametrize(("offset_hz", "expected_dbc_per_hz"), [(1e3, -67.8), (10e3, -75.0), (100e3, -92.1)])
def test_phase_noise_has_close_in_part_and_corner(offset_hz, expected_dbc_per_hz):
    """The expected values are sums of variance / (pi fc (1 + (f / fc)^2)) over the three documented components."""
    phases = capture_phases_rad({"rms_deg": 3}, 2e6, 2**15, 12)
    window = np.hanning(2**15)
    spectra = np.fft.rfft((phases - phases.mean(axis=1, keepdims=True)) * window)
    density = np.mean(np.abs(spectra) ** 2, axis=0) / (2e6 * np.sum(window**2))
    is_near = np.abs(np.fft.rfftfreq(2**15, 1 / 2e6) / offset_hz - 1) < 0.2
    assert 10 * np.log10(density[is_near].mean()) == pytest.approx(expected_dbc_per_hz, abs=1)


def test_iq_imbalance_sets_gain_and_angle_of_branches():
    bench = create_direct_bench(iq_imbalance={"gain_db": 0.5, "phase_deg": 3})
    i_axis, q_axis = (bench.compute_truth(np.full(64, value)).input_samples[0] for value in (0.01, 0.01j))
    assert 20 * np.log10(abs(i_axis / q_axis)) == pytest.approx(0.5, abs=1e-3)
    assert np.angle(q_axis / i_axis, deg=True) == pytest.approx(93, abs=1e-3)


def test_generator_errors_reach_analyzer(start_linear_bench):
    impairments = {"iq_imbalance": {"gain_db": 0.5, "phase_deg": 3}, "lo_leakage_dbc": -35}
    levels_db = compute_spectrum_db(
        start_linear_bench(impairments=impairments).play_waveform(generate_tone(100), -30).capture_samples()
    )
    gain, cosine = 10 ** (0.5 / 20), np.cos(np.radians(3))
    expected_image_dbc = 10 * np.log10((1 - 2 * gain * cosine + gain**2) / (1 + 2 * gain * cosine + gain**2))
    assert levels_db[[-100, 0]] - levels_db[100] == pytest.approx([expected_image_dbc, -35], abs=0.05)


def test_generator_ripple_has_gain_group_delay_and_period():
    samples, reference = (
        bench.compute_truth(generate_chirp()).input_samples
        for bench in (create_direct_bench(generator_ripple=RIPPLE), create_direct_bench())
    )
    assert measure_ripple(samples, reference) == pytest.approx((1.0, 8e-9, 10e6), rel=0.01)


def test_analyzer_ripple_has_gain_group_delay_and_period():
    # The same seed gives the same delay, phase and nearly the same noise.
    samples, reference = (
        bench(generate_chirp()) for bench in (create_direct_bench(analyzer_ripple=RIPPLE), create_direct_bench())
    )
    assert measure_ripple(samples, reference) == pytest.approx((1.0, 8e-9, 10e6), rel=0.05)


@pytest.mark.parametrize(("center_hz", "expected_gain_db"), [(850e6, 0.5), (855e6, 0.0), (860e6, -0.5)])
def test_analyzer_ripple_moves_with_center_frequency(center_hz, expected_gain_db, start_linear_bench):
    bench = start_linear_bench(impairments={"analyzer_ripple": RIPPLE}).play_waveform(generate_tone(250), -30)
    bench.analyzer.execute(f"FREQ:CENT {center_hz}")
    assert bench.measure_power_dbm() == pytest.approx(-19 + expected_gain_db, abs=0.02)


@pytest.mark.parametrize("attenuation_db", [10, 16])
def test_analyzer_intercept_follows_attenuation(attenuation_db, start_linear_bench):
    bench = start_linear_bench(impairments={"analyzer_toi_dbm": 0}).tune_analyzer(attenuation_db=attenuation_db)
    levels_dbm = compute_spectrum_db(bench.play_waveform(generate_tone(50) + generate_tone(-50)).capture_samples())
    intercept_dbm = levels_dbm[50] + (levels_dbm[50] - levels_dbm[150]) / 2
    assert intercept_dbm == pytest.approx(attenuation_db, abs=0.3)


def test_direct_bench_refers_analyzer_levels_to_amplifier_output():
    bench = create_direct_bench(analyzer_toi_dbm=-20, residual_spur={"offset_hz": 8e6, "level_dbm": -70})
    drive = 0.005 * (generate_tone(50) + generate_tone(-50))
    reference = create_direct_bench()(drive)  # the same delay and phase, so the amplifier's own products cancel
    tone_dbm = compute_spectrum_db(reference)[50]
    added_dbm = compute_spectrum_db(bench(drive) - reference)
    assert tone_dbm + (tone_dbm - added_dbm[150]) / 2 == pytest.approx(-20 + 10 + 40, abs=0.2)
    assert added_dbm[400] == pytest.approx(-70 + 40, abs=0.01)


@pytest.mark.parametrize("level_dbm", [-20, -30])
def test_spur_follows_signal_and_residual_spur_does_not(level_dbm, start_linear_bench):
    impairments = {
        "spur": {"offset_hz": 15e6, "level_dbc": -40},
        "residual_spur": {"offset_hz": -20e6, "level_dbm": -60},
    }
    bench = start_linear_bench(impairments=impairments).play_waveform(level_dbm=level_dbm)
    levels_dbm = compute_spectrum_db(bench.capture_samples())
    assert levels_dbm[[750, -1000]] == pytest.approx([level_dbm + 11 - 40, -60], abs=0.2)
    bench.generator.execute("OUTP OFF")
    levels_dbm = compute_spectrum_db(bench.capture_samples())
    assert levels_dbm[750] < -90
    assert levels_dbm[-1000] == pytest.approx(-60, abs=0.2)


def test_gain_drift_changes_captures_and_truth(start_linear_bench):
    bench = start_linear_bench(impairments={"gain_drift_db": -0.2}, truth_capacity=4).play_waveform(level_dbm=-30)
    expected_dbm = 21 - 0.2 * np.arange(4)
    assert [bench.measure_power_dbm() + 40 for _ in range(4)] == pytest.approx(expected_dbm, abs=0.02)
    truths = [bench.simulator.compute_capture_truth(index) for index in range(4)]
    assert [compute_power_db(truth.output_samples) for truth in truths] == pytest.approx(expected_dbm, abs=0.02)


def test_gain_drift_changes_direct_captures():
    bench = create_direct_bench(gain_drift_db=0.05)
    powers_dbm = [compute_power_db(bench(0.01 * generate_tone(10))) for _ in range(3)]
    assert np.diff(powers_dbm) == pytest.approx(0.05, abs=0.002)


@pytest.mark.parametrize("pulse_index", [200, SAMPLE_COUNT - 200])
def test_trapping_lowers_gain_after_peak_and_recovers_exponentially(pulse_index):
    pulse = np.roll(np.exp(-(((np.arange(SAMPLE_COUNT) - 1000) / 30) ** 2)), pulse_index - 1000)
    drive = 0.002 + 0.3 * pulse
    trapped, reference = (
        np.roll(bench.compute_truth(drive).output_samples[::3], -pulse_index)
        for bench in (create_direct_bench(trapping={"depth_db": 2, "emission_time_s": 10e-6}), create_direct_bench())
    )
    reduction_db = 20 * np.log10(np.abs(reference / trapped))
    expected_peak_db = 2 * np.abs(reference).max() / 10 ** (45 / 20)
    assert reduction_db[:5].max() == pytest.approx(expected_peak_db, rel=0.01)
    assert 1000 / SAMPLE_RATE_HZ / np.log(reduction_db[500] / reduction_db[1500]) == pytest.approx(10e-6, rel=0.01)
    assert reduction_db[-150] < 0.02 * expected_peak_db


def test_oscillation_has_offset_and_level(start_linear_bench):
    bench = start_linear_bench(impairments={"oscillation": {"offset_hz": -7e6, "level_dbm": 10}})
    bench.generator.execute("FREQ 850 MHz")
    samples = bench.capture_samples()
    assert compute_power_db(samples) == pytest.approx(10 - 40, abs=0.02)
    assert estimate_tone_hz(samples) == pytest.approx(-7e6, abs=100)


def test_self_heating_has_time_constant_and_thermal_resistance(start_scpi_bench):
    heating = {"thermal_resistance_k_per_w": 2, "time_constants_s": [20]}
    bench = start_scpi_bench(impairments={"self_heating": heating}, has_virtual_time=True).apply_bias().play_waveform()
    simulator = bench.simulator
    cold_power_dbm = compute_power_db(simulator.compute_truth().output_samples)
    for _ in range(20):
        simulator.advance_time(10)
    hot_power_dbm = compute_power_db(simulator.compute_truth().output_samples)
    hot = simulator.state
    dissipation_w = hot.drain_v * hot.drain_a - 10 ** (hot_power_dbm / 10 - 3)
    assert hot.temperature_rise_k == pytest.approx(2 * dissipation_w, rel=0.02)
    assert 0.05 < cold_power_dbm - hot_power_dbm < 0.3
    bench.generator.execute("OUTP OFF")
    bench.supply.execute("INST:NSEL 2", "OUTP OFF")
    simulator.advance_time(20)
    assert simulator.state.temperature_rise_k == pytest.approx(hot.temperature_rise_k / np.e, rel=0.02)


def test_supply_meters_have_refresh_rate_and_noise(start_scpi_bench):
    meters = {"refresh_rate_hz": 4, "voltage_noise_v": 5e-3, "current_noise_a": 1e-3}
    bench = start_scpi_bench(impairments={"supply_meters": meters}, has_virtual_time=True).apply_bias()
    readings = []
    for _ in range(400):
        bench.simulator.advance_time(0.12)  # and 5 ms for the message, so that two readings share each conversion
        readings.append([float(text) for text in bench.supply.query("MEAS:VOLT?;:MEAS:CURR?").split(";")])
    readings = np.array(readings[2:])
    assert np.count_nonzero(np.diff(readings[:, 1])) / (397 * 0.125) == pytest.approx(4, abs=0.03)
    assert readings.mean(axis=0) == pytest.approx([28, 0.05], abs=1e-3)
    assert readings.std(axis=0) == pytest.approx([5e-3, 1e-3], rel=0.15)


def test_supply_meters_hold_reading_until_next_conversion(start_scpi_bench):
    bench = start_scpi_bench(impairments={"supply_meters": {"refresh_rate_hz": 2}}, has_virtual_time=True).apply_bias()
    assert bench.supply.query_number("MEAS:VOLT?") == pytest.approx(0, abs=0.01)
    bench.simulator.advance_time(0.5)
    assert bench.supply.query_number("MEAS:VOLT?") == pytest.approx(28, abs=0.01)


def test_supply_meters_refresh_in_wall_time_by_default(start_scpi_bench):
    bench = start_scpi_bench(impairments={"supply_meters": {"refresh_rate_hz": 20}}).apply_bias()
    time.sleep(0.06)
    assert bench.supply.query_number("MEAS:VOLT?") == pytest.approx(28, abs=0.01)
    with pytest.raises(ValueError, match="has_virtual_time"):
        bench.simulator.advance_time(1)


def test_analyzer_impairments_leave_truth_delay_and_noise_unchanged():
    drive = 0.05 * generate_noise_signal()
    ideal = create_direct_bench()
    impaired = create_direct_bench(phase_noise={"rms_deg": 0.01}, spur={"offset_hz": 1e6, "level_dbc": -80})
    for _ in range(2):
        capture = ideal(drive)
        assert compute_power_db(impaired(drive) - capture) - compute_power_db(capture) < -70
        assert np.array_equal(*(bench.compute_capture_truth().output_samples for bench in (ideal, impaired)))


def test_direct_bench_rejects_impairments_that_need_supplies():
    with pytest.raises(ValueError, match="self_heating"):
        create_direct_bench(self_heating={"thermal_resistance_k_per_w": 1})


@pytest.mark.parametrize(
    "fields",
    [
        {"phase_noise": {"rms_deg": -1}},
        {"analyzer_toi_dbm": float("nan")},
        {"oscillation": {"offset_hz": 0, "level_dbm": 0}},
        {"self_heating": {"thermal_resistance_k_per_w": 1, "time_constants_s": []}},
        {"ripple": {}},
    ],
    ids=str,
)
def test_impairments_reject_invalid_fields(fields):
    with pytest.raises(ValidationError):
        Impairments.model_validate(fields)
