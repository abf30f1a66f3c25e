import numpy as np
import pytest

from labdpd import InputError
from labdpd.core.codes import CoreCode
from labdpd.metrics import compute_evm_percent, compute_in_band_error_percent
from labdpd.metrics.codes import MetricsCode


def test_compute_evm_percent_measures_gain_error_of_one_symbol(signal):
    symbol_start = signal.frame.body_starts[5] - signal.frame.prefix_lengths[5]
    measured = signal.samples.copy()
    measured[symbol_start : signal.frame.body_starts[5] + signal.frame.fft_size] *= 1.2
    # The data fills 13 of the 14 symbols.
    assert compute_evm_percent(signal, 3j * measured) == pytest.approx(20 / np.sqrt(13), rel=0.03)


def test_compute_evm_percent_rejects_stimulus_without_grid(signal):
    with pytest.raises(InputError) as raised:
        compute_evm_percent(None, signal.samples)
    assert raised.value.code == CoreCode.INVALID_ARGUMENT


@pytest.mark.parametrize("periodic", [True, False])
def test_compute_in_band_error_percent_excludes_adjacent_channels(periodic, generate_tone, channel_plan):
    measured = 2j * (generate_tone(1) + 0.02 * generate_tone(2) + generate_tone(20))
    error_percent = compute_in_band_error_percent(generate_tone(1), measured, 100e6, channel_plan, periodic=periodic)
    assert error_percent == pytest.approx(2)


def test_compute_in_band_error_percent_rejects_rate_below_occupied_bandwidth(generate_tone, channel_plan):
    with pytest.raises(InputError) as raised:
        compute_in_band_error_percent(generate_tone(1), generate_tone(1), 100, channel_plan)
    assert raised.value.code == MetricsCode.BAND_EXCEEDS_SAMPLE_RATE
