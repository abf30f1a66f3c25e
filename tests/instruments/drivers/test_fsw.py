import math

import numpy as np
import pytest

from labdpd_instruments.codes import InstrumentCode
from labdpd_instruments.drivers.rohde_schwarz.iq_analyzer import Fsva3000, Fsw
from labdpd_instruments.errors import LinkError
from labdpd_instruments.interfaces import Passband
from labdpd_instruments.link import Link
from tests.instruments.scripted_server import (
    NO_ERROR,
    OPERATION_COMPLETE,
    OUT_OF_RANGE,
    encode_block,
    expect_accepted,
    expect_connection,
    expect_rejected,
    expect_unsupported_query,
    raises_code,
)

IDENTITY = "Rohde&Schwarz,FSW-26,1331.5003K26/101234,5.30"
IQ_VALUES_V = [0.1, 0] * 1000  # 0.2 mW, in RMS volts
NO_CHANNEL = [("INST:LIST?", "'SAN','Spectrum'")]
YIG_BYPASS = [*expect_accepted("INP:FILT:YIG OFF"), ("INP:FILT:YIG?", "0")]
SET_RECORD_LENGTH = [*expect_accepted("TRAC:IQ:RLEN 1000"), ("TRAC:IQ:RLEN?", "1000")]
DELETE_CHANNEL = expect_accepted("INST:DEL 'labdpd'")


def expect_setting(header, value, readback=None):
    return [*expect_accepted(f"{header} {value}"), (f"{header}?", str(value if readback is None else readback))]


def expect_input_range(attenuation_db, level_dbm, final_attenuation_db=None):
    return [
        *expect_setting("INP:ATT", attenuation_db),
        *expect_setting("DISP:TRAC:Y:RLEV", level_dbm),
        ("INP:ATT?", str(final_attenuation_db or attenuation_db)),
    ]


def expect_channel_settings(channel_steps=NO_CHANNEL):
    return [
        ("FORM?", ""), *expect_accepted("SYST:SEQ OFF"),
        *channel_steps, "INST:CRE:NEW IQ,'labdpd'", OPERATION_COMPLETE, NO_ERROR,
        ("INP:ATT?", "0"), *expect_input_range(10, 0),
        *expect_accepted("INIT:CONT OFF", "TRIG:SOUR IMM", "INP:SEL RF", "INP:COUP AC", "INP:IMP 50"),
        *expect_rejected("INP:GAIN:STAT OFF"), *expect_rejected("INP:EATT:STAT OFF"),
        *expect_accepted("FREQ:OFFS 0"), *expect_setting("DISP:TRAC:Y:RLEV:OFFS", 0),
        *expect_rejected("CORR:FRES:USER:STAT OFF"),
        *expect_setting("SWAP", "OFF", 0),
        *expect_accepted("TRAC:IQ:AVER OFF", "TRAC:IQ:WBAN ON", "TRAC:IQ:WBAN:MBW MAX"),
    ]  # fmt: skip


def expect_iq_mode(channel_steps=NO_CHANNEL, yig_steps=YIG_BYPASS):
    return [
        *expect_channel_settings(channel_steps),
        *expect_setting("TRAC:IQ:DATA:FORM", "IQP"), *expect_accepted("FORM REAL,32"),
        *yig_steps, ("ROSC:SOUR?", "EAUT"),
        *expect_input_range(10, 0), ("STAT:QUES:POW:COND?", "0"),
    ]  # fmt: skip


def expect_tuning(rate="100000000", bandwidth="80000000"):
    return [
        *expect_setting("FREQ:CENT", 850_000_000),
        *expect_setting("TRAC:IQ:SRAT", 100_000_000, rate),
        ("TRAC:IQ:BWID?", bandwidth),
    ]


def expect_acquisition(values_v=IQ_VALUES_V, status=0, dtype="<f4"):
    return [("TRAC:IQ:DATA?", encode_block(values_v, dtype)), ("STAT:QUES:POW:COND?", str(status)), NO_ERROR]


@pytest.fixture
def start_analyzer(start_script):
    def start(*steps, options="B160", driver=Fsw, identity=IDENTITY):
        analyzer, _ = start_script(driver, [*expect_connection(identity), ("*OPT?", options), *steps])
        analyzer.connect()
        return analyzer

    return start


@pytest.fixture
def start_tuned_analyzer(start_analyzer):
    def start(*steps):
        analyzer = start_analyzer(*expect_iq_mode(), *expect_tuning(), *steps, *DELETE_CHANNEL)
        analyzer.tune(850e6, 100e6)
        return analyzer

    return start


@pytest.mark.parametrize(
    ("driver", "model", "options", "expected_hz"),
    [
        (Fsw, "FSW-8", "B24,B25,K18", 10e6),
        (Fsw, "FSW26", "B28,FSW-B320", 320e6),
        (Fsw, "FSW-43", "B40,B2001", 2e9),
        (Fsva3000, "FSV3007", "0", 28e6),
        (Fsva3000, "FSVA3030", "FSV3-B40,FSV3-B1000", 1e9),
    ],
)
def test_bandwidth_depends_on_model_and_options(driver, model, options, expected_hz, start_analyzer):
    analyzer = start_analyzer(options=options, driver=driver, identity=f"Rohde&Schwarz,{model},1,1")
    assert analyzer.bandwidth_hz(10e9) == expected_hz


@pytest.mark.parametrize(("driver", "model"), [(Fsw, "FSWP-26"), (Fsw, "FSVA3030"), (Fsva3000, "FSV-30")])
def test_connect_rejects_related_model(driver, model, start_script):
    analyzer, _ = start_script(driver, [("*IDN?", f"Rohde&Schwarz,{model},1,1")])
    with raises_code(InstrumentCode.INSTRUMENT_MODEL_MISMATCH):
        analyzer.connect()


@pytest.mark.parametrize(("peak_dbm", "expected_db"), [(-math.inf, 6), (0, 12), (0.5, 13), (90, 70)])
def test_attenuation_for_keeps_peak_below_reference_level(peak_dbm, expected_db, offline_connection):
    assert Fsw(offline_connection).attenuation_for(peak_dbm) == expected_db


@pytest.mark.parametrize(
    "channel_steps",
    [
        [("INST:LIST?", "'SAN','Spectrum','IQ','labdpd'"), *DELETE_CHANNEL],
        [*expect_unsupported_query("INST:LIST?", IDENTITY), *expect_rejected("INST:DEL 'labdpd'", OUT_OF_RANGE)],
    ],
    ids=["listed", "no_list"],
)
def test_analyzer_deletes_channel_of_earlier_process(channel_steps, start_analyzer):
    analyzer = start_analyzer(*expect_iq_mode(channel_steps), *expect_input_range(70, 30), *DELETE_CHANNEL)
    assert analyzer.set_attenuation(math.inf) == 70
    assert analyzer.pop_warnings() == []


def test_set_attenuation_uses_coarse_step_after_rejection(start_tuned_analyzer):
    analyzer = start_tuned_analyzer(*expect_rejected("INP:ATT 12", OUT_OF_RANGE), *expect_input_range(15, 5))
    assert analyzer.set_attenuation(11.5) == 15


def test_set_attenuation_detects_attenuation_moved_by_reference_level(start_tuned_analyzer):
    analyzer = start_tuned_analyzer(*expect_input_range(20, 10, final_attenuation_db=15))
    with raises_code(InstrumentCode.SETTING_READBACK_MISMATCH):
        analyzer.set_attenuation(20)


@pytest.mark.parametrize(
    "steps", [expect_rejected("TRAC:IQ:DATA:FORM IQP"), expect_setting("TRAC:IQ:DATA:FORM", "IQP", "IQBL")]
)
def test_tune_requires_interleaved_order(steps, start_analyzer):
    analyzer = start_analyzer(*expect_channel_settings(), *steps, *DELETE_CHANNEL)
    with raises_code(InstrumentCode.RF_SETTING_UNSAFE):
        analyzer.tune(850e6, 100e6)


@pytest.mark.parametrize(
    ("rate", "bandwidth", "expected"),
    [
        ("100000000.01", "8E7", Passband(100e6, 80e6)),
        ("1E8", "4E7", Passband(100e6, 40e6)),
        ("2.5E8", "2E8", Passband(250e6, 160e6)),
    ],
    ids=["rounded_rate", "narrow_filter", "bandwidth_beyond_option"],
)
def test_tune_returns_reported_passband(rate, bandwidth, expected, start_analyzer):
    analyzer = start_analyzer(*expect_iq_mode(), *expect_tuning(rate, bandwidth), *DELETE_CHANNEL)
    assert analyzer.tune(850e6, 100e6) == expected


def test_tune_accepts_frequency_reply_with_ten_digits(start_tuned_analyzer):
    analyzer = start_tuned_analyzer(*expect_setting("FREQ:CENT", 13_000_000_004, "1.300000000E+10"))
    assert analyzer.tune(13e9 + 4, 100e6) == Passband(100e6, 80e6)


def test_tune_rejects_wide_band_without_yig_bypass(start_analyzer):
    iq_mode = expect_iq_mode(yig_steps=expect_rejected("INP:FILT:YIG OFF"))
    analyzer = start_analyzer(*iq_mode, *expect_tuning(), *expect_setting("FREQ:CENT", 9_000_000_000), *DELETE_CHANNEL)
    analyzer.tune(850e6, 100e6)
    with raises_code(InstrumentCode.ANALYZER_PRESELECTOR_ACTIVE):
        analyzer.tune(9e9, 100e6)


@pytest.mark.parametrize("dtype", ["<f4", ">f4"])
@pytest.mark.parametrize("voltage_v", [0.1, 0.125], ids=["full_mantissa", "zero_mantissa"])
def test_capture_converts_rms_volts_in_either_byte_order(dtype, voltage_v, start_tuned_analyzer):
    silence = expect_acquisition([0] * 2000)
    analyzer = start_tuned_analyzer(*SET_RECORD_LENGTH, *silence, *expect_acquisition([0, voltage_v] * 1000, 0, dtype))
    assert not analyzer.capture(4).samples.any()
    capture = analyzer.capture(4)
    assert capture.samples == pytest.approx([1j * voltage_v * math.sqrt(1000 / 50)] * 4)
    assert (capture.sample_rate_hz, capture.overloaded) == (100e6, False)


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        (expect_acquisition(status=1), True),
        (expect_acquisition(status=2), False),
        (expect_acquisition(status=4), True),
        (expect_acquisition(status=8), True),
        (expect_acquisition([0.05**0.5, 0] * 1000), True),
    ],
    ids=["rf_overload", "underload", "if_overload", "input_protection", "peak_at_reference_level"],
)
def test_capture_reports_overload(steps, expected, start_tuned_analyzer):
    assert start_tuned_analyzer(*SET_RECORD_LENGTH, *steps).capture(4).overloaded is expected


@pytest.mark.parametrize(
    ("steps", "expected_code"),
    [
        ([*SET_RECORD_LENGTH, *expect_acquisition([0.1] * 6)] * 3, InstrumentCode.ANALYZER_DATA_STALE),
        ([*SET_RECORD_LENGTH, *expect_acquisition([0.1] * 13)], InstrumentCode.ANALYZER_DATA_INVALID),
        ([*SET_RECORD_LENGTH, *expect_acquisition([math.nan] * 14)], InstrumentCode.ANALYZER_DATA_INVALID),
        ([*SET_RECORD_LENGTH, *expect_acquisition([9.91e37] * 14)], InstrumentCode.ANALYZER_DATA_INVALID),
        (expect_setting("TRAC:IQ:RLEN", 1000, 500), InstrumentCode.ANALYZER_CAPTURE_TOO_LONG),
    ],
)
def test_capture_raises_on_unusable_acquisition(steps, expected_code, start_tuned_analyzer):
    analyzer = start_tuned_analyzer(*steps)
    with raises_code(expected_code):
        analyzer.capture(4)


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ([("ROSC:SOUR:EAUT?", "EXT"), ("STAT:QUES:FREQ:COND?", "0")], True),
        ([("ROSC:SOUR:EAUT?", "EXT"), ("STAT:QUES:FREQ:COND?", "256")], False),
        ([("ROSC:SOUR:EAUT?", "EXT"), *expect_unsupported_query("STAT:QUES:FREQ:COND?", IDENTITY)], True),
        ([("ROSC:SOUR:EAUT?", "INT")], False),
        (expect_unsupported_query("ROSC:SOUR:EAUT?", IDENTITY), None),
    ],
)
def test_reference_is_locked_requires_external_source_without_fault(steps, expected, start_analyzer):
    selection = [("ROSC:SOUR?", "INT"), *expect_accepted("ROSC:SOUR EAUT"), OPERATION_COMPLETE]
    analyzer = start_analyzer(*selection, *steps, *expect_accepted("ROSC:SOUR INT"))
    assert analyzer.reference_is_locked() is expected


def test_needs_alignment_is_false_without_status_register(start_analyzer):
    assert not start_analyzer(*expect_unsupported_query("STAT:QUES:COND?", IDENTITY)).needs_alignment()


@pytest.fixture
def start_link(start_script):
    def start(reply):
        steps = [*expect_connection(IDENTITY), ("DATA?", reply)]
        return start_script(lambda connection: Link(connection, "FSW"), steps)[0]

    return start


def test_link_reads_parenthesized_block_length(start_link):
    values = start_link(b"#(12)" + np.float32([1, 2, 3]).tobytes()).query_values("DATA?", "<f4")
    assert (values.tolist(), values.dtype) == ([1, 2, 3], np.float32)


@pytest.mark.parametrize("reply", [b"#()", b"#(4x)abcd", b"#(" + b"1" * 20])
def test_link_rejects_malformed_parenthesized_block_length(reply, start_link):
    with raises_code(InstrumentCode.MALFORMED_REPLY, LinkError):
        start_link(reply).query_values("DATA?", "<f4")
