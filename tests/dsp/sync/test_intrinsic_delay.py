import numpy as np
import pytest

from labdpd.dsp.sync.intrinsic_delay import restore_intrinsic_delay
from tests.dsp.reference_signals import compute_error_db, delay_periodic, generate_noise

X = generate_noise(4096, 0.2)
WITH_MEMORY = X + 0.1 * (np.roll(X, 4) + np.roll(X, -4))


def test_restore_intrinsic_delay_delays_output_with_memory():
    restored = restore_intrinsic_delay(X, WITH_MEMORY, 0.1)
    assert compute_error_db(delay_periodic(WITH_MEMORY, 0.1), restored) < -70


@pytest.mark.parametrize(("y", "delay_samples"), [(X, 0.1), (WITH_MEMORY, 0.3), (WITH_MEMORY, 5.1), (WITH_MEMORY, 0)])
def test_restore_intrinsic_delay_ignores_delay_of_instruments(y, delay_samples):
    assert restore_intrinsic_delay(X, y, delay_samples) is y
