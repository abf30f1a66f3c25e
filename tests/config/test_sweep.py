import pytest

from labdpd.config.codes import ConfigCode
from labdpd.config.issues import build_validation_error
from labdpd.config.loader import load_setup
from labdpd.config.sweep import expand_sweep, find_nearest_point, format_point_label

POWER = "amplifier.output_power"
QUIESCENT_CURRENT = "amplifier.drain.quiescent_current"


def expand_preset(sweep, overrides=None):
    return expand_sweep(load_setup("classj", {"sweep": sweep, **(overrides or {})}).setup)


def test_expand_sweep_returns_one_point_without_sweep():
    setup = load_setup("classj").setup
    (point,), issues = expand_sweep(setup)
    assert (point.setup, point.label, issues) == (setup, "", [])


def test_expand_sweep_changes_last_key_fastest():
    points, _ = expand_preset({"carrier": ["800 MHz", "900 MHz"], POWER: {"from": 27, "to": 31, "step": 2}})
    actual = [(point.setup.carrier_hz, point.setup.amplifier.output_power_dbm) for point in points]
    assert actual == [(carrier_hz, power_dbm) for carrier_hz in (800e6, 900e6) for power_dbm in (27, 29, 31)]
    assert (points[5].index, points[5].coordinates) == (5, (1, 2))


def test_expand_sweep_sets_integer_key_and_clears_sweep():
    points, _ = expand_preset({"dpd.max_coefficients": [20, 40]})
    assert [(point.setup.dpd.max_coefficients, point.setup.sweep) for point in points] == [(20, {}), (40, {})]


def test_expand_sweep_keeps_valid_points_with_their_indices():
    points, _ = expand_preset({POWER: [50, 31]})
    assert [(point.index, point.values) for point in points] == [(1, {POWER: 31})]


@pytest.mark.parametrize(
    ("sweep", "key", "code"),
    [
        ({POWER: [50], "carrier": ["1 GHz"]}, f"sweep.{POWER}", ConfigCode.CONFLICTING_KEYS),
        ({QUIESCENT_CURRENT: ["9 A"]}, f"sweep.{QUIESCENT_CURRENT}", ConfigCode.CONFLICTING_KEYS),
        ({"dpd.iterations": [0]}, "sweep.dpd.iterations", ConfigCode.VALUE_OUT_OF_RANGE),
    ],
)
def test_expand_sweep_assigns_invalid_point_to_axis(sweep, key, code):
    _, issues = expand_preset(sweep)
    assert [(issue.key, issue.code) for issue in issues] == [(key, code)]


def test_expand_sweep_issue_is_located_at_axis(write_file):
    path = write_file("mine.yaml", "extends: classj\nsweep:\n  amplifier:\n    output_power: [50 dBm]\n")
    loaded = load_setup(path)
    (issue,) = build_validation_error(expand_sweep(loaded.setup)[1], loaded.locations).issues
    assert issue.location == f"{path}, line 4"


@pytest.mark.parametrize(
    ("key", "values"),
    [
        ("amplifier.gate.channel", [1, 3]),
        ("amplifier.gate.pinch_off", ["-5 V", "-4 V"]),
        ("amplifier.drain.current_limit", ["1 A", "2 A"]),
        ("amplifier.max_input_peak", [0, 10]),
        ("bench.input_loss", [0, 10]),
        ("bench.generator.timeout", ["1 s"]),
        ("measurement.reference_every", [1, 2]),
        ("simulation.quiescent_gate", ["-2.9 V", "-3.4 V"]),
        ("simulation.seed", [1, 2]),
    ],
)
def test_expand_sweep_rejects_wiring_limits_and_keys_read_once(key, values):
    _, issues = expand_preset({key: values})
    assert [(issue.key, issue.code) for issue in issues] == [(f"sweep.{key}", ConfigCode.KEY_NOT_SWEEPABLE)]


@pytest.mark.parametrize("overrides", [{"dpd.frozen": True}, {"dpd.selection": "none"}])
def test_expand_sweep_rejects_training_key_without_training(overrides):
    _, issues = expand_preset({"dpd.iterations": [1, 2]}, overrides)
    assert [(issue.key, issue.code) for issue in issues] == [("sweep.dpd.iterations", ConfigCode.CONFLICTING_KEYS)]


@pytest.mark.parametrize(
    ("index", "other_indices", "expected"), [(3, [0, 1, 2], 0), (4, [0, 1, 2, 3], 3), (0, [], None)]
)
def test_find_nearest_point_uses_grid_distance_then_latest(index, other_indices, expected):
    points, _ = expand_preset({"signal.seed": [1, 2], POWER: [27, 29, 31]})
    nearest = find_nearest_point(points[index], [points[other_index] for other_index in other_indices])
    assert nearest is (None if expected is None else points[expected])


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ({POWER: 27.0, "amplifier.drain.quiescent_current": 0.05}, "output_power 27 dBm, quiescent_current 50 mA"),
        ({"signal.seed": 1, "simulation.seed": 2}, "signal.seed 1, simulation.seed 2"),
        ({"amplifier.gain": 0.1 + 0.2}, "gain 0.3 dB"),
    ],
)
def test_format_point_label_abbreviates_unique_keys(values, expected):
    assert format_point_label(values) == expected
