import numpy as np
import pytest

from labdpd.core.errors import InputError
from labdpd.dsp.power import compute_papr_db, compute_rms
from labdpd.dsp.resampling import resample_periodic, shift_frequency
from labdpd.signals.cfr import cancel_peaks, reduce_crest_factor
from labdpd.signals.channel_plan import ChannelPlan
from labdpd.signals.codes import SignalsCode

SAMPLE_RATE_HZ = 100e6
SAMPLE_COUNT = 20_000
PLAN = ChannelPlan(10e6, 9e6, carrier_offsets_hz=(-15e6, 10e6))
CONTINUOUS = np.ones(SAMPLE_COUNT, bool)


@pytest.fixture
def carriers(generate_noise):
    offsets = np.divide(PLAN.carrier_offsets_hz, SAMPLE_RATE_HZ)
    return sum(shift_frequency(generate_noise(SAMPLE_COUNT, 0.09), offset) for offset in offsets)


def test_cancel_peaks_limits_peaks_between_samples_at_original_rms(carriers):
    reduced = cancel_peaks(carriers, SAMPLE_RATE_HZ, PLAN, 7, active_mask=CONTINUOUS)
    assert 6.9 < compute_papr_db(resample_periodic(reduced, 2 * SAMPLE_COUNT)) <= 7.001
    assert compute_rms(reduced) == pytest.approx(compute_rms(carriers))


def test_cancel_peaks_adds_no_power_outside_channels(carriers):
    power = np.abs(np.fft.fft(cancel_peaks(carriers, SAMPLE_RATE_HZ, PLAN, 6, active_mask=CONTINUOUS))) ** 2
    frequencies_hz = np.fft.fftfreq(SAMPLE_COUNT, 1 / SAMPLE_RATE_HZ)
    is_outside = np.abs(np.subtract.outer(frequencies_hz, PLAN.carrier_offsets_hz)).min(axis=1) > 5e6
    assert power[is_outside].sum() < 1e-9 * power.sum()


def test_cancel_peaks_adds_no_more_error_than_clipping_and_filtering(carriers):
    error = compute_rms(cancel_peaks(carriers, SAMPLE_RATE_HZ, PLAN, 7, active_mask=CONTINUOUS) - carriers)
    assert error < 1.02 * compute_rms(reduce_crest_factor(carriers, SAMPLE_RATE_HZ, PLAN, 7) - carriers)


def test_cancel_peaks_wraps_pulse_around_period(generate_noise):
    samples = generate_noise(SAMPLE_COUNT, 0.09)
    samples = np.roll(samples, -np.abs(samples).argmax())
    options = {"channel_plan": ChannelPlan(10e6, 9e6), "target_papr_db": 7, "active_mask": CONTINUOUS}
    expected = np.roll(cancel_peaks(np.roll(samples, 5000), SAMPLE_RATE_HZ, **options), -5000)
    np.testing.assert_allclose(cancel_peaks(samples, SAMPLE_RATE_HZ, **options), expected, atol=1e-9)


def test_cancel_peaks_returns_signal_below_target_unchanged(carriers):
    assert cancel_peaks(carriers, SAMPLE_RATE_HZ, PLAN, 15, active_mask=CONTINUOUS) is carriers


def test_cancel_peaks_rejects_unreachable_target(generate_noise):
    with pytest.raises(InputError) as error:
        cancel_peaks(generate_noise(1024, 0.18), 100e6, ChannelPlan(20e6, 18e6), 0, active_mask=CONTINUOUS[:1024])
    assert error.value.code == SignalsCode.PAPR_UNREACHABLE
