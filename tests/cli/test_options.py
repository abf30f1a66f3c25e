import pytest

from labdpd import InputError
from labdpd.cli.options import parse_frequency_hz


@pytest.mark.parametrize(("text", "expected_hz"), [(None, None), ("92.16MHz", 92.16e6), ("1e6", 1e6)])
def test_parse_frequency_converts_to_hertz(text, expected_hz):
    assert parse_frequency_hz("--sample-rate", text) == expected_hz


@pytest.mark.parametrize("text", ["fast", "20", "5 V", "0 Hz", "-1 MHz"])
def test_parse_frequency_names_option_in_error(text):
    with pytest.raises(InputError, match="--sample-rate"):
        parse_frequency_hz("--sample-rate", text)
