import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import labdpd
from labdpd.core.errors import InputError
from labdpd.dsp.codes import DspCode
from labdpd.dsp.sync.alignment import compensate_offsets, refine_alignment
from labdpd.dsp.sync.coarse import CoarseAlignment
from labdpd.signals import nr
from tests.dsp.reference_signals import compute_error_db, delay_periodic, generate_noise, generate_tone

SAMPLE_RATE_HZ = 92.16e6
PERIOD = generate_noise(8192, 0.25)


@pytest.fixture(scope="module")
def nr_samples():
    return nr.generate(20e6, 30e3, "64qam", SAMPLE_RATE_HZ, seed=1).samples


@settings(derandomize=True, deadline=None, max_examples=30)
@given(
    seed=st.integers(0, 2**32),
    delay_samples=st.floats(-23_000, 23_000),
    offset_hz=st.floats(-300e3, 300e3),
    gain_db=st.floats(-80, 80),
    phase_rad=st.floats(-np.pi, np.pi),
)
def test_align_recovers_delay_gain_and_frequency_offset(nr_samples, seed, delay_samples, offset_hz, gain_db, phase_rad):
    gain = 10 ** (gain_db / 20) * np.exp(1j * phase_rad)
    capture = delay_periodic(nr_samples, delay_samples) + 0.003 * generate_noise(len(nr_samples), seed=seed)
    capture *= gain * generate_tone(offset_hz / SAMPLE_RATE_HZ, len(capture))
    result = labdpd.align(nr_samples, capture, sample_rate_hz=SAMPLE_RATE_HZ)
    assert result.delay_samples == pytest.approx(delay_samples, abs=0.003)
    assert result.frequency_offset_hz == pytest.approx(offset_hz, abs=0.2)
    assert result.gain == pytest.approx(gain, rel=1e-3)
    assert compute_error_db(nr_samples, result.samples) < -50


def test_align_delay_is_unbiased_by_distortion(nr_samples):
    distorted = nr_samples * (1 - (0.02 - 0.01j) * np.abs(nr_samples) ** 2)
    result = labdpd.align(nr_samples, delay_periodic(distorted, 100.37))
    assert result.delay_samples == pytest.approx(100.37, abs=0.003)


def test_align_sets_insignificant_offsets_to_zero():
    result = labdpd.align(PERIOD, np.roll(PERIOD, 500) + 0.01 * generate_noise(8192, seed=1))
    assert (result.delay_samples, result.frequency_offset_cycles, result.frequency_offset_hz) == (500, 0, None)


def test_align_recovers_partially_overlapping_records():
    source = generate_noise(60_000, 0.2)
    result = labdpd.align(source[:30_000], delay_periodic(source, 0.3)[5_000:50_000])
    assert result.delay_samples == pytest.approx(-4999.7, abs=0.003)
    assert (result.valid, result.periodic) == (slice(5000, 30_000), False)
    assert compute_error_db(source[result.valid], result.samples[result.valid]) < -55


def test_align_copies_reference_outside_valid_range():
    result = labdpd.align(PERIOD, 2j * PERIOD[1000:5000] * generate_tone(0.001, 4000), periodic=False)
    assert result.valid == slice(1000, 5000)
    np.testing.assert_array_equal(np.delete(result.samples, result.valid), np.delete(PERIOD, result.valid))
    assert compute_error_db(PERIOD, result.samples) < -80


def test_align_uses_first_period_of_long_capture():
    capture = np.tile(delay_periodic(PERIOD, 5000.25), 2)
    capture[9000:] *= 0.5
    result = labdpd.align(PERIOD, capture, periodic=True)
    assert result.delay_samples == pytest.approx(5000.25 - 8192, abs=0.003)
    assert compute_error_db(PERIOD, result.samples) < -80


@pytest.mark.parametrize(("start", "expected"), [(7192, slice(0, 3000)), (5192, slice(5192, 8192))])
def test_align_keeps_longer_range_when_short_capture_wraps(start, expected):
    result = labdpd.align(PERIOD, np.roll(PERIOD, -start)[:4000], periodic=True)
    assert (result.valid, result.periodic) == (expected, False)


@pytest.mark.parametrize(
    ("reference", "capture", "expected"),
    [
        (PERIOD, np.roll(PERIOD, 2000), True),
        (PERIOD, np.roll(PERIOD, 3), True),
        (PERIOD[:5000], PERIOD[2000:7000], False),
        (PERIOD[:5000], PERIOD[3:5003], False),
        (PERIOD, np.append(np.zeros(20), PERIOD[:-20]), False),
    ],
    ids=["large rotation", "small rotation", "large shift", "small shift", "single shot of periodic signal"],
)
def test_align_detects_periodicity(reference, capture, expected):
    assert labdpd.align(reference, capture).periodic is expected


def test_align_assigns_phase_of_tone_to_gain():
    tone = generate_tone(1 / 64, 4096)
    result = labdpd.align(tone, 2j * tone, periodic=True)
    assert result.delay_samples == 0
    assert result.gain == pytest.approx(2j)


def test_align_accepts_minimum_length():
    reference = generate_noise(64, 0.5)
    assert labdpd.align(reference, np.roll(reference, 5), periodic=True).delay_samples == pytest.approx(5, abs=0.003)


def test_align_reports_low_correlation_for_unrelated_signals():
    assert labdpd.align(PERIOD, generate_noise(8192, 0.25, seed=1), periodic=True).correlation < 0.2


def test_align_does_not_modify_arguments():
    reference, capture = PERIOD.copy(), 2 * PERIOD
    labdpd.align(reference, capture, periodic=False)
    np.testing.assert_array_equal([reference, capture], [PERIOD, 2 * PERIOD])


def test_align_rejects_short_capture():
    with pytest.raises(InputError, match="`y`") as raised:
        labdpd.align(PERIOD, PERIOD[:63])
    assert raised.value.code == DspCode.TOO_FEW_SAMPLES


def test_refine_alignment_rejects_short_overlap():
    with pytest.raises(InputError, match="8180") as raised:
        refine_alignment(CoarseAlignment(8180, 0.0, 1.0), PERIOD, PERIOD, None, periodic=False)
    assert raised.value.code == DspCode.ALIGNMENT_FAILED


def test_compensate_offsets_rejects_orthogonal_capture():
    reference = np.resize([1j, 0], 100)
    with pytest.raises(InputError) as raised:
        compensate_offsets(reference, np.roll(reference, 1), 0, 0.0, None, periodic=False)
    assert raised.value.code == DspCode.ALIGNMENT_FAILED
