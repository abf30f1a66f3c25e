import numpy as np
import pytest

from labdpd.dsp.sync.fine import estimate_fine_offsets
from tests.dsp.reference_signals import delay_periodic, generate_noise, generate_tone


@pytest.mark.parametrize("sample_count", [1000, 100_000])
@pytest.mark.parametrize("delay_samples", [-0.5, 0.02, 1.2])
def test_estimate_fine_offsets_refines_coarse_estimate(sample_count, delay_samples):
    reference = generate_noise(sample_count, 0.25)
    capture = delay_periodic(reference, delay_samples) * generate_tone(0.01, sample_count)
    offsets = estimate_fine_offsets(reference, capture, 0.01 + 2**-15)
    assert offsets.delay_samples == pytest.approx(delay_samples, abs=0.003)
    assert offsets.cycles_per_sample == pytest.approx(0.01, abs=1e-3 / sample_count)


def test_estimate_fine_offsets_converges_for_full_band_signal():
    reference = generate_noise(4096)
    offsets = estimate_fine_offsets(reference, delay_periodic(reference, 0.5), 0.0)
    assert offsets.delay_samples == pytest.approx(0.5, abs=0.003)


def test_estimate_fine_offsets_returns_zero_delay_for_constant_signal():
    reference = np.ones(1000, complex)
    offsets = estimate_fine_offsets(reference, generate_tone(1e-4, 1000), 0.0)
    assert offsets.delay_samples == 0
    assert offsets.cycles_per_sample == pytest.approx(1e-4, rel=1e-3)
