import numpy as np
import pytest

from labdpd.adaptive import RULES, dispersion
from labdpd.adaptive.algorithms import find_rule
from labdpd.adaptive.codes import AdaptiveCode
from labdpd.core.errors import InputError

QAM16 = np.add.outer([-3, -1, 1, 3], [-3j, -1j, 1j, 3j])


@pytest.mark.parametrize(
    ("alias", "name"),
    [
        ("LMS", "lms"),
        ("QR_RLS", "qr-rls"),
        ("Leaky LMS", "leaky"),
        ("steepest descent", "steepest"),
        ("power-normalised LMS", "pnlms"),
        ("non-canonical", "nclms"),
        ("cma", "cma2-2"),
    ],
)
def test_find_rule_accepts_alias(alias, name):
    assert find_rule(alias) is RULES[name]


def test_find_rule_rejects_unknown_name():
    with pytest.raises(InputError, match="kalman") as raised:
        find_rule("kalman")
    assert raised.value.code == AdaptiveCode.UNKNOWN_ADAPTIVE_RULE


@pytest.mark.parametrize(
    ("rule", "expected"), [("cma2-2", 13.2), ("cma1-2", 3.3385), ("ncma", 3.3385), ("rca", 2.5), ("mma", 8.2)]
)
def test_dispersion_returns_known_constant_for_16qam(rule, expected):
    assert dispersion(rule, QAM16) == pytest.approx(expected, abs=1e-3)


def test_dispersion_rejects_rule_that_is_not_blind():
    with pytest.raises(InputError) as raised:
        dispersion("lms", QAM16)
    assert raised.value.code == AdaptiveCode.INVALID_FILTER_SETTING


@pytest.mark.parametrize("constellation", [[], [0, 0], [1, np.nan]])
def test_dispersion_rejects_degenerate_constellation(constellation):
    with pytest.raises(InputError) as raised:
        dispersion("mma", constellation)
    assert raised.value.code == AdaptiveCode.INVALID_FILTER_DATA
