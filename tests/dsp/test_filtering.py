import tracemalloc

import numpy as np
import pytest

from labdpd.dsp.filtering import apply_frequency_response


def compute_echo_response(frequencies):
    return 1 + 0.5j * np.exp(-2j * np.pi * 2000 * frequencies) - 0.25 * np.exp(2j * np.pi * 7 * frequencies)


@pytest.mark.parametrize("sample_count", [4099, 600_011])
def test_apply_frequency_response_equals_circular_convolution(sample_count):
    samples = np.random.default_rng(0).standard_normal(2 * sample_count).view(np.complex128)
    expected = samples + 0.5j * np.roll(samples, 2000) - 0.25 * np.roll(samples, -7)
    assert np.abs(apply_frequency_response(samples, compute_echo_response) - expected).max() < 1e-9


def test_apply_frequency_response_allocates_little_beyond_its_result():
    samples = np.ones(2_000_003, np.complex128)
    apply_frequency_response(samples[:8], compute_echo_response)  # imports SciPy
    tracemalloc.start()
    apply_frequency_response(samples, compute_echo_response)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak_bytes < 1.4 * samples.nbytes
