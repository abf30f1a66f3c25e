import numpy as np
import pytest

from labdpd_instruments.codes import InstrumentCode
from labdpd_instruments.drivers.keysight.mxg import N5172b, N5182b
from tests.instruments.scripted_server import (
    NO_ERROR,
    OPERATION_COMPLETE,
    expect_accepted,
    expect_connection,
    expect_rejected,
    expect_unsupported_query,
    raises_code,
)

IDENTITIES = {
    N5182b: "Agilent Technologies, N5182B, MY53050001, B.01.86",
    N5172b: "Keysight Technologies, N5172B, MY53050002, B.01.96",
}
NAME = '"WFM1:LABDPD"'
SAMPLES = np.array([1j, 0, 0, 0, 0])  # a burst, whose RMS is 0.7 / sqrt(5) of full scale
SAMPLE_RATE_HZ = 92.16e6
CATALOG_QUERY = 'MMEM:CAT? "WFM1:"'
RMS_QUERY = f"RAD:ARB:HEAD:RMS? {NAME}"


@pytest.fixture
def start_generator(start_script):
    return lambda *steps, driver=N5182b: start_script(driver, [*expect_connection(IDENTITIES[driver]), *steps])


def expect_verified(header, value, reply):
    return [*expect_accepted(f"{header} {value}"), (f"{header}?", reply)]


def expect_completed(*commands):
    return [step for command in commands for step in (command, OPERATION_COMPLETE, NO_ERROR)]


def expect_prepare():
    return [
        ("POW:OFFS?", "+0.00000000E+000"), *expect_accepted("UNIT:POW DBM"), ("CORR:STAT?", "0"),
        *expect_verified("POW:MODE", "FIX", "FIX"), ("POW:REF:STAT?", "0"),
        *expect_verified("FREQ:MODE", "CW", "CW"), *expect_verified("FREQ:OFFS", "0", "+0.0000000000000E+00"),
        *expect_verified("FREQ:MULT", "1", "+1.00000000E+000"),
        *expect_accepted("FREQ:REF:STAT OFF", "AM:STAT OFF", "FM:STAT OFF", "PM:STAT OFF", "PULM:STAT OFF"),
        *expect_accepted("DM:POL NORM", "DM:IQAD:STAT OFF"), ("POW:USER:ENAB?", "0"),
        *expect_verified("POW", "-90", "-9.00000000E+001"),
        ("POW:USER:MAX?", "+3.00000000E+001"), *expect_verified("POW:USER:MAX", "-3.01", "-3.01000000E+000"),
        ("POW:USER:ENAB?", "0"), *expect_verified("POW:USER:ENAB", "ON", "1"),
        ("POW:ALC?", "1"), *expect_verified("POW:ALC", "OFF", "0"),
        ("POW:ALC:SEAR:REF?", "RMS"), ("POW:ALC:SEAR?", "1"),
        *expect_accepted("POW:PROT ON", "DM:SOUR INT", "DM:STAT ON"),
        *expect_accepted("RAD:ARB:TRIG:TYPE CONT", "RAD:ARB:TRIG:TYPE:CONT:TYPE FREE"),
    ]  # fmt: skip


def expect_upload():
    return [*expect_accepted("OUTP:MOD OFF"), *expect_completed("RAD:ARB:STAT OFF", f"MMEM:DATA {NAME},#")]


def expect_start(rate_reply="+9.21600000E+007"):
    settings = [
        "MDES:PULS NONE", "MDES:ALCH NONE", "MDES:AAMP NONE", "FILT:STAT OFF", "BAS:FREQ:OFFS 0", "IQ:MOD:ATT:AUTO ON",
        "NOIS OFF",
    ]  # fmt: skip
    return [
        *expect_accepted(f"RAD:ARB:HEAD:RMS {NAME},0.313051"),
        *expect_completed(f"RAD:ARB:WAV {NAME}", "RAD:ARB:STAT ON"),
        *expect_accepted(*(f"RAD:ARB:{setting}" for setting in settings)),
        *expect_completed("RAD:ARB:SCL:RATE 92160000"), ("RAD:ARB:SCL:RATE?", rate_reply),
    ]  # fmt: skip


CATALOG = (CATALOG_QUERY, '1024,127998976,"RAMP_TEST_WFM,WFM1,80","LABDPD,WFM1,240"')
MODULATION_ON = [*expect_verified("RAD:ARB:RSC", "100", "+1.00000000E+002"), *expect_verified("OUTP:MOD", "ON", "1")]


@pytest.mark.parametrize(("driver", "options"), [(N5182b, '"503,656,657,UNT"'), (N5172b, "503,653,655")])
def test_generator_follows_playback_transcript(driver, options, start_generator):
    generator, server = start_generator(
        ("*OPT?", options),
        *expect_prepare(),
        *expect_completed("FREQ 850000000"), ("FREQ?", "+8.5000000000000E+08"),
        *expect_upload(), CATALOG, *expect_start(), *MODULATION_ON, (RMS_QUERY, "+3.13051000E-001"),
        *expect_completed("POW -20"), ("POW?", "-2.00000000E+001"),
        *expect_verified("POW", "-90", "-90"), *expect_completed("OUTP ON"), ("OUTP?", "1"),
        *expect_completed("POW -20"), ("POW?", "-2.00000000E+001"),
        "OUTP OFF", OPERATION_COMPLETE, ("OUTP?", "0"),
        ("OUTP?", "0"), *expect_verified("POW", "-90", "-90"),
        *expect_accepted("POW:ALC 1", "POW:USER:ENAB 0", "POW:USER:MAX +3.00000000E+001"),
        driver=driver,
    )  # fmt: skip
    generator.connect()
    generator.prepare(-3.001)
    generator.tune(850e6)
    generator.load(SAMPLES, SAMPLE_RATE_HZ)
    generator.set_level(-20)
    generator.set_rf(on=True)
    generator.set_rf(on=False)
    assert server.blocks == [12 * (b"\x00\x00\x59\x99" + bytes(16))]  # 22937, big-endian; 60 samples


def test_connect_assumes_narrowest_option_without_reply(start_generator):
    generator, _ = start_generator(
        ("*OPT?", "503"), *expect_unsupported_query("RAD:ARB:SCL:RATE? MAX", IDENTITIES[N5182b])
    )
    generator.connect()
    assert (generator.bandwidth_hz(100e6), generator.bandwidth_hz(101e6)) == (80e6, 0)


def test_prepare_warns_of_unknown_offset_and_raises_if_alc_stays_on(start_generator):
    steps = expect_prepare()
    generator, _ = start_generator(
        *expect_unsupported_query("POW:OFFS?", IDENTITIES[N5182b]),
        *steps[1 : steps.index(("POW:ALC?", "1")) + 1], *expect_verified("POW:ALC", "OFF", "1"), ("OUTP?", "1"),
    )  # fmt: skip
    with raises_code(InstrumentCode.RF_SETTING_UNSAFE):
        generator.prepare(-3.01)
    assert [warning.code for warning in generator.pop_warnings()] == [InstrumentCode.RF_COMMAND_REJECTED]


def test_load_tolerates_unsupported_verification_queries(start_generator):
    identity = IDENTITIES[N5182b]
    generator, _ = start_generator(
        *expect_upload(), *expect_unsupported_query(CATALOG_QUERY, identity), *expect_start(), *MODULATION_ON,
        *expect_unsupported_query(RMS_QUERY, identity),
    )  # fmt: skip
    generator.load(SAMPLES, SAMPLE_RATE_HZ)
    assert generator.pop_warnings() == []


@pytest.mark.parametrize(
    ("steps", "expected_code"),
    [
        ([(CATALOG_QUERY, '1024,0,"LABDPD,WFM1,120"')], InstrumentCode.GENERATOR_UPLOAD_MISMATCH),
        ([CATALOG, *expect_rejected(f"RAD:ARB:HEAD:RMS {NAME},0.313051")], InstrumentCode.COMMAND_REJECTED),
        ([CATALOG, *expect_start("+7.50000000E+007")], InstrumentCode.SETTING_READBACK_MISMATCH),
        ([CATALOG, *expect_start(), *MODULATION_ON, (RMS_QUERY, "0.7")], InstrumentCode.GENERATOR_UPLOAD_MISMATCH),
    ],
    ids=["truncated", "header rejected", "rate clamped", "header unchanged"],
)
def test_load_detects_wrong_state(steps, expected_code, start_generator):
    generator, _ = start_generator(*expect_upload(), *steps)
    with raises_code(expected_code):
        generator.load(SAMPLES, SAMPLE_RATE_HZ)
