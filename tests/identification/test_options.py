import pytest

from labdpd import InputError, Term, gmp
from labdpd.core.codes import CoreCode
from labdpd.identification.options import FitOptions


@pytest.mark.parametrize(
    "options",
    [
        {"selection": "omp"},
        {"stop": "mdl"},
        {"stop": -0.1},
        {"stop": None},
        {"max_coefficients": 0},
        {"max_coefficients": 2.5},
        {"regularization": -1.0},
        {"estimator": "cma"},
        {"estimator": "kalman"},
        {"terms": []},
        {"terms": "volterra"},
        {"terms": [(0, 2)]},
        {"terms": [Term(window=0)]},
        {"terms": gmp(2, 1), "selection": "hc"},
        {"max_coefficients": 5, "terms": gmp(2, 1), "selection": "ls"},
    ],
    ids=lambda options: "-".join(options),
)
def test_fit_options_error_names_invalid_option(options):
    with pytest.raises(InputError) as raised:
        FitOptions(**options)

    assert raised.value.code == CoreCode.INVALID_ARGUMENT
    assert next(iter(options)) in str(raised.value)


@pytest.mark.parametrize(
    ("options", "expected_limit", "expected_penalty_db"),
    [
        ({}, 128, 0.7),
        ({"max_coefficients": 300}, 300, 0.05),
        ({"refine": False}, None, 0.7),
        ({"selection": "hc"}, None, 0.7),
    ],
)
def test_configure_for_predistorter_sets_size_defaults(options, expected_limit, expected_penalty_db):
    configured = FitOptions(**options).configure_for_predistorter()

    assert (configured.max_coefficients, configured.size_penalty_db) == (expected_limit, expected_penalty_db)
