import numpy as np
import pytest

from labdpd.dsp.bursts import detect_active_mask
from labdpd.signals.cfr import reduce_crest_factor
from labdpd.signals.envelope import has_constant_envelope, has_small_signal_samples
from tests.support.tones import UNMODULATED_SIGNALS


@pytest.mark.parametrize("name", ["cw", "tone", "aperiodic tone", "fm", "pulsed cw"])
def test_has_constant_envelope_accepts_noisy_tones(name, generate_noise):
    samples = UNMODULATED_SIGNALS[name]
    assert has_constant_envelope(samples + 0.01 * generate_noise(len(samples)), detect_active_mask(samples))


def test_has_constant_envelope_accepts_long_tone():
    samples = np.tile(UNMODULATED_SIGNALS["tone"], 20)
    assert has_constant_envelope(samples, np.ones(len(samples), bool))


def test_has_constant_envelope_rejects_clipped_ofdm_narrowband_noise_and_two_tones(signal, generate_noise):
    clipped = reduce_crest_factor(signal.samples, signal.sample_rate_hz, signal.channel_plan, 3.0)
    for samples in (signal.samples, clipped, generate_noise(4096, 0.01), UNMODULATED_SIGNALS["two tones"]):
        assert not has_constant_envelope(samples, np.ones(len(samples), bool))


@pytest.mark.parametrize(("depth", "expected"), [(0.3, False), (0.9, True)])
def test_has_small_signal_samples_depends_on_modulation_depth(depth, expected):
    samples = 1 + depth * UNMODULATED_SIGNALS["two tones"]
    assert has_small_signal_samples(samples, np.ones(len(samples), bool)) is expected
