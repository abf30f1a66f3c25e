import pytest
import yaml

from labdpd.config.codes import ConfigCode
from labdpd.config.issues import ValidationIssue
from labdpd.config.loader import load_setup
from labdpd.config.presets import list_presets


def test_load_setup_converts_quantities_to_base_units():
    setup = load_setup("classj").setup
    assert setup.carrier_hz == 850e6
    assert setup.amplifier.drain.quiescent_current_a == 0.05
    assert setup.bench.output_loss == 40.0


@pytest.mark.parametrize("preset", list_presets())
def test_load_setup_restores_dumped_document(preset, write_file):
    setup = load_setup(preset).setup
    path = write_file("stored.yaml", yaml.safe_dump(setup.to_document(), sort_keys=False))
    assert load_setup(path).setup == setup


@pytest.mark.parametrize(
    ("old_text", "new_text"),
    [
        ("carrier: 850 MHz", "carrier: 850e6"),
        ("carrier: 850 MHz", "carrier: 0.85ghz"),
        ("50 mA", "0.05 A"),
        ("-5 V", "\N{MINUS SIGN}5V"),
        ("64qam", "64-QAM"),
        ("format: 1", 'format: "1"'),
        ("channel: 2", 'channel: "2"'),
        ("reversed: true", "reversed: yes"),
        ("selection: domp", "selection: [DOMP]"),
        ("  gain: 51 dB", "  bias: Automatic\n  gain: 51 dB"),
        ("\n", "\r\n"),
        ("# A class J", "\ufeff# A class J"),
    ],
    ids=ascii,
)
def test_load_setup_accepts_equivalent_spellings(old_text, new_text, write_edited_preset):
    assert load_setup(write_edited_preset(old_text, new_text)).setup == load_setup("classj").setup


@pytest.mark.parametrize(
    ("old_text", "new_text", "key", "code"),
    [
        ("output_power:", "ouput_power:", "amplifier.ouput_power", ConfigCode.UNKNOWN_KEY),
        ("31 dBm", "31 V", "amplifier.output_power", ConfigCode.INVALID_QUANTITY),
        ("31 dBm", "46 dBm", "amplifier.output_power", ConfigCode.CONFLICTING_KEYS),
        ("carrier: 850 MHz", "carrier: 850", "carrier", ConfigCode.INVALID_QUANTITY),
        ("name: Class", "carrier: 900 MHz\nname: Class", "carrier", ConfigCode.DUPLICATE_KEY),
        ("output_loss: 40 dB", "output_loss: -40 dB", "bench.output_loss", ConfigCode.VALUE_OUT_OF_RANGE),
        ("channel: 2", "channel: 1", "amplifier.gate.channel", ConfigCode.INVALID_WIRING),
        ("pinch_off: -5 V", "pinch_off: 5 V", "amplifier.gate.pinch_off", ConfigCode.INVALID_GATE_RANGE),
        ("acpr: -50 dBc", "acpr: 50 dBc", "limits.acpr", ConfigCode.VALUE_OUT_OF_RANGE),
        ("modulation: 64qam", "modulation: 65qam", "signal.modulation", ConfigCode.INVALID_VALUE),
    ],
)
def test_load_setup_reports_key_code_and_line(old_text, new_text, key, code, write_edited_preset, collect_issues):
    path = write_edited_preset(old_text, new_text)
    (issue,) = collect_issues(path)
    assert (issue.key, issue.code) == (key, code)
    source, _, line_number = issue.location.rpartition(", line ")
    assert source == str(path)
    assert path.read_text().splitlines()[int(line_number) - 1].lstrip().startswith(key.rpartition(".")[2] + ":")


def test_load_setup_locates_missing_key_at_its_section(write_edited_preset, collect_issues):
    path = write_edited_preset("  max_input_peak: 0 dBm", "")
    (issue,) = collect_issues(path)
    assert (issue.key, issue.code) == ("amplifier.max_input_peak", ConfigCode.MISSING_KEY)
    assert issue.location == load_setup(path, {issue.key: "0 dBm"}).locations["amplifier"]


def test_load_setup_locates_missing_top_level_key_at_file(write_edited_preset, collect_issues):
    path = write_edited_preset("carrier: 850 MHz", "")
    assert [(issue.key, issue.location) for issue in collect_issues(path)] == [("carrier", str(path))]


def test_load_setup_locates_inherited_error_in_parent(write_file, collect_issues):
    parent_path = write_file("parent.yaml", "extends: classj\n\ncarrier: 850\n")
    (issue,) = collect_issues(write_file("child.yaml", "extends: parent.yaml\nname: child\n"))
    assert issue.location == f"{parent_path}, line 3"


def test_load_setup_reports_all_errors_together(write_file, collect_issues):
    path = write_file("mine.yaml", "extends: classj\nname: a\nname: b\ncarrier: 850\ndpd: {iterations: 0}\n")
    assert [issue.key for issue in collect_issues(path)] == ["name", "carrier", "dpd.iterations"]


def test_load_setup_locates_issues_of_validate_callback(write_file, collect_issues):
    path = write_file("mine.yaml", "extends: classj\ncarrier: 900 MHz\n")
    issues = collect_issues(path, validate=lambda setup: [ValidationIssue("carrier", "unsupported", "custom")])
    assert issues == [ValidationIssue("carrier", "unsupported", "custom", f"{path}, line 2")]
