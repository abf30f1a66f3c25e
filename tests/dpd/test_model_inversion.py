import numpy as np
import pytest

from labdpd import Model, Term, gmp
from labdpd.dpd.model_inversion import invert_model
from labdpd.identification.options import FitOptions
from labdpd.metrics.nmse import compute_model_nmse_db

OPTIONS = FitOptions("ls", terms=gmp(6, 0))


def build_cubic_amplifier(x, cubic_coefficient):
    return Model((Term(), Term(order=2)), np.array([1, cubic_coefficient]), input_scale=abs(x).max(), input_rms=1.0)


def test_invert_model_linearizes_forward_model(x):
    amplifier = build_cubic_amplifier(x, 0.1 + 0.2j)

    predistorter = invert_model(amplifier, -60.0, x, OPTIONS, None)

    assert compute_model_nmse_db(x, amplifier(predistorter(x))) < -60


def test_invert_model_limits_peak_expansion_for_saturated_amplifier(x):
    amplifier = build_cubic_amplifier(x, -0.8 + 0j)

    predistorter = invert_model(amplifier, -60.0, x, OPTIONS, None)

    assert predistorter.max_peak == pytest.approx(2 * abs(x).max())
    assert compute_model_nmse_db(x, amplifier(predistorter(x))) < compute_model_nmse_db(x, amplifier(x))
