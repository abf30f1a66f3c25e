import numpy as np
import pytest
from numba.extending import is_jitted

from labdpd.adaptive import RULES, adapt, kernels


@pytest.mark.parametrize("rule", RULES)
def test_compiled_kernel_matches_interpreted_kernel(rule, draw_samples, monkeypatch):
    """The interpreter checks every index, which the compiled code does not."""
    x = 0.5 * draw_samples(40)
    desired = None if RULES[rule].blind else 0.5 * draw_samples(40)
    compiled = adapt(x, desired, rule, taps=3)
    for name, kernel in list(vars(kernels).items()):
        if is_jitted(kernel):
            monkeypatch.setattr(kernels, name, kernel.py_func)
    interpreted = adapt(x, desired, rule, taps=3)
    np.testing.assert_allclose(compiled.weights, interpreted.weights, atol=1e-7)
    np.testing.assert_allclose(compiled.errors, interpreted.errors, atol=1e-7)
