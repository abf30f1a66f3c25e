import pytest

from labdpd.config.codes import ConfigCode
from labdpd.config.loader import load_setup
from labdpd.config.search_bounds import POWER_KEY, list_bound_points, read_bounds

VARIABLES = "optimize.variables"
POWER = f"{VARIABLES}.{POWER_KEY}"
MANUAL_BIAS = {"amplifier.bias": "manual", "amplifier.gate": None, "amplifier.drain": None, "bench.supply": None}


def test_bound_points_are_start_and_corners():
    points, issues = list_bound_points(load_setup("classj-optimize").setup)

    assert issues == []
    assert list(points[0].values.values()) == [31, 28, 0.05, 7]
    assert len({tuple(point.values.values()) for point in points[1:]}) == 16


def test_bounds_accept_overrides_with_dotted_keys():
    overrides = [f"{POWER}.max=33 dBm", f"{VARIABLES}.signal.crest_factor=null", "optimize.objective=Output-Power"]

    setup = load_setup("classj-optimize", overrides).setup

    bounds, _ = read_bounds(setup)
    assert bounds[POWER_KEY] == (27, 33, 30)
    assert "signal.crest_factor" not in bounds
    assert setup.optimize.objective == "output_power"


@pytest.mark.parametrize(
    ("overrides", "expected_key", "expected_code"),
    [
        ({"optimize": None}, VARIABLES, ConfigCode.MISSING_KEY),
        ({"limits": None}, "limits", ConfigCode.MISSING_KEY),
        ({"sweep.carrier": ["850 MHz"]}, "sweep", ConfigCode.CONFLICTING_KEYS),
        ({"dpd.selection": "none"}, "dpd.selection", ConfigCode.CONFLICTING_KEYS),
        ({"dpd.learning": "ilc"}, "dpd.learning", ConfigCode.CONFLICTING_KEYS),
        ({POWER: None, "optimize.objective": "output_power"}, "optimize.objective", ConfigCode.CONFLICTING_KEYS),
        (MANUAL_BIAS, "optimize.objective", ConfigCode.CONFLICTING_KEYS),
        ({f"{POWER}.min": "39 dBm"}, POWER, ConfigCode.VALUE_OUT_OF_RANGE),
        ({f"{POWER}.max": "46 dBm"}, POWER, ConfigCode.CONFLICTING_KEYS),  # above amplifier.saturated_power
        ({f"{POWER}.max": "3 V"}, POWER, ConfigCode.INVALID_QUANTITY),
        ({f"{POWER}.step": "1 dB"}, POWER, ConfigCode.INVALID_VALUE),
        ({POWER: ["27 dBm", "30 dBm"]}, POWER, ConfigCode.INVALID_VALUE),
    ],
)
def test_bound_points_reject_invalid_search(overrides, expected_key, expected_code):
    _, issues = list_bound_points(load_setup("classj-optimize", overrides).setup)

    assert [(issue.key, issue.code) for issue in issues] == [(expected_key, expected_code)]


@pytest.mark.parametrize(
    ("key", "expected_code"),
    [
        ("amplifier.output_pwer", ConfigCode.UNKNOWN_KEY),
        ("amplifier.max_input_peak", ConfigCode.KEY_NOT_SWEEPABLE),
        ("signal.seed", ConfigCode.KEY_NOT_SWEEPABLE),
        ("signal.modulation", ConfigCode.KEY_NOT_SWEEPABLE),
        ("dpd.iterations", ConfigCode.INVALID_VALUE),
    ],
)
def test_bounds_reject_unsuitable_key(key, expected_code):
    _, issues = read_bounds(load_setup("classj", {f"{VARIABLES}.{key}": {"min": 1, "max": 2.5}}).setup)

    assert [issue.code for issue in issues] == [expected_code]
