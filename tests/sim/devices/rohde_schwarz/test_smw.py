"""What the simulated SMW200A and SMBV100B add to the SMU200A."""

import numpy as np
import pytest

from labdpd_sim.scpi.errors import ErrorCode
from tests.sim.support import SAMPLE_COUNT, compute_power_db, encode_wv, generate_tone

TONE = generate_tone(100)


@pytest.fixture
def start_smw(start_linear_bench):
    return lambda **fields: start_linear_bench(**{"generator_model": "smw200a"} | fields)


@pytest.mark.parametrize(
    ("commands", "expected_peak_dbm"),
    [
        (["POW:ALC OFF"], -14),
        (["POW:ALC ONS"], -14),
        (["POW:ALC OFF", "POW:ALC:SLEV ATT"], -20),
        (["POW:ALC OFFT"], -20),
    ],
)
def test_sample_and_hold_emits_full_scale(commands, expected_peak_dbm, start_smw):
    bench = start_smw(generator_model="smbv100b").play_waveform(TONE, -30)
    bench.generator.execute(*commands, "POW -20")
    assert bench.simulator.highest_input_peak_dbm == pytest.approx(expected_peak_dbm, abs=0.03)


@pytest.mark.parametrize(
    ("name", "expected_code"),
    [("/var/user/a.wv", 0), ("D:\\a.wv", ErrorCode.FILE_NAME_ERROR), ("/a.wv", ErrorCode.FILE_NAME_ERROR)],
)
def test_only_user_directory_is_writable(name, expected_code, start_smw):
    assert start_smw().upload_file(encode_wv(TONE), name) == expected_code


def test_level_tag_cannot_be_queried(start_smw):
    generator = start_smw().play_waveform(TONE).generator
    assert generator.try_command("BB:ARB:WAV:TAG? 'LEVEL OFFS'") == ErrorCode.ILLEGAL_PARAMETER_VALUE


def test_options_limit_clock_and_bandwidth(start_smw):
    bench = start_smw(generator_options=["SMW-B10", "SMW-K522"])
    bench.play_waveform(generate_tone(round(0.39 * SAMPLE_COUNT)))
    assert compute_power_db(bench.simulator.compute_truth().input_samples) == pytest.approx(-20, abs=0.01)
    assert bench.generator.try_command("BB:ARB:CLOC 200e6") == 0
    assert bench.generator.try_command("BB:ARB:CLOC 201e6") == ErrorCode.DATA_OUT_OF_RANGE


def test_smbv_has_one_path(start_smw):
    generator = start_smw(generator_model="smbv100b", generator_path="B").generator
    assert generator.try_command("SOUR2:POW -20") == ErrorCode.HEADER_SUFFIX_OUT_OF_RANGE


def test_tripped_protection_blocks_output_until_cleared(start_smw):
    bench = start_smw(generator_behavior={"is_protection_tripped": True}).play_waveform(TONE)
    assert (bench.generator.query("OUTP:PROT:TRIP?"), bench.simulator.highest_input_peak_dbm) == ("1", -np.inf)
    bench.generator.execute("OUTP:PROT:CLE")
    assert bench.simulator.highest_input_peak_dbm == pytest.approx(-20, abs=0.01)


def test_run_mode_follows_trigger(start_smw):
    generator = start_smw().play_waveform(TONE).generator
    assert generator.query("BB:ARB:TRIG:RMOD?;:BB:ARB:SEQ AAUT;:BB:ARB:TRIG:RMOD?") == "RUN;STOP"
