import math

import pytest

from labdpd_instruments.codes import InstrumentCode
from labdpd_instruments.drivers.keysight.n9030a import N9030a
from labdpd_instruments.interfaces import Passband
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

IDENTITY = "Agilent Technologies,N9030A,US12345678,A.14.04"
SET_CAPTURE_LENGTH = expect_accepted("WAV:SWE:TIME 6e-08")  # 4 samples and a margin of 2, at 100 MS/s
IQ_VALUES_V = [0.1, 0] * 7  # -10 dBm if these are peak volts
FLAT_FILTER = expect_accepted("WAV:DIF:FILT:TYPE FLAT")
SENSED_REFERENCE = ("ROSC:SOUR:TYPE?", "SENS")
OVERLOAD_DETECTED = ("SYST:ERR?", '+135,"Input Overload;ADC over range"')
OVERLOAD_CLEARED = ("SYST:ERR?", '+1135,"Input Overload;ADC over range"')
ALIGNMENT_OFF = [("CAL:AUTO?", "OFF")]


def expect_iq_mode(filter_steps=FLAT_FILTER, final_steps=ALIGNMENT_OFF):
    return [
        "INST:SEL BASIC", OPERATION_COMPLETE, NO_ERROR,
        *expect_accepted("CONF:WAV", "WAV:AVER OFF", "TRIG:WAV:SOUR IMM"),
        ("FORM?", ""), ("INIT:CONT?", "0"), ("FORM:BORD?", "SWAP"),
        *expect_accepted("FEED RF", "INP:COUP AC"), ("CORR:SA:GAIN?", "+0.0E+00"), ("CORR:CSET:ALL?", "0"),
        *expect_accepted("POW:GAIN OFF", "WAV:IF:GAIN LOW"),
        SENSED_REFERENCE,
        *filter_steps,
        *final_steps,
    ]  # fmt: skip


def expect_setting(header, value):
    return [*expect_accepted(f"{header} {value}"), (f"{header}?", f"{value:+E}")]


def expect_trial_capture(scalar_results):
    """The steps that follow a request for 80 MS/s."""
    return [
        *expect_accepted("WAV:DIF:BAND 64000000", "WAV:SRAT 80000000", "WAV:SWE:TIME 1.2525e-05", "FORM REAL,64"),
        "INIT:IMM", OPERATION_COMPLETE, NO_ERROR,
        ("FETC:WAV1?", encode_block(scalar_results, "<f8")),
    ]  # fmt: skip


def expect_sample_rate(period_s=1e-8, filter_bandwidth="8E7"):
    return [
        *expect_trial_capture([period_s, 0, 0, 0, 0, 0, 0]),
        *expect_accepted("FORM REAL,32"),
        ("WAV:DIF:BAND?", filter_bandwidth),
    ]


def expect_acquisition(values_v=IQ_VALUES_V, integrity_status=0, errors=()):
    return [
        ("READ:WAV0?", encode_block(values_v, "<f4")),
        ("STAT:QUES:INT:COND?", f"{integrity_status:+d}"),
        *errors,
        NO_ERROR,
    ]


def expect_repeated_reference_check(*steps):
    return [*steps, ("ROSC:EXT:FREQ?", "1E7"), OPERATION_COMPLETE, *steps]


def expect_mean_power(power_dbm):
    return ("FETC:WAV1?", f"1E-8,{power_dbm},{power_dbm},7,0,{power_dbm},{power_dbm}")


TUNE_CARRIER = [*expect_iq_mode(), *expect_setting("FREQ:CENT", 850_000_000)]


@pytest.fixture
def start_analyzer(start_script):
    def start(*steps, options="526,B25,B40,B1X"):
        analyzer, _ = start_script(N9030a, [*expect_connection(IDENTITY), ("*OPT?", f'"{options}"'), *steps])
        analyzer.connect()
        return analyzer

    return start


@pytest.fixture
def start_tuned_analyzer(start_analyzer):
    def start(*steps):
        analyzer = start_analyzer(*TUNE_CARRIER, *expect_sample_rate(), *steps)
        analyzer.tune(850e6, 80e6)
        return analyzer

    return start


@pytest.mark.parametrize(("options", "expected_hz"), [("526", 10e6), ("B25,N9030A-B40", 40e6), ("B25,B1X", 80e6)])
def test_bandwidth_depends_on_options(options, expected_hz, start_analyzer):
    assert start_analyzer(options=options).bandwidth_hz(100e6) == expected_hz


@pytest.mark.parametrize(("peak_dbm", "expected_db"), [(-math.inf, 6), (0, 10), (1e-12, 10), (0.5, 12), (90, 70)])
def test_attenuation_for_limits_mixer_level(peak_dbm, expected_db, offline_connection):
    assert N9030a(offline_connection).attenuation_for(peak_dbm) == expected_db


@pytest.mark.parametrize(("requested_db", "expected_db"), [(-3, 0), (10.5, 12), (math.inf, 70)])
def test_set_attenuation_rounds_up_within_range(requested_db, expected_db, start_analyzer):
    analyzer = start_analyzer(*expect_iq_mode(), *expect_setting("POW:ATT", expected_db))
    assert analyzer.set_attenuation(requested_db) == expected_db


def test_analyzer_disables_alignment_until_close(start_analyzer):
    iq_mode = expect_iq_mode(final_steps=[("CAL:AUTO?", "PART"), *expect_accepted("CAL:AUTO OFF")])
    analyzer = start_analyzer(*iq_mode, *expect_setting("POW:ATT", 10), "CAL:AUTO PART")
    analyzer.set_attenuation(10)
    analyzer.close()


def test_analyzer_disables_electronic_attenuator_when_installed(start_analyzer):
    iq_mode = expect_iq_mode(final_steps=[*expect_accepted("POW:EATT:STAT OFF"), *ALIGNMENT_OFF])
    start_analyzer(*iq_mode, *expect_setting("POW:ATT", 10), options="EA3").set_attenuation(10)


def test_analyzer_falls_back_to_other_filter_command_without_warning(start_analyzer, caplog):
    iq_mode = expect_iq_mode([*expect_rejected("WAV:DIF:FILT:TYPE FLAT"), *expect_accepted("WAV:BAND:SHAP FLAT")])
    start_analyzer(*iq_mode, *expect_setting("POW:ATT", 10)).set_attenuation(10)
    assert caplog.records == []


@pytest.mark.parametrize(
    ("period_s", "filter_bandwidth", "expected"),
    [
        (1e-8, "8E7", Passband(100e6, 80e6)),
        (1.2500001e-8, "8E7", Passband(80e6, 64e6)),
        (1.25e-8, "6E7", Passband(80e6, 60e6)),
    ],
    ids=["other_rate", "rounded_period", "narrow_filter"],
)
def test_tune_returns_measured_passband(period_s, filter_bandwidth, expected, start_analyzer):
    analyzer = start_analyzer(*TUNE_CARRIER, *expect_sample_rate(period_s, filter_bandwidth))
    assert analyzer.tune(850e6, 80e6) == expected


def test_tune_sets_only_carrier_when_sample_rate_is_unchanged(start_tuned_analyzer):
    start_tuned_analyzer(*expect_setting("FREQ:CENT", 900_000_000)).tune(900e6, 80e6)


@pytest.mark.parametrize(
    "steps", [expect_trial_capture([1e-8]), [*expect_trial_capture([0] * 7), *expect_accepted("FORM REAL,32")]]
)
def test_tune_rejects_invalid_scalar_results(steps, start_analyzer):
    analyzer = start_analyzer(*TUNE_CARRIER, *steps)
    with raises_code(InstrumentCode.ANALYZER_DATA_INVALID):
        analyzer.tune(850e6, 80e6)


def test_tune_bypasses_preselector_at_high_carrier(start_analyzer):
    analyzer = start_analyzer(
        *expect_iq_mode(),
        *expect_setting("FREQ:CENT", 5_000_000_000),
        ("POW:MW:PATH?", "STD"),
        *expect_accepted("POW:MW:PATH MPBY"),
        *expect_sample_rate(),
        *expect_accepted("POW:MW:PATH STD"),
        options="B1X,MPB",
    )
    analyzer.tune(5e9, 80e6)


def test_tune_rejects_wide_band_without_preselector_bypass(start_analyzer):
    analyzer = start_analyzer(*expect_iq_mode(), *expect_setting("FREQ:CENT", 5_000_000_000))
    with raises_code(InstrumentCode.ANALYZER_PRESELECTOR_ACTIVE):
        analyzer.tune(5e9, 80e6)


def test_capture_requires_tune(offline_connection):
    with raises_code(InstrumentCode.ANALYZER_NOT_TUNED):
        N9030a(offline_connection).capture(4)


def test_capture_rejects_count_above_maximum(start_tuned_analyzer):
    analyzer = start_tuned_analyzer()
    with raises_code(InstrumentCode.ANALYZER_CAPTURE_TOO_LONG):
        analyzer.capture(N9030a.max_capture_length + 1)


@pytest.mark.parametrize(("reported_dbm", "expected_mw"), [(-10, 0.1), (-6.99, 0.2)], ids=["peak_volts", "rms_volts"])
def test_capture_scales_samples_to_reported_power(reported_dbm, expected_mw, start_tuned_analyzer):
    analyzer = start_tuned_analyzer(*SET_CAPTURE_LENGTH, *expect_acquisition(), expect_mean_power(reported_dbm))
    capture = analyzer.capture(4)
    assert abs(capture.samples) ** 2 == pytest.approx([expected_mw] * 4)
    assert (capture.sample_rate_hz, capture.overloaded) == (100e6, False)


def test_capture_sets_length_and_detects_scale_once(start_tuned_analyzer):
    analyzer = start_tuned_analyzer(
        *SET_CAPTURE_LENGTH, *expect_acquisition(), expect_mean_power(-6.99), *expect_acquisition()
    )
    analyzer.capture(4)
    assert abs(analyzer.capture(4).samples) ** 2 == pytest.approx([0.2] * 4)


def test_capture_detects_amplitude_correction(start_tuned_analyzer):
    analyzer = start_tuned_analyzer(*SET_CAPTURE_LENGTH, *expect_acquisition(), expect_mean_power(10))
    with raises_code(InstrumentCode.ANALYZER_POWER_MISMATCH):
        analyzer.capture(4)


@pytest.mark.parametrize(
    "steps",
    [
        expect_acquisition(integrity_status=16),
        expect_acquisition(integrity_status=32),
        expect_acquisition(errors=[("SYST:ERR?", '+1,"Input Overload;ADC over range"')]),
    ],
)
def test_capture_reports_overload(steps, start_tuned_analyzer):
    assert start_tuned_analyzer(*SET_CAPTURE_LENGTH, *steps).capture(4).overloaded


@pytest.mark.parametrize(
    ("steps", "expected_codes"),
    [
        (expect_acquisition(errors=[OVERLOAD_CLEARED]), []),
        ([*expect_acquisition(errors=[OVERLOAD_DETECTED, OVERLOAD_CLEARED]), *expect_acquisition()], []),
        (expect_acquisition(errors=[("SYST:ERR?", '+64,"Align Now All required"')]), []),
        (expect_acquisition(errors=[("SYST:ERR?", '+44,"Oven cold"')]), [InstrumentCode.ANALYZER_CONDITION]),
    ],
)
def test_capture_survives_condition_message(steps, expected_codes, start_tuned_analyzer):
    analyzer = start_tuned_analyzer(*SET_CAPTURE_LENGTH, *steps, expect_mean_power(-10))
    assert not analyzer.capture(4).overloaded
    assert [warning.code for warning in analyzer.pop_warnings()] == expected_codes


@pytest.mark.parametrize("first_attempt", [expect_acquisition([1, 1] * 7, 4096), expect_acquisition([1, 1] * 3)])
def test_capture_repeats_stale_or_short_acquisition(first_attempt, start_tuned_analyzer):
    analyzer = start_tuned_analyzer(*SET_CAPTURE_LENGTH, *first_attempt, *expect_acquisition(), expect_mean_power(-10))
    assert abs(analyzer.capture(4).samples) ** 2 == pytest.approx([0.1] * 4)


@pytest.mark.parametrize(
    ("steps", "expected_code"),
    [
        (expect_acquisition(integrity_status=4096) * 3, InstrumentCode.ANALYZER_DATA_STALE),
        (expect_acquisition([0.1] * 13), InstrumentCode.ANALYZER_DATA_INVALID),
        (expect_acquisition([math.nan] * 14), InstrumentCode.ANALYZER_DATA_INVALID),
        (expect_acquisition([9.91e37] * 14), InstrumentCode.ANALYZER_DATA_INVALID),
        (expect_acquisition(errors=[OUT_OF_RANGE]), InstrumentCode.COMMAND_REJECTED),
    ],
)
def test_capture_raises_on_unusable_acquisition(steps, expected_code, start_tuned_analyzer):
    analyzer = start_tuned_analyzer(*SET_CAPTURE_LENGTH, *steps)
    with raises_code(expected_code):
        analyzer.capture(4)


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ([("ROSC:SOUR?", "EXT"), ("STAT:QUES:FREQ:COND?", "+0")], True),
        (expect_repeated_reference_check(("ROSC:SOUR?", "EXT"), ("STAT:QUES:FREQ:COND?", "+2")), False),
        (expect_repeated_reference_check(("ROSC:SOUR?", "INT")), False),
        (expect_unsupported_query("ROSC:SOUR?", IDENTITY), None),
    ],
)
def test_reference_is_locked_requires_external_source_without_fault(steps, expected, start_analyzer):
    assert start_analyzer(SENSED_REFERENCE, OPERATION_COMPLETE, *steps).reference_is_locked() is expected
