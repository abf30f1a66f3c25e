"""Properties of the whole alignment, with its fault detection, on bursts, two tones and partly filled channels."""

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from labdpd.dsp.resampling import resample_by_step
from labdpd.metrics.codes import MetricsCode
from labdpd.metrics.diagnosis.capture import diagnose_capture
from labdpd.metrics.nmse import compute_nmse_db
from tests.dsp.reference_signals import (
    amplify_periodic,
    delay_periodic,
    generate_bursts,
    generate_noise,
    generate_phase_noise,
    generate_tone,
)

LENGTH = 20_480
TIMING_FAULTS = {MetricsCode.DROPPED_SAMPLES, MetricsCode.CORRUPTED_SEGMENT, MetricsCode.CLOCK_OFFSET}
# Shrinking a failure would take minutes.
SEEDED = settings(derandomize=True, deadline=None, phases=[Phase.generate])
SEEDS = st.integers(0, 2**31)
POSITIONS = st.integers(0, LENGTH - 1)
CHANNELS = {
    "delay_samples": st.floats(-LENGTH / 2, LENGTH / 2),
    "offset_cycles": st.sampled_from([0, 3.3e-5, -7.7e-4]),
    "phase_noise_deg": st.sampled_from([0, 0.5, 2]),
    "periodic": st.sampled_from([True, None]),
}


def add_noise(samples, seed=0):
    return samples + 3e-3 * generate_noise(len(samples), seed=seed + 1)


def get_codes(diagnosis):
    return {diagnostic.code for diagnostic in diagnosis.diagnostics}


def assert_aligns(x, seed, delay_samples, offset_cycles, phase_noise_deg, periodic):
    """Assert that a capture aligns as well as its distortion and noise permit, and return the alignment."""
    capture = np.resize(delay_periodic(amplify_periodic(x), delay_samples), LENGTH + 1024)
    capture *= generate_tone(offset_cycles, len(capture)) * generate_phase_noise(len(capture), phase_noise_deg, seed)
    diagnosis = diagnose_capture(x, add_noise(capture, seed), periodic=periodic)

    assert not get_codes(diagnosis) & TIMING_FAULTS
    assert diagnosis.alignment.periodic
    floor = 10 ** (compute_nmse_db(x, add_noise(amplify_periodic(x))) / 10) + np.radians(phase_noise_deg) ** 2
    assert compute_nmse_db(*diagnosis.valid_pair) < 10 * np.log10(floor) + (3 if phase_noise_deg else 0.5)
    return diagnosis.alignment


@settings(SEEDED, max_examples=40)
@given(
    seed=SEEDS, duty_cycle=st.floats(0.02, 0.98), start=POSITIONS, burst_count=st.sampled_from([1, 2, 4]), **CHANNELS
)
def test_alignment_finds_bursts_at_any_position(seed, duty_cycle, start, burst_count, **channel):
    alignment = assert_aligns(generate_bursts(LENGTH, duty_cycle, start, burst_count, seed), seed, **channel)
    frame_length = LENGTH / burst_count
    delay_error = (alignment.delay_samples - channel["delay_samples"] + 1) % frame_length - 1
    assert delay_error == pytest.approx(0, abs=0.1)


@settings(SEEDED, max_examples=25)
@given(seed=SEEDS, cycle_count=st.sampled_from([4, 10, 41, 400, 2000]), **CHANNELS)
def test_alignment_finds_equivalent_delay_of_two_tones(seed, cycle_count, **channel):
    assert_aligns(np.sqrt(2) * generate_tone(cycle_count / LENGTH, LENGTH).real + 0j, seed, **channel)


@settings(SEEDED, max_examples=20)
@given(seed=SEEDS, bandwidth_cycles=st.floats(0.005, 0.1), center_bin=st.integers(-4000, 4000), **CHANNELS)
def test_alignment_finds_off_center_and_narrowband_signals(seed, bandwidth_cycles, center_bin, **channel):
    x = generate_noise(LENGTH, bandwidth_cycles, seed) * generate_tone(center_bin / LENGTH, LENGTH)
    assert_aligns(x, seed, **channel)


@settings(SEEDED, max_examples=20)
@given(seed=SEEDS, delay_samples=st.floats(-0.5, 0.5), trim_length=st.integers(1, 40))
def test_alignment_does_not_depend_on_trim_or_fractional_delay(seed, delay_samples, trim_length):
    x = generate_noise(16_384, 0.15, seed)
    output = amplify_periodic(x)
    output = add_noise(output + 0.025 * (np.roll(output, 6) + np.roll(output, -6)))
    delayed = delay_periodic(output, delay_samples)[:8192]
    results = [diagnose_capture(x[:8192], y) for y in (output[:8192], delayed, delayed[trim_length:])]

    undelayed, whole, trimmed = (result.alignment.delay_samples for result in results)
    assert whole - undelayed == pytest.approx(delay_samples, abs=0.003)
    assert whole - trimmed == pytest.approx(trim_length, abs=0.003)
    assert np.ptp([compute_nmse_db(*result.valid_pair) for result in results]) < 0.1


def test_alignment_finds_short_burst_in_long_record():
    x = generate_bursts(400_000, 0.02, start=271_000)
    diagnosis = diagnose_capture(x, add_noise(delay_periodic(x, -150_000.3)))
    assert diagnosis.alignment.delay_samples == pytest.approx(-150_000.3, abs=0.003)
    assert not get_codes(diagnosis) & TIMING_FAULTS


def test_alignment_ignores_silence_before_single_shot_of_two_tones():
    x = np.sqrt(2) * generate_tone(40 / 8192, 8192).real + 0j
    diagnosis = diagnose_capture(x, add_noise(np.pad(x, (223, 300)) * generate_tone(6e-4, 8715)))
    assert diagnosis.alignment.delay_samples == pytest.approx(223, abs=0.1)
    assert not get_codes(diagnosis) & TIMING_FAULTS


def test_alignment_removes_clock_offset_between_bursts():
    x = generate_bursts(2 * LENGTH, 0.2, start=900, burst_count=4)
    capture = resample_by_step(np.tile(x, 2), 1 - 50e-6, 2 * LENGTH + 1024)
    diagnosis = diagnose_capture(x, add_noise(capture), periodic=True)
    assert get_codes(diagnosis) & TIMING_FAULTS == {MetricsCode.CLOCK_OFFSET}
    assert compute_nmse_db(*diagnosis.valid_pair) < -45


@pytest.mark.parametrize(("index", "count"), [(2000, 3), (8000, 3), (8000, 700)], ids=["burst", "gap", "long in gap"])
def test_alignment_reports_dropped_samples_of_burst_signal(index, count):
    x = np.concatenate([generate_bursts(LENGTH // 2, 0.4, start=100, seed=seed) for seed in range(2)])
    capture = add_noise(np.delete(x, np.arange(index, index + count)))
    assert get_codes(diagnose_capture(x, capture)) & TIMING_FAULTS == {MetricsCode.DROPPED_SAMPLES}


@pytest.mark.parametrize("rms_deg", [0.5, 2])
def test_alignment_does_not_take_phase_noise_for_frequency_offset(rms_deg):
    for seed in range(15):
        x = generate_noise(8192, 0.2, seed)
        capture = add_noise(amplify_periodic(x) * generate_phase_noise(8192, rms_deg, seed), seed)
        assert diagnose_capture(x, capture).alignment.frequency_offset_cycles == 0
