import numpy as np
import pytest

from labdpd.core.errors import InputError
from labdpd.metrics.diagnosis.tone_alignment import align_tones
from tests.support.tones import UNMODULATED_SIGNALS


@pytest.mark.parametrize("offset_bins", [0.0, 0.3, -2.5, 7.1])
@pytest.mark.parametrize("name", ["cw", "tone", "fm", "pulsed cw"])
def test_align_tones_removes_delay_gain_and_frequency_offset(name, offset_bins):
    waveform = UNMODULATED_SIGNALS[name]
    count = len(waveform)
    delayed = np.fft.ifft(np.fft.fft(waveform) * np.exp(-2j * np.pi * 1234.37 * np.fft.fftfreq(count)))
    capture = (3 - 4j) * np.tile(delayed, 2) * np.exp(2j * np.pi * offset_bins * np.arange(2 * count) / count)
    assert np.mean(np.abs(align_tones(waveform, capture) - waveform) ** 2) < 1e-6


def test_align_tones_rejects_noise(generate_noise):
    waveform = UNMODULATED_SIGNALS["cw"]
    with pytest.raises(InputError):
        align_tones(waveform, generate_noise(len(waveform)))
