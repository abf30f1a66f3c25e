import numpy as np
import pytest

from labdpd.core.errors import InputError
from labdpd.dsp.codes import DspCode
from labdpd.signals.nr import demodulate


def test_demodulate_equalizes_linear_filter(signal):
    filtered = signal.samples + 0.2j * np.roll(signal.samples, 2)
    assert demodulate(signal, filtered).evm_percent < 0.3


def test_demodulate_measures_in_band_noise(signal, generate_noise):
    # 18.36 MHz of the 92.16 MHz of noise is in band. The equalizer averages 2 x 19 pilots, which adds 1/38 of that.
    expected_percent = 100 * 0.1 * np.sqrt(18.36 / 92.16 * (1 + 1 / 38))
    noisy = signal.samples + 0.1 * generate_noise(len(signal.samples))
    assert demodulate(signal, noisy).evm_percent == pytest.approx(expected_percent, rel=0.03)


def test_demodulate_returns_data_points_at_unit_gain(signal):
    symbols = demodulate(signal, 5j * signal.samples).symbols
    assert len(symbols) == 13 * 612
    np.testing.assert_allclose(symbols[:612], signal.grid[0], atol=0.02)


@pytest.mark.parametrize("offset", [-100, 3072 - 100], ids=["early", "late"])
def test_demodulate_reports_worse_end_of_evm_window(offset, signal):
    # The early FFT reads offsets -150 to 2921 from the start of the body, and the late FFT reads -66 to 3005.
    corrupted = signal.samples.copy()
    corrupted[signal.frame.body_starts[5] + offset] += 10
    expected_percent = 100 * 10 / 3072 * np.sqrt(612 / 13)
    assert demodulate(signal, corrupted).evm_percent == pytest.approx(expected_percent, rel=0.03)


def test_demodulate_rejects_partial_period(signal):
    with pytest.raises(InputError) as raised:
        demodulate(signal, signal.samples[:-1])
    assert raised.value.code == DspCode.LENGTH_MISMATCH
