import pytest

from labdpd.config.key_suggestions import suggest_key


@pytest.mark.parametrize(
    ("section", "name", "expected"),
    [
        ("amplifier", "ouput_power", "amplifier.output_power"),
        ("amplifier", "Output Power", "amplifier.output_power"),
        ("amplifier.gate", "max_gate_voltage", "amplifier.gate.max"),
        ("amplifier", "voltage", "amplifier.drain.voltage"),
        ("signal", "carrier", "carrier"),
        ("bench", "timeout", "bench.generator.timeout"),
        ("dpd", "xyz", None),
    ],
)
def test_suggest_key_returns_intended_key(section, name, expected):
    assert suggest_key(section, name) == expected
