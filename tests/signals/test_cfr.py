import numpy as np
import pytest

from labdpd.core.errors import InputError
from labdpd.dsp.power import compute_papr_db, compute_rms
from labdpd.metrics.acpr import compute_acpr
from labdpd.signals import nr
from labdpd.signals.cfr import reduce_crest_factor
from labdpd.signals.channel_plan import ChannelPlan
from labdpd.signals.codes import SignalsCode


@pytest.fixture(scope="module")
def reduced(signal):
    return reduce_crest_factor(signal.samples, signal.sample_rate_hz, signal.channel_plan, 7.5)


def test_reduce_crest_factor_reaches_target(reduced):
    assert 7.3 < compute_papr_db(reduced) <= 7.5


def test_reduce_crest_factor_preserves_rms(reduced):
    assert compute_rms(reduced) == pytest.approx(1)


def test_reduce_crest_factor_preserves_acpr(signal, reduced):
    assert compute_acpr(reduced, signal.sample_rate_hz, signal.channel_plan, periodic=True).worst_dbc < -70


def test_reduce_crest_factor_adds_error_in_band(signal, reduced):
    total_error_percent = 100 * compute_rms(reduced - signal.samples)
    assert nr.demodulate(signal, reduced).evm_percent == pytest.approx(total_error_percent, rel=0.2)


def test_reduce_crest_factor_returns_signal_below_target_unchanged(signal):
    result = reduce_crest_factor(signal.samples, signal.sample_rate_hz, signal.channel_plan, 12)
    np.testing.assert_array_equal(result, signal.samples)


def test_reduce_crest_factor_limits_intersample_peaks_at_low_rate():
    signal = nr.generate(5e6, 30e3, "qpsk", 5e6, seed=0)
    result = reduce_crest_factor(signal.samples, 5e6, signal.channel_plan, 7)
    spectrum = np.fft.fftshift(np.fft.fft(result))
    interpolated = np.fft.ifft(np.fft.ifftshift(np.pad(spectrum, 4 * len(spectrum))))
    assert compute_papr_db(interpolated) < 7.3


@pytest.mark.parametrize("periodic", [True, False])
def test_reduce_crest_factor_wraps_pulse_only_if_periodic(periodic):
    samples = np.ones(4096, complex)
    samples[-1] = 3
    result = reduce_crest_factor(samples, 100e6, ChannelPlan(20e6, 18e6), 8, periodic=periodic)
    assert (abs(result[0] - result[2048]) > 0.01) == periodic


def test_reduce_crest_factor_rejects_unreachable_target(generate_noise):
    with pytest.raises(InputError) as raised:
        reduce_crest_factor(generate_noise(1024, 0.18), 100e6, ChannelPlan(20e6, 18e6), 0)
    assert raised.value.code == SignalsCode.PAPR_UNREACHABLE
