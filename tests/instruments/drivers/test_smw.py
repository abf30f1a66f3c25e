import hashlib

import numpy as np
import pytest

from labdpd_instruments.codes import InstrumentCode
from labdpd_instruments.drivers.rohde_schwarz.smw import Smbv100b, Smw200a
from labdpd_instruments.formats import wv
from tests.instruments.drivers.test_smu200a import RESTORE_LIMIT, SAMPLES, expect_prepare
from tests.instruments.scripted_server import (
    NO_ERROR,
    OPERATION_COMPLETE,
    expect_accepted,
    expect_connection,
    expect_unsupported_query,
    raises_code,
)

IDENTITIES = {
    Smw200a: "Rohde&Schwarz,SMW200A,1412.0000K02/101234,5.30.047.29",
    Smbv100b: "Rohde&Schwarz,SMBV100B,1423.1003K02/101234,5.30.047.29",
}
SAMPLE_RATE_HZ = 491.52e6
ARB = "SOUR1:BB:ARB"
SAMPLE_BYTES = np.tile([0, 30934, 0, 0], 300).astype("<i2").tobytes()
COMMENT = f"labdpd {hashlib.sha256(SAMPLE_BYTES).hexdigest()[:16]}"
BASEBAND_LEVELS = [("SOUR1:BB:POW:RMS?", "-3.51"), ("SOUR1:BB:POW:PEAK?", "-0.5")]


@pytest.fixture
def start_generator(start_script):
    return lambda *steps, driver=Smw200a: start_script(driver, [*expect_connection(IDENTITIES[driver]), *steps])


def expect_upload(file_path="/var/user/labdpd_a.wv", comment=COMMENT):
    return [
        f"MMEM:DATA '{file_path}',#", OPERATION_COMPLETE,
        f"{ARB}:WAV:SEL '{file_path}'", OPERATION_COMPLETE,
        f"{ARB}:STAT ON", OPERATION_COMPLETE, NO_ERROR,
        (f"{ARB}:WAV:TAG? 'comment'", f'"{comment}"'),
    ]  # fmt: skip


def expect_load(run_mode="RUN"):
    return [*expect_upload(), *BASEBAND_LEVELS, (f"{ARB}:CLOC?", "491520000"), (f"{ARB}:TRIG:RMOD?", run_mode)]


@pytest.mark.parametrize(("driver", "options"), [(Smw200a, "SMW-B9,SMW-B13XT"), (Smbv100b, "SMBVB-K523,SMBVB-K524")])
def test_generator_follows_playback_transcript(driver, options, start_generator):
    prepare_steps = expect_prepare("0")
    index = prepare_steps.index("SOUR1:POW:ALC AUTO")
    prepare_steps[index : index + 2] = [
        *expect_accepted("SOUR1:POW:ALC:SLEV ATT"),
        ("SOUR1:POW:ALC?", "AUTO"), *expect_accepted("SOUR1:POW:ALC OFFT"), ("SOUR1:POW:ALC?", "OFFT"),
    ]  # fmt: skip
    prepare_steps[1:1] = [("OUTP1:PROT:TRIP?", "0"), *expect_accepted("UNIT:POW DBM")]
    generator, server = start_generator(
        ("*OPT?", options),
        *prepare_steps,
        "SOUR1:FREQ 3500000000", OPERATION_COMPLETE, NO_ERROR, ("SOUR1:FREQ?", "3500000000"),
        *expect_load(),
        "SOUR1:POW -20", OPERATION_COMPLETE, NO_ERROR, ("SOUR1:POW?", "-20"),
        ("SOUR1:POW:PEP?", "-16.99"),
        "OUTP1:STAT ON", OPERATION_COMPLETE, NO_ERROR, ("OUTP1:STAT?", "1"),
        "OUTP1:STAT OFF", OPERATION_COMPLETE, ("OUTP1:STAT?", "0"),
        *RESTORE_LIMIT[:-2], *expect_accepted("SOUR1:POW:ALC AUTO"), *RESTORE_LIMIT[-2:],
        driver=driver,
    )  # fmt: skip
    generator.connect()
    generator.prepare(0)
    generator.tune(3.5e9)
    generator.load(SAMPLES, SAMPLE_RATE_HZ)
    generator.set_level(-20)
    generator.set_rf(on=True)
    generator.set_rf(on=False)
    assert server.blocks[0].endswith(SAMPLE_BYTES + b"}")
    assert wv.parse(server.blocks[0]).tags["COMMENT"] == COMMENT


@pytest.mark.parametrize(
    ("options", "reply", "expected_hz"),
    [("SMW-B10", "1.5E+8", 150e6), ("SMW-B10", "1000000", 200e6), ("SMW-B10", None, 200e6), ("SMW-B99", None, 150e6)],
)
def test_connect_queries_uncertain_rate(options, reply, expected_hz, start_generator):
    query = f"{ARB}:CLOC? MAX"
    steps = [(query, reply)] if reply else expect_unsupported_query(query, IDENTITIES[Smw200a])
    generator, _ = start_generator(("*OPT?", options), *steps)
    generator.connect()
    assert (generator.bandwidth_hz(expected_hz), generator.bandwidth_hz(expected_hz + 1)) == (120e6, 0)


def test_load_detects_previous_file_with_same_levels(start_generator):
    generator, _ = start_generator(*expect_upload(comment="labdpd 0"), *expect_upload("labdpd_a.wv", "labdpd 0"))
    with raises_code(InstrumentCode.GENERATOR_UPLOAD_MISMATCH):
        generator.load(SAMPLES, SAMPLE_RATE_HZ)


def test_load_detects_stopped_arb(start_generator):
    generator, _ = start_generator(*expect_load("STOP"))
    with raises_code(InstrumentCode.SETTING_READBACK_MISMATCH):
        generator.load(SAMPLES, SAMPLE_RATE_HZ)
