from pathlib import Path

import pytest

from labdpd.config.codes import ConfigCode
from labdpd.config.loader import load_setup
from labdpd.config.merge import OVERRIDE_LOCATION, load_layered_config
from labdpd.config.tree import get_value


def test_extends_merges_sections_by_key(write_file):
    write_file("a.yaml", "dpd: {iterations: 1, samples: 300, selection: [hc, ls]}")
    write_file("b.yaml", "extends: a\ndpd: {iterations: 2, refine: false}")
    config = load_layered_config(write_file("c.yaml", "extends: b.yaml\ndpd: {selection: [domp]}"))
    assert config.tree == {
        "name": "c",
        "dpd": {"iterations": 2, "samples": 300, "selection": ["domp"], "refine": "false"},
    }


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("limits: {evm: null}", (-50, None)),
        ("limits:\n  evm:", (-50, None)),
        ("limits: ~", (None, None)),
        ("limits:", (-50, 8)),
    ],
)
def test_extends_removes_null_and_blank_keys_but_keeps_blank_sections(text, expected, write_file):
    limits = load_setup(write_file("mine.yaml", f"extends: classj\n{text}\n")).setup.limits
    assert (limits.acpr_dbc, limits.evm_percent) == expected


def test_extends_finds_preset_when_file_has_same_name(write_file):
    write_file("classj.yaml", "extends: classj.yaml\ncarrier: 900 MHz")
    setup = load_setup("classj").setup
    assert (setup.carrier_hz, setup.amplifier.gain_db) == (900e6, 51)


def test_extends_rejects_cycle(write_file, collect_issues):
    write_file("a.yaml", "extends: b.yaml")
    write_file("b.yaml", "extends: sub/c.yaml")
    write_file("sub/c.yaml", "name: c\nextends: ../a.yaml")
    (issue,) = collect_issues("a.yaml")
    assert (issue.key, issue.code) == ("extends", ConfigCode.CIRCULAR_EXTENDS)
    assert issue.location == f"{Path('sub/c.yaml')}, line 2"


@pytest.mark.parametrize("parent_name", ["absent.yaml", "mine.yaml"])
def test_extends_rejects_absent_parent_and_itself(parent_name, write_file, collect_issues):
    write_file("mine.yaml", f"extends: {parent_name}")
    (issue,) = collect_issues("mine.yaml")
    assert (issue.key, issue.code, issue.location) == ("extends", ConfigCode.SETUP_NOT_FOUND, "mine.yaml, line 1")


def test_paths_resolve_against_their_own_layer(write_file, tmp_path):
    write_file("common/base.yaml", "extends: classj\nbench: {input_loss: cable.s2p}")
    write_file("project/mine.yaml", "extends: ../common/base.yaml\nbench: {output_loss: {file: pad.s2p}}")
    setup = load_setup("project/mine.yaml", {"dpd.frozen": Path("model.json")}).setup
    assert setup.bench.input_loss == tmp_path / "common/cable.s2p"
    assert setup.bench.output_loss == tmp_path / "project/pad.s2p"
    assert setup.dpd.frozen == tmp_path / "model.json"


def test_path_keys_keep_values_that_are_not_paths():
    setup = load_setup("classj", ["bench.output_loss=40.5dB", "dpd.frozen=true", "simulation.amplifier=doherty"]).setup
    assert (setup.bench.output_loss, setup.dpd.frozen, setup.simulation.amplifier) == (40.5, True, "doherty")


def test_signal_file_discards_inherited_nr_keys(tmp_path):
    signal = load_layered_config("classj", ["signal.file=capture"]).tree["signal"]
    assert signal == {"bandwidth": "20 MHz", "file": str(tmp_path / "capture")}


def test_signal_standard_discards_inherited_file_keys(write_file):
    path = write_file("mine.yaml", "signal: {file: a.mat, variable: x, bandwidth: 5 MHz}")
    assert load_layered_config(path, ["signal.standard=nr"]).tree["signal"] == {"bandwidth": "5 MHz", "standard": "nr"}


def test_sweep_flattens_nested_keys(write_file):
    path = write_file("mine.yaml", "sweep:\n  amplifier:\n    gain: [1, 2]\n    drain: {voltage: {from: 1, to: 2}}")
    expected = {"amplifier.gain": [1, 2], "amplifier.drain.voltage": {"from": 1, "to": 2}}
    assert load_layered_config(path).tree["sweep"] == expected


@pytest.mark.parametrize(
    "override", ["amplifier.output_power=30dBm", "sweep.amplifier.output_power=null", "sweep.amplifier.output_power={}"]
)
def test_override_removes_inherited_sweep_axis(override):
    assert list(load_setup("classj-sweep", [override]).setup.sweep) == ["amplifier.drain.quiescent_current"]


@pytest.mark.parametrize(
    ("assignment", "key", "expected"),
    [
        ("dpd.iterations=3", "dpd.iterations", 3),
        (" carrier = 900 MHz ", "carrier", "900 MHz"),
        ("dpd.selection=[hc, ls]", "dpd.selection", ["hc", "ls"]),
        ("name=PA #3: a=b", "name", "PA #3: a=b"),
        ("name='null'", "name", "null"),
        ("limits.evm=null", "limits.evm", None),
        ("amplifier.gate={channel: 3}", "amplifier.gate.channel", 3),
        ("amplifier.gate={channel: 3}", "amplifier.gate.max", "-2.4 V"),
    ],
)
def test_override_parses_assignment(assignment, key, expected):
    assert get_value(load_layered_config("classj", [assignment]).tree, key) == expected


def test_override_uses_last_assignment():
    assert load_setup("classj", ["dpd.iterations=3", "dpd.iterations=4"]).setup.dpd.iterations == 4


@pytest.mark.parametrize(
    ("assignment", "key", "code"),
    [
        ("dpd.iterations", "dpd.iterations", ConfigCode.INVALID_OVERRIDE),
        ("=3", "", ConfigCode.INVALID_OVERRIDE),
        ("extends=doherty", "extends", ConfigCode.INVALID_OVERRIDE),
        ("dpd.selection=[hc, ls", "dpd.selection", ConfigCode.YAML_SYNTAX),
        ("dpd={samples: 300, samples: 400}", "dpd.samples", ConfigCode.DUPLICATE_KEY),
        ("dpd.iteratons=3", "dpd.iteratons", ConfigCode.UNKNOWN_KEY),
        ("dpdd.iterations=3", "dpdd", ConfigCode.UNKNOWN_KEY),
        ("amplifier.gate={channel: 0}", "amplifier.gate.channel", ConfigCode.VALUE_OUT_OF_RANGE),
        ("amplifier.output_power=50dBm", "amplifier.output_power", ConfigCode.CONFLICTING_KEYS),
    ],
)
def test_override_error_is_located_at_override(assignment, key, code, collect_issues):
    (issue,) = collect_issues("classj", [assignment])
    assert (issue.key, issue.code, issue.location) == (key, code, OVERRIDE_LOCATION)


def test_override_keeps_location_of_enclosing_section():
    locations = load_layered_config("classj", ["amplifier.gain=50dB"]).locations
    assert locations["amplifier"] == load_layered_config("classj").locations["amplifier"]
