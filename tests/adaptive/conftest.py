import numpy as np
import pytest


@pytest.fixture(params=[float, complex], scope="session")
def sample_type(request):
    return request.param


@pytest.fixture
def draw_samples(sample_type):
    """Return a function that draws white Gaussian samples of unit power, real or complex."""
    rng = np.random.default_rng(7)

    def draw_array(*shape):
        real, imag = rng.standard_normal((2, *shape))
        return real if sample_type is float else (real + 1j * imag) / np.sqrt(2)

    return draw_array
