import pytest

from labdpd.config.codes import ConfigCode
from labdpd.config.loader import load_setup
from labdpd.config.schema.setup import Setup

CONFLICT = ConfigCode.CONFLICTING_KEYS


def load_signal(**keys):
    return load_setup("classj", {"signal": keys}).setup.signal


@pytest.mark.parametrize(
    ("keys", "key", "code"),
    [
        ({"test_model": "tm2"}, "test_model", ConfigCode.INVALID_VALUE),
        ({"test_model": "tm1.1", "modulation": "64qam"}, "modulation", CONFLICT),
        ({"test_model": "tm1.1", "max_papr": "10 dB"}, "max_papr", CONFLICT),
        ({"duplex": "tdd", "duration": "1 ms"}, "duration", CONFLICT),
        ({"file": "a.wv", "duplex": "tdd"}, "duplex", CONFLICT),
        ({"carrier_offsets": ["9 MHz", "-9 MHz"]}, "carrier_offsets", CONFLICT),
        ({"carrier_offsets": [0, 0]}, "carrier_offsets", CONFLICT),
        ({"carrier_offsets": []}, "carrier_offsets", ConfigCode.VALUE_OUT_OF_RANGE),
        ({"carrier_offsets": [f"{20 * i} MHz" for i in range(9)]}, "carrier_offsets", ConfigCode.VALUE_OUT_OF_RANGE),
        ({"carrier_offsets": [-20, 20]}, "carrier_offsets", ConfigCode.INVALID_QUANTITY),
        ({"standard": "two-tone"}, "tone_spacing", ConfigCode.MISSING_KEY),
        ({"standard": "cw", "crest_factor": "8 dB"}, "crest_factor", CONFLICT),
        ({"tone_spacing": "1 MHz"}, "tone_spacing", CONFLICT),
        ({"bandwidth": None}, "bandwidth", ConfigCode.MISSING_KEY),
    ],
)
def test_signal_rejects_invalid_keys(keys, key, code, collect_issues):
    issues = collect_issues("classj", {"signal": keys})
    assert [(issue.key, issue.code) for issue in issues] == [(f"signal.{key}", code)]


@pytest.mark.parametrize("spelling", ["TM3.1a", "NR-FR1-TM3.1a", "tm3_1a", "TM 3.1A", "3.1a"])
def test_test_model_accepts_common_spellings(spelling):
    assert load_signal(test_model=spelling).test_model == "tm3.1a"


def test_carrier_offsets_are_sorted_and_may_have_nominal_contiguous_spacing():
    assert load_signal(carrier_offsets=["19.98 MHz", 0, "-50 MHz"]).carrier_offsets_hz == (-50e6, 0, 19.98e6)


@pytest.mark.parametrize(
    ("keys", "description"),
    [
        ({"duplex": "TDD"}, "5G NR 64QAM TDD, 20 MHz bandwidth"),
        ({"test_model": "tm3.1a", "carrier_offsets": [0, "20 MHz"]}, "5G NR TM3.1a, 2 carriers of 20 MHz bandwidth"),
        ({"file": "a.wv", "carrier_offsets": "-5 MHz"}, "a.wv, 20 MHz bandwidth"),
        ({"standard": "cw"}, "CW"),
        ({"standard": "two_tone", "tone_spacing": "1 MHz"}, "Two tones, 1 MHz apart"),
    ],
)
def test_override_selects_source_that_round_trips(keys, description):
    setup = load_setup("classj", {"signal": keys}).setup
    assert setup.signal.description == description
    assert Setup.model_validate(setup.to_document()) == setup


def test_carrier_offsets_need_no_brackets():
    assert load_signal(carrier_offsets="-20MHz, 20 MHz").carrier_offsets_hz == (-20e6, 20e6)


def test_tdd_duration_defaults_to_one_period():
    assert load_signal(duplex="tdd").duration_s == 5e-3
