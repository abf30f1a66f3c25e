import pytest

from labdpd.config.codes import ConfigCode
from labdpd.config.key_index import get_setup_keys
from labdpd.config.loader import load_setup
from labdpd.config.schema.bench import BenchSettings
from labdpd.config.schema.dpd import DpdSettings
from labdpd.config.schema.setup import Setup
from labdpd.models.terms import gmp

LDMOS_GATE = {"amplifier.gate": {"reversed": False, "pinch_off": "0 V", "max": "3 V"}}


def iterate_out_of_range_values():
    for key in get_setup_keys().values():
        for value_type in key.value_types:
            for name, bound in value_type.bounds.items():
                value = bound + {"gt": 0, "ge": -1, "lt": 0, "le": 1}[name]
                yield key.name, key.unit.format(value) if key.unit else value


@pytest.mark.parametrize(("key", "value"), list(iterate_out_of_range_values()))
def test_schema_enforces_every_declared_bound(key, value, collect_issues):
    codes = {issue.key: issue.code for issue in collect_issues("classj", {key: value})}
    assert codes[key] == ConfigCode.VALUE_OUT_OF_RANGE


@pytest.mark.parametrize(
    ("overrides", "key", "code"),
    [
        ({"amplifier.gate.max": "2.4 V"}, "amplifier.gate.max", ConfigCode.INVALID_GATE_RANGE),
        ({"amplifier.gate.pinch_off": "-2.4 V"}, "amplifier.gate.pinch_off", ConfigCode.INVALID_GATE_RANGE),
        ({"amplifier.gate": {"reversed": False, "max": "1 V"}}, "amplifier.gate.max", ConfigCode.INVALID_GATE_RANGE),
        ({"amplifier.drain.current_limit": "50 mA"}, "amplifier.drain.quiescent_current", ConfigCode.CONFLICTING_KEYS),
        ({"amplifier.output_power": "45 dBm"}, "amplifier.output_power", ConfigCode.CONFLICTING_KEYS),
        ({"amplifier.bias": "manual"}, "amplifier.bias", ConfigCode.CONFLICTING_KEYS),
        ({"amplifier.gate": None}, "amplifier.gate", ConfigCode.MISSING_KEY),
        ({"amplifier.gate": "on"}, "amplifier.gate", ConfigCode.INVALID_VALUE),
        ({"signal.standard": None}, "signal.standard", ConfigCode.MISSING_KEY),
        ({"signal.modulation": None}, "signal.modulation", ConfigCode.MISSING_KEY),
        ({"signal.variable": "x"}, "signal.variable", ConfigCode.CONFLICTING_KEYS),
        ({"signal.file": "a.wv", "signal.seed": 2}, "signal.seed", ConfigCode.CONFLICTING_KEYS),
        ({"dpd.learning": "ilc", "dpd.frozen": True}, "dpd.frozen", ConfigCode.CONFLICTING_KEYS),
        ({"dpd.selection": []}, "dpd.selection", ConfigCode.INVALID_VALUE),
        ({"dpd.selection": ["domp", 3]}, "dpd.selection", ConfigCode.INVALID_VALUE),
        ({"dpd.terms": [5, 2]}, "dpd.terms", ConfigCode.INVALID_VALUE),
        ({"dpd.terms": [65, 0, 0, 0, 0, 0, 0, 0]}, "dpd.terms", ConfigCode.VALUE_OUT_OF_RANGE),
        ({"dpd.stop": "bicc"}, "dpd.stop", ConfigCode.INVALID_VALUE),
        ({"limits.nmse": "0 dB"}, "limits.nmse", ConfigCode.VALUE_OUT_OF_RANGE),
        ({"format": 2}, "format", ConfigCode.INVALID_VALUE),
    ],
)
def test_schema_rejects_invalid_settings(overrides, key, code, collect_issues):
    assert [(issue.key, issue.code) for issue in collect_issues("classj", overrides)] == [(key, code)]


@pytest.mark.parametrize(("overrides", "expected"), [({}, -1), (LDMOS_GATE, 1)])
def test_gate_polarity_follows_reversed(overrides, expected):
    assert load_setup("classj", overrides).setup.amplifier.gate.polarity == expected


def test_setup_name_accepts_integer():
    assert load_setup("classj", ["name=42"]).setup.name == "42"


def test_bench_loss_accepts_file_mapping(tmp_path):
    document = load_setup("classj").setup.to_document()["bench"] | {"input_loss": {"file": "cable.s2p"}}
    assert BenchSettings.model_validate(document).input_loss == tmp_path / "cable.s2p"


def test_to_document_round_trips_files_and_lists():
    overrides = {
        "signal.file": "a.wv",
        "bench.input_loss": "cable.s2p",
        "dpd": {"frozen": "model.json", "terms": [5, 2, 0, 0, 0, 0, 0, 0], "stop": "0.1 dB"},
        "simulation.faults": ["drift", {"hang": {"exchange": 4}}],
    }
    setup = load_setup("classj", overrides).setup
    assert Setup.model_validate(setup.to_document()) == setup


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"selection": ["hc", "none", "domp", "hc"]}, ("hc", "domp")),
        ({"selection": "none", "learning": "ilc"}, ()),
        ({"selection": ["hc", "domp"], "learning": "ilc"}, ("ilc",)),
        ({"frozen": "model.json"}, ("frozen",)),
        ({"frozen": True}, ("domp",)),
    ],
)
def test_row_names_lists_predistorted_rows(settings, expected):
    assert DpdSettings.model_validate(settings).row_names == expected


@pytest.mark.parametrize(
    ("key", "value", "expected"),
    [
        ("terms", "auto", None),
        ("terms", "GMP", "gmp"),
        ("terms", [3, 1, 0, 0, 0, 0, 0, 0], gmp(3, 1)),
        ("stop", "none", None),
        ("stop", "0.1 dB", 0.1),
    ],
)
def test_get_fit_arguments_converts_value(key, value, expected):
    assert DpdSettings.model_validate({key: value}).get_fit_arguments()[key] == expected
