import pytest

from labdpd.config.codes import ConfigCode


@pytest.mark.parametrize(
    ("overrides", "expected_name"),
    [
        ({"dpd.iteratons": 3}, "iterations"),
        ({"amplifier.voltage": "28 V"}, "amplifier.drain.voltage"),
        ({"signal.carrier": "1 GHz"}, "`carrier:`"),
        ({"limits.xyz": 1}, "acpr, evm, nmse"),
    ],
)
def test_unknown_key_message_names_valid_key(overrides, expected_name, collect_issues):
    (issue,) = collect_issues("classj", overrides)
    assert issue.code == ConfigCode.UNKNOWN_KEY
    assert expected_name in issue.message


@pytest.mark.parametrize(
    ("text", "key"),
    [
        ("limits: {acpr:-55 dBc}", "limits.acpr:-55 dBc"),
        ("amplifier: {gate: {max: -2,4 V}}", "amplifier.gate.4 V"),
        ("dpd:\n  iteratons:", "dpd.iteratons"),
    ],
)
def test_unknown_key_is_reported_when_it_has_no_value(text, key, write_file, collect_issues):
    issues = collect_issues(write_file("mine.yaml", f"extends: classj\n{text}\n"))
    assert [(issue.key, issue.code) for issue in issues] == [(key, ConfigCode.UNKNOWN_KEY)]


def test_misplaced_key_is_not_also_reported_as_missing(collect_issues):
    issues = collect_issues("classj", {"amplifier.drain.voltage": None, "amplifier.voltage": "28 V"})
    assert [issue.key for issue in issues] == ["amplifier.voltage"]


def test_out_of_range_message_names_value_and_bound(collect_issues):
    (issue,) = collect_issues("classj", {"signal.duration": "30 ms"})
    assert "30 ms" in issue.message
    assert "20 ms" in issue.message
