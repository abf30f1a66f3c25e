"""The behaviors of the simulated MXG on which a careless driver fails."""

import numpy as np
import pytest

from labdpd_sim.scpi.errors import ErrorCode
from tests.sim.support import SAMPLE_COUNT, compute_power_db, generate_noise_signal, generate_tone

NAME = '"WFM1:A"'
TONE = 0.5 * generate_tone(100)
BURST = TONE * (np.arange(SAMPLE_COUNT) >= SAMPLE_COUNT // 2)
OPEN_LOOP = ("POW:ALC OFF", "POW:ALC:SEAR:REF RMS", "POW:PROT ON")
DAC_OVER_RANGE = 628


@pytest.fixture
def start_mxg(start_linear_bench):
    return lambda **behavior: start_linear_bench(generator_model="n5182b", generator_behavior=behavior)


def upload_samples(bench, samples, dtype=">i2", name=NAME):
    data = np.rint(32767 * np.asarray(samples, complex).view(float)).astype(dtype).tobytes()
    return bench.generator.try_command(f"MMEM:DATA {name},#{len(str(len(data)))}{len(data)}".encode() + data)


def play_samples(bench, samples, *commands, dtype=">i2"):
    bench.generator.execute("OUTP OFF", "RAD:ARB OFF")
    assert upload_samples(bench, samples, dtype) == 0
    bench.generator.execute("FREQ 850e6", "POW -30", f"RAD:ARB:WAV {NAME}", *commands)
    bench.generator.write("RAD:ARB ON;:OUTP ON")
    return bench.generator.read_error_code()


def measure_level_dbm(bench):
    return compute_power_db(bench.simulator.compute_truth().input_samples)


@pytest.mark.parametrize(("dtype", "is_correct"), [(">i2", True), ("<i2", False)])
def test_samples_are_big_endian_and_unchecked(dtype, is_correct, start_mxg):
    bench = start_mxg()
    assert play_samples(bench, TONE, *OPEN_LOOP, "RAD:ARB:RSC 40", dtype=dtype) == 0
    output = bench.simulator.compute_truth().input_samples
    assert (compute_power_db(output - 2 * 10**-1.5 * TONE) < -80) == is_correct


@pytest.mark.parametrize(
    ("sample_count", "name", "expected_code"),
    [
        (60, NAME, 0),
        (56, NAME, ErrorCode.DATA_OUT_OF_RANGE),
        (62, NAME, ErrorCode.DATA_OUT_OF_RANGE),
        (60, '"A"', ErrorCode.FILE_NAME_ERROR),
        (60, f'"WFM1:{24 * "A"}"', ErrorCode.FILE_NAME_ERROR),
    ],
)
def test_upload_checks_length_and_name(sample_count, name, expected_code, start_mxg):
    assert upload_samples(start_mxg(), TONE[:sample_count], name=name) == expected_code


def test_upload_cannot_replace_playing_waveform(start_mxg):
    bench = start_mxg()
    play_samples(bench, TONE)
    assert upload_samples(bench, TONE) == ErrorCode.SETTINGS_CONFLICT


@pytest.mark.parametrize(("scaling_percent", "expected_code"), [(100, DAC_OVER_RANGE), (70, 0)])
def test_interpolation_overshoots_full_scale(scaling_percent, expected_code, start_mxg):
    samples = np.tile([1, 1, -1, -1], 16)  # a sine wave with an amplitude of 1.414
    assert play_samples(start_mxg(), samples, f"RAD:ARB:RSC {scaling_percent}") == expected_code


@pytest.mark.parametrize(
    ("samples", "commands", "behavior", "expected_error_db"),
    [
        (TONE, [], {}, 0),
        (TONE, [], {"search_includes_scaling": False}, -3.1),
        (TONE, [f"RAD:ARB:HEAD:RMS {NAME},0.25"], {}, 6.02),
        (TONE, ["POW:ALC:SEAR:REF FIX"], {}, -3.1),
        (TONE, ["POW:ALC:SEAR OFF"], {}, -7.12),
        (TONE, ["CORR:STAT ON", "POW:USER:MAX -30", "POW:USER:ENAB ON"], {}, 6),
        (TONE, ["POW:USER:MAX -35", "POW:USER:ENAB ON", "POW -30"], {}, -5),
        (BURST, [], {}, -3.01),
        (BURST, [f"RAD:ARB:HEAD:RMS {NAME},0.35355"], {}, 0),
    ],
)
def test_level_follows_search_reference(samples, commands, behavior, expected_error_db, start_mxg):
    bench = start_mxg(**behavior)
    assert play_samples(bench, samples, *OPEN_LOOP, *commands) == 0
    assert measure_level_dbm(bench) == pytest.approx(-30 + expected_error_db, abs=0.02)


def test_header_keeps_rms_and_settings_of_previous_upload(start_mxg):
    bench = start_mxg()
    play_samples(bench, TONE / 2, *OPEN_LOOP, "RAD:ARB:SCL:RATE 1e6", "RAD:ARB:HEAD:SAVE", "RAD:ARB:SCL:RATE 2e6")
    play_samples(bench, TONE)
    assert bench.generator.query_number("RAD:ARB:SCL:RATE?") == 1e6
    assert measure_level_dbm(bench) == pytest.approx(-30 + 6.02, abs=0.02)


def test_search_has_no_effect_with_rf_off(start_mxg):
    bench = start_mxg()
    play_samples(bench, TONE, *OPEN_LOOP, "POW:ALC:SEAR OFF")
    uncalibrated_dbm = measure_level_dbm(bench)
    bench.generator.execute("OUTP OFF", "POW:ALC:SEAR ONCE", "OUTP ON")
    assert measure_level_dbm(bench) == uncalibrated_dbm
    bench.generator.execute("POW:ALC:SEAR ONCE")
    assert measure_level_dbm(bench) == pytest.approx(-30, abs=0.01)


@pytest.mark.parametrize(("protection", "expected_peak_dbm"), [("ON", -30), ("OFF", -30 + 9.12)])
def test_search_without_protection_emits_full_scale(protection, expected_peak_dbm, start_mxg):
    bench = start_mxg()
    play_samples(bench, TONE, *OPEN_LOOP, f"POW:PROT {protection}")
    assert bench.simulator.highest_input_peak_dbm == pytest.approx(expected_peak_dbm, abs=0.02)


@pytest.mark.parametrize(("samples", "reference"), [(TONE / 5, "RMS"), (BURST, "MOD")])
def test_failed_search_sets_minimum_power_until_preset(samples, reference, start_mxg):
    bench = start_mxg()
    assert play_samples(bench, samples, *OPEN_LOOP, f"POW:ALC:SEAR:REF {reference}") > 0
    rms_commands = ("POW:ALC:SEAR:REF RMS", f"RAD:ARB:HEAD:RMS {NAME},0.5")
    play_samples(bench, TONE, *rms_commands)
    assert measure_level_dbm(bench) < -140
    bench.generator.execute("*RST")
    play_samples(bench, TONE, *OPEN_LOOP)
    assert measure_level_dbm(bench) == pytest.approx(-30, abs=0.02)


def test_closed_loop_alters_envelope_and_overshoots_after_gap(start_mxg):
    bench, samples = start_mxg(), 0.2 * generate_noise_signal()
    play_samples(bench, samples)
    assert compute_power_db(bench.simulator.compute_truth().input_samples - 5 * 10**-1.5 * samples) > -50
    play_samples(bench, BURST)
    assert measure_level_dbm(bench) > -22
