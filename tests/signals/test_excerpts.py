import numpy as np
import pytest

from labdpd.dsp.power import compute_papr_db
from labdpd.signals.excerpts import find_excerpt_indices

SAMPLE_COUNT = 80_000


@pytest.mark.parametrize("burst_length", [10_000, 7_400, 2_000])
def test_excerpt_keeps_papr_and_duty_cycle(burst_length, generate_noise):
    mask = np.arange(SAMPLE_COUNT) % 10_000 < burst_length
    samples = generate_noise(SAMPLE_COUNT) * mask
    samples[100] = 5  # near the start, so that the window may wrap
    samples[:10_000] *= 0.985

    indices = find_excerpt_indices(samples, mask, 2_500)

    assert len(indices) <= 20_000
    assert mask[indices].mean() == pytest.approx(mask.mean(), rel=0.05)
    assert 0 <= compute_papr_db(samples[indices][mask[indices]]) - compute_papr_db(samples[mask]) <= 0.2


def test_no_excerpt_represents_signal_of_varying_power(generate_noise):
    samples = generate_noise(SAMPLE_COUNT)
    samples[:10_000] *= 3
    assert find_excerpt_indices(samples, np.ones(SAMPLE_COUNT, bool), 2_500) is None
