import math
from functools import partial

import numpy as np
import pytest

from labdpd_instruments.codes import InstrumentCode
from labdpd_instruments.drivers.rohde_schwarz.smu200a import Smu200a
from labdpd_instruments.formats import wv
from labdpd_instruments.link import Link
from tests.instruments.scripted_server import (
    NO_ERROR,
    OPERATION_COMPLETE,
    OUT_OF_RANGE,
    expect_accepted,
    expect_connection,
    expect_rejected,
    expect_unsupported_query,
    raises_code,
)

IDENTITY = "Rohde&Schwarz,SMU200A,1141.2005k02/100001,2.1.96.0-02.10.111.189"
SAMPLES = np.tile([1j, 0], 300)  # 3.01 dB PAPR
SAMPLE_RATE_HZ = 92.16e6
RESTORE_LIMIT = [
    ("OUTP1:STAT?", "0"), *expect_accepted("SOUR1:POW -90"), ("SOUR1:POW?", "-90"), *expect_accepted("SOUR1:POW:LIM 30")
]  # fmt: skip
CLOCK_READBACK = ("SOUR1:BB:ARB:CLOC?", "92160000")


@pytest.fixture
def start_generator(start_script):
    return lambda *steps, path="A": start_script(partial(Smu200a, path=path), [*expect_connection(IDENTITY), *steps])


def expect_prepare(limit, path_number=1, correction_steps=None):
    source = f"SOUR{path_number}"
    verified_settings = [
        ("POW:MODE", "CW"), ("POW:SPC:STAT", "OFF"), ("POW:ATT:DIG", "0"), ("BB:PGA", "0"), ("FREQ:MODE", "CW"),
        ("FREQ:OFFS", "0"), ("FREQ:MULT", "1"),
    ]  # fmt: skip
    switches = [
        "IQ:SWAP",
        "IQ:IMP",
        "IQ:DPD:STAT",
        "AWGN:STAT",
        "FSIM:STAT",
        "AM:STAT",
        "FM:STAT",
        "PM:STAT",
        "PULM:STAT",
    ]
    steps = [(f"{source}:POW:OFFS?", "0"), *(correction_steps or [(f"{source}:CORR:STAT?", "0")])]
    for header, value in verified_settings:
        steps += [*expect_accepted(f"{source}:{header} {value}"), (f"{source}:{header}?", value)]
    return [
        *steps,
        *expect_accepted(f"{source}:BB:FOFF 0", *(f"{source}:{header} OFF" for header in switches)),
        *expect_accepted(f"{source}:BB:ROUT {'AB'[path_number - 1]}"),
        *expect_accepted(f"OUTP{path_number}:AMOD AUTO", f"{source}:POW -90"), (f"{source}:POW?", "-90"),
        (f"{source}:POW:LIM?", "30"), *expect_accepted(f"{source}:POW:LIM {limit}"), (f"{source}:POW:LIM?", limit),
        *expect_accepted(f"{source}:IQ:SOUR BAS", f"{source}:POW:ALC AUTO", f"{source}:BB:ARB:SEQ AUTO"),
        *expect_accepted(f"{source}:IQ:STAT ON", f"{source}:IQ:WBST ON"),
    ]  # fmt: skip


def expect_load(arb="SOUR1:BB:ARB", file_name="labdpd_a.wv", level_offsets='"3.51,0.50"'):
    return [
        f"MMEM:DATA '{file_name}',#", OPERATION_COMPLETE,
        f"{arb}:WAV:SEL '{file_name}'", OPERATION_COMPLETE,
        f"{arb}:STAT ON", OPERATION_COMPLETE, NO_ERROR,
        (f"{arb}:WAV:TAG? 'LEVEL OFFS'", level_offsets),
    ]  # fmt: skip


@pytest.mark.parametrize(("path", "path_number", "file_name"), [("A", 1, "labdpd_a.wv"), ("B", 2, "labdpd_b.wv")])
def test_generator_follows_playback_transcript(path, path_number, file_name, start_generator):
    source, output = f"SOUR{path_number}", f"OUTP{path_number}"
    generator, _ = start_generator(
        ("*OPT?", "SMU-B11,SMU-B106"),
        *expect_prepare("0", path_number),
        f"{source}:FREQ 850000000", OPERATION_COMPLETE, NO_ERROR, (f"{source}:FREQ?", "850000000"),
        *expect_load(f"{source}:BB:ARB", file_name), (f"{source}:BB:ARB:CLOC?", "92160000"),
        f"{source}:POW -20", OPERATION_COMPLETE, NO_ERROR, (f"{source}:POW?", "-20"),
        (f"{source}:POW:PEP?", "-16.99"),
        f"{output}:STAT ON", OPERATION_COMPLETE, NO_ERROR, (f"{output}:STAT?", "1"),
        path=path,
    )  # fmt: skip
    assert generator.connect().options == ("SMU-B11", "SMU-B106")
    assert generator.max_waveform_length == 16 * 2**20
    generator.prepare(0)
    generator.tune(850e6)
    generator.load(SAMPLES, SAMPLE_RATE_HZ)
    generator.set_level(-20)
    generator.set_rf(on=True)


@pytest.mark.parametrize(
    ("sample_rate_hz", "expected_hz"), [(100e6, 80e6), (92.16e6, 62.6688e6), (122.88e6, 0), (399, 0)]
)
def test_bandwidth_depends_on_resampler(sample_rate_hz, expected_hz, offline_connection):
    assert Smu200a(offline_connection).bandwidth_hz(sample_rate_hz) == pytest.approx(expected_hz)


def test_prepare_rejects_level_offset(start_generator):
    generator, _ = start_generator(("SOUR1:POW:OFFS?", "-10"))
    with raises_code(InstrumentCode.GENERATOR_LEVEL_OFFSET):
        generator.prepare(0)


@pytest.mark.parametrize(("max_level_dbm", "expected_limit"), [(0.29, "0.29"), (-3.001, "-3.01"), (45, "30")])
def test_prepare_rounds_level_limit_down(max_level_dbm, expected_limit, start_generator):
    generator, _ = start_generator(*expect_prepare(expected_limit), *RESTORE_LIMIT)
    generator.prepare(max_level_dbm)


@pytest.mark.parametrize(
    "steps",
    [expect_accepted("SOUR1:CORR:STAT OFF"), expect_rejected("SOUR1:CORR:STAT OFF")],
    ids=["ignored", "rejected"],
)
def test_prepare_raises_if_user_correction_stays_on(steps, start_generator):
    is_on = ("SOUR1:CORR:STAT?", "1")
    generator, _ = start_generator(("SOUR1:POW:OFFS?", "0"), is_on, *steps, is_on, ("OUTP1:STAT?", "1"))
    with raises_code(InstrumentCode.RF_SETTING_UNSAFE):
        generator.prepare(0)


def test_prepare_reports_unknown_user_correction_command(start_generator):
    steps = [*expect_unsupported_query("SOUR1:CORR:STAT?", IDENTITY), *expect_rejected("SOUR1:CORR:STAT OFF")]
    generator, _ = start_generator(*expect_prepare("0", correction_steps=steps), *RESTORE_LIMIT)
    generator.prepare(0)
    assert [warning.code for warning in generator.pop_warnings()] == [InstrumentCode.RF_COMMAND_REJECTED]


def test_tune_reports_rejected_frequency(start_generator):
    generator, _ = start_generator("SOUR1:FREQ 9000000000", OPERATION_COMPLETE, OUT_OF_RANGE, NO_ERROR)
    with raises_code(InstrumentCode.COMMAND_REJECTED):
        generator.tune(9e9)


@pytest.mark.parametrize("level_dbm", [0.02, math.nan, -math.inf])
def test_set_level_sends_nothing_for_invalid_level(level_dbm, start_generator):
    generator, _ = start_generator(*expect_prepare("0"), *RESTORE_LIMIT)
    generator.prepare(0)
    with raises_code(InstrumentCode.GENERATOR_LEVEL_REJECTED):
        generator.set_level(level_dbm)


def test_set_level_clamps_rounding_error_to_limit(start_generator):
    generator, _ = start_generator(
        *expect_prepare("0"), "SOUR1:POW 0", OPERATION_COMPLETE, NO_ERROR, ("SOUR1:POW?", "0"), *RESTORE_LIMIT
    )
    generator.prepare(0.009)
    generator.set_level(0.009)


def test_set_rf_works_before_connect(start_generator):
    generator, _ = start_generator("OUTP1:STAT OFF", OPERATION_COMPLETE, ("OUTP1:STAT?", "0"))
    generator.set_rf(on=False)


def test_load_uploads_wv_file_with_headroom(start_generator):
    generator, server = start_generator(*expect_load(), CLOCK_READBACK)
    generator.load(SAMPLES, SAMPLE_RATE_HZ)
    header, _, sample_bytes = server.blocks[0].partition(b"{WAVEFORM-2401:#")
    assert header.startswith(b"{TYPE: SMU-WV,0}")
    assert b"{CLOCK:92160000}" in header
    assert np.frombuffer(sample_bytes[:8], "<i2").tolist() == [0, 30934, 0, 0]  # 0.5 dB below 32767


def test_load_repeats_short_waveform_by_whole_periods(start_generator):
    generator, server = start_generator(*expect_load(), CLOCK_READBACK)
    generator.load(SAMPLES[:200], SAMPLE_RATE_HZ)
    assert wv.parse(server.blocks[0]).count == 600


def test_load_changes_gpib_terminator_during_upload(start_generator, monkeypatch):
    monkeypatch.setattr(Link, "is_gpib", True)
    upload, *remaining_steps = expect_load()
    generator, _ = start_generator(
        "SYST:COMM:GPIB:LTER EOI", upload, "SYST:COMM:GPIB:LTER STAN", *remaining_steps, CLOCK_READBACK
    )
    generator.load(SAMPLES, SAMPLE_RATE_HZ)


def test_load_verifies_unchanged_sample_rate_once(start_generator):
    generator, _ = start_generator(*expect_load(), CLOCK_READBACK, *expect_load())
    generator.load(SAMPLES, SAMPLE_RATE_HZ)
    generator.load(SAMPLES, SAMPLE_RATE_HZ)


def test_load_tolerates_unsupported_clock_query(start_generator):
    generator, _ = start_generator(*expect_load(), *expect_unsupported_query("SOUR1:BB:ARB:CLOC?", IDENTITY))
    generator.load(SAMPLES, SAMPLE_RATE_HZ)


def test_load_detects_wrong_sample_rate(start_generator):
    generator, _ = start_generator(*expect_load(), ("SOUR1:BB:ARB:CLOC?", "1e8"))
    with raises_code(InstrumentCode.SETTING_READBACK_MISMATCH):
        generator.load(SAMPLES, SAMPLE_RATE_HZ)


@pytest.mark.parametrize("level_offsets", ['"3.55,0.50"', '"3.51"'])
def test_load_detects_other_selected_waveform(level_offsets, start_generator):
    file_paths = ["labdpd_a.wv", "D:\\labdpd_a.wv", "/var/user/labdpd_a.wv"]
    generator, _ = start_generator(
        *(step for path in file_paths for step in expect_load(file_name=path, level_offsets=level_offsets))
    )
    with raises_code(InstrumentCode.GENERATOR_UPLOAD_MISMATCH):
        generator.load(SAMPLES, SAMPLE_RATE_HZ)


@pytest.mark.parametrize(
    ("samples", "sample_rate_hz"), [([1], 122.88e6), ([], 1e6), ([0, 0], 1e6), ([1, math.nan], 1e6)]
)
def test_load_rejects_unplayable_waveform_without_io(samples, sample_rate_hz, offline_connection):
    with raises_code(InstrumentCode.GENERATOR_WAVEFORM_REJECTED):
        Smu200a(offline_connection).load(np.array(samples, complex), sample_rate_hz)
