import numpy as np
import pytest

from labdpd.adaptive import adapt
from labdpd.adaptive.codes import AdaptiveCode
from labdpd.core.errors import InputError

REGRESSORS = np.ones((5, 3))
SIGNAL = np.ones(5)
VALID_ARGUMENTS = {"regressors": REGRESSORS, "desired": SIGNAL, "rule": "lms"}


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("regressors", {"regressors": SIGNAL}),
        ("regressors", {"taps": 3}),
        ("regressors", {"regressors": np.nan * REGRESSORS}),
        ("regressors", {"regressors": REGRESSORS.astype(str)}),
        ("taps", {"rule": "nclms"}),
        ("taps", {"regressors": SIGNAL, "taps": 0}),
        ("desired", {"rule": "mma"}),
        ("desired", {"desired": None}),
        ("desired", {"desired": SIGNAL[1:]}),
        ("desired", {"desired": np.inf * SIGNAL}),
        ("weights", {"weights": [1, 2]}),
        ("weights", {"weights": [1, 2, np.nan]}),
        ("statistics", {"rule": "steepest", "statistics": (np.eye(2), np.ones(3))}),
        ("statistics", {"rule": "steepest", "regressors": REGRESSORS[:0], "desired": SIGNAL[:0]}),
    ],
)
def test_adapt_rejects_invalid_data(name, arguments):
    with pytest.raises(InputError, match=f"`{name}`") as raised:
        adapt(**VALID_ARGUMENTS | arguments)
    assert raised.value.code == AdaptiveCode.INVALID_FILTER_DATA


@pytest.mark.parametrize(
    ("rule", "name", "value"),
    [
        ("rls", "step", 0.1),
        ("lms", "gamma", 1.0),
        ("lms", "step", 0),
        ("lms", "step", np.nan),
        ("rls", "forgetting", 1.1),
        ("qr-rls", "eps", 0),
        ("leaky", "leak", -1),
        ("lmmn", "mix", 2),
        ("pnlms", "smoothing", 1),
    ],
)
def test_adapt_rejects_invalid_setting(rule, name, value):
    with pytest.raises(InputError, match=f"`{name}`") as raised:
        adapt(REGRESSORS, SIGNAL, rule, **{name: value})
    assert raised.value.code == AdaptiveCode.INVALID_FILTER_SETTING


def test_nlms_accepts_zero_eps_with_zero_input():
    np.testing.assert_array_equal(adapt(0 * REGRESSORS, SIGNAL, "nlms", eps=0).weights, 0)


@pytest.mark.parametrize(
    "arguments",
    [{"rule": "rls"}, {"regressors": REGRESSORS[:, :2]}, {"regressors": SIGNAL, "taps": 3}, {"weights": np.ones(3)}],
    ids=["rule", "column count", "structure", "weights"],
)
def test_adapt_rejects_state_of_another_filter(arguments):
    state = adapt(**VALID_ARGUMENTS).state
    with pytest.raises(InputError) as raised:
        adapt(**VALID_ARGUMENTS | arguments, state=state)
    assert raised.value.code == AdaptiveCode.FILTER_STATE_MISMATCH
