import numpy as np
import pytest

from labdpd.dsp.power import compute_papr_db, compute_rms
from labdpd.offline.surrogate import generate_surrogates
from tests.offline.synthetic import generate_signal, remove_outside_band


@pytest.mark.parametrize("padding", [0, 20_000])
def test_generate_surrogates_keeps_statistics_of_on_period(padding):
    burst = generate_signal(16384)
    samples = np.pad(burst, padding)
    surrogate, other = generate_surrogates(samples, samples != 0, periodic=False, length=len(burst), seeds=[0, 1])
    assert compute_rms(surrogate) == pytest.approx(compute_rms(burst), rel=1e-6)
    assert compute_papr_db(surrogate) == pytest.approx(compute_papr_db(burst), abs=0.3)
    assert compute_rms(surrogate - remove_outside_band(surrogate, -10e6, 10e6)) < 1e-3 * compute_rms(burst)
    assert abs(np.corrcoef(surrogate, burst)[0, 1]) < 0.1
    assert abs(np.corrcoef(surrogate, other)[0, 1]) < 0.1


def test_generate_surrogates_repeats_peak():
    samples = remove_outside_band(np.random.default_rng(0).standard_normal(65536).view(complex), -9e6, 9e6)
    (surrogate,) = generate_surrogates(samples, samples != 0, periodic=True, length=16384, seeds=[0], peak_count=8)
    assert compute_papr_db(surrogate) == pytest.approx(compute_papr_db(samples), abs=0.4)
    assert np.count_nonzero(np.abs(surrogate) > 0.94 * np.abs(samples).max()) >= 8
