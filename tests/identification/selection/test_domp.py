import numpy as np
import pytest

import labdpd
from labdpd import InputError, Term
from labdpd.identification.codes import IdentificationCode
from labdpd.identification.dataset import RegressionDataset
from labdpd.identification.normal_equations import build_normal_equations
from labdpd.identification.selection.criteria import compute_tolerance_db
from labdpd.identification.selection.domp import run_domp
from labdpd.identification.selection.stop_reasons import SearchStopReason
from tests.support.oracles import build_gmp_matrix, run_published_domp


def test_domp_matches_published_algorithm(post_inverse_pair, published_terms):
    x, y = post_inverse_pair
    support, expected_nmse_db = run_published_domp(build_gmp_matrix(x / abs(x).max(), published_terms), y, 60)

    model = labdpd.fit(x, y, terms=published_terms, stop=None, max_coefficients=60, refine=False, periodic=True)

    assert list(model.terms) == [published_terms[column] for column in support]
    assert [nmse_db for _, nmse_db in model.search.pursuit] == pytest.approx(expected_nmse_db, abs=1e-3)


@pytest.mark.parametrize("stop", ["bic", "aic", 0.2])
def test_domp_stops_at_first_step_below_tolerance(stop, post_inverse_pair, published_terms):
    options = {"terms": published_terms, "refine": False, "periodic": True}
    unstopped = labdpd.fit(*post_inverse_pair, stop=None, **options)
    improvements_db = -np.diff([0, *(nmse_db for _, nmse_db in unstopped.search.pursuit)])
    expected_count = np.flatnonzero(improvements_db < compute_tolerance_db(stop, 1500))[0]

    assert labdpd.fit(*post_inverse_pair, stop=stop, **options).terms == unstopped.terms[:expected_count]


@pytest.mark.parametrize(
    ("noise_rms", "tolerance_db", "max_coefficients", "expected_reason", "expected_count"),
    [
        (0.0, 0.0, 9, SearchStopReason.EXACT_FIT, 2),
        (0.01, 1.0, 9, SearchStopReason.BELOW_TOLERANCE, 2),
        (0.01, -np.inf, 1, SearchStopReason.COEFFICIENT_LIMIT, 1),
        (0.01, -np.inf, 9, SearchStopReason.CANDIDATES_EXHAUSTED, 3),
    ],
    ids=["exact", "tolerance", "limit", "exhausted"],
)
def test_domp_reports_stop_reason(
    noise_rms, tolerance_db, max_coefficients, expected_reason, expected_count, generate_noise
):
    x = generate_noise(500)
    y = x + 0.5 * np.roll(x, 1) + noise_rms * generate_noise(500)
    dataset = RegressionDataset(x=x, y=y, sample_ranges=(range(500),), scale=1.0, periodic=True)
    equations = build_normal_equations(dataset, [Term(), Term(), Term(delay=1), Term(delay=2)])

    result = run_domp(equations, tolerance_db, max_coefficients)

    assert result.stop_reason is expected_reason
    assert result.support == [0, 2, 3][:expected_count]


def test_domp_rejects_target_orthogonal_to_every_candidate():
    with pytest.raises(InputError) as raised:
        labdpd.fit(np.ones(100), np.tile([1, -1], 50), terms=[Term()], refine=False)

    assert raised.value.code == IdentificationCode.TARGET_UNCORRELATED
