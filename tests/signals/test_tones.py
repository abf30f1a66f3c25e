import numpy as np
import pytest

from labdpd.core.errors import InputError
from labdpd.signals.codes import SignalsCode
from labdpd.signals.tones import generate_tones


@pytest.mark.parametrize("spacing_hz", [1e3, 1e6, 1.2345e6])
def test_generate_tones_gives_two_spectral_lines(spacing_hz):
    samples = generate_tones(spacing_hz, 15.36e6, 4096).samples
    power = np.abs(np.fft.fft(samples, norm="forward")) ** 2
    indices = np.flatnonzero(power > 1e-18)

    assert len(samples) >= 4096
    assert np.fft.fftfreq(len(samples), 1 / 15.36e6)[indices] == pytest.approx([spacing_hz / 2, -spacing_hz / 2])
    assert power[indices] == pytest.approx([0.5, 0.5])


def test_generate_tones_gives_constant_without_spacing():
    np.testing.assert_array_equal(generate_tones(None, 15.36e6, 4096).samples, np.ones(4096))


@pytest.mark.parametrize("spacing_hz", [1.0, 10e6])
def test_generate_tones_rejects_spacing_unsuited_to_rate(spacing_hz):
    with pytest.raises(InputError) as error:
        generate_tones(spacing_hz, 15.36e6, 4096)
    assert error.value.code == SignalsCode.INVALID_TONE_SPACING
