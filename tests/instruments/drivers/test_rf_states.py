"""The generator and analyzer drivers on simulated instruments with earlier settings and firmware variants."""

import contextlib
import random

import numpy as np
import pytest

from labdpd_instruments.codes import InstrumentCode
from labdpd_instruments.drivers.keysight.n9030a import N9030a
from labdpd_instruments.drivers.rohde_schwarz.smu200a import Smu200a
from labdpd_instruments.interfaces import Connection
from labdpd_sim.config import BenchConfig
from tests.instruments.scripted_server import raises_code
from tests.sim.support import SAMPLE_COUNT, SAMPLE_RATE_HZ, BenchHarness, compute_power_db, generate_tone

CARRIER_HZ = 850e6
GAIN_DB = 11  # from the generator to the analyzer
TONE_BIN = 100
TONE = generate_tone(TONE_BIN)
TWO_TONES = TONE + generate_tone(TONE_BIN + 1)  # 3.01 dB PAPR
GENERATOR_SETTINGS = [
    "CORR:STAT ON", "POW:MODE SWE", "POW:SPC:STAT ON", "POW:ATT:DIG -3", "FREQ:MODE LIST", "FREQ:OFFS 1e6",
    "FREQ:MULT 2", "IQ:SWAP ON", "IQ:IMP ON", "IQ:DPD:STAT ON", "BB:FOFF 2e6", "BB:PGA 4", "BB:ROUT {other_path}",
    "AWGN:STAT ON", "FSIM:STAT ON", "AM:STAT ON", "FM:STAT ON", "PM:STAT ON", "PULM:STAT ON", "POW:LIM -100",
    "POW:ALC OFF", "IQ:SOUR ANAL", "BB:ARB:SEQ SING",
]  # fmt: skip
ANALYZER_SETTINGS = [
    "CORR:SA:GAIN 3", "CORR:CSET:ALL ON", "FEED AIQ", "INP:COUP DC", "ROSC:SOUR:TYPE INT", "ROSC:EXT:FREQ 13e6",
    "POW:GAIN ON", "POW:EATT:STAT ON", "FORM REAL,64", "FORM:BORD SWAP", "INIT:CONT OFF", "CAL:AUTO PART",
]  # fmt: skip
GENERATOR_QUERY = "SOUR{0}:POW:LIM?;:SOUR{0}:CORR:STAT?"
ANALYZER_QUERY = (
    "INIT:CONT?;:FORM?;:FORM:BORD?;:POW:MW:PATH?;:ROSC:SOUR:TYPE?;:ROSC:EXT:FREQ?;:CORR:SA:GAIN?;:CORR:CSET:ALL?"
)


@pytest.fixture
def start_drivers():
    """Return a function that returns a biased linear bench, and connected drivers of its generator and analyzer."""
    with contextlib.ExitStack() as stack:

        def start(timeout_s=10, **fields):
            config = BenchConfig(amplifier={"function": lambda samples: samples}, **fields)
            bench = BenchHarness(stack, config).apply_bias()
            addresses = bench.simulator.addresses
            generator = Smu200a(Connection("generator", addresses["generator"], timeout_s), config.generator_path)
            analyzer = N9030a(Connection("analyzer", addresses["analyzer"]))
            for driver in (generator, analyzer):
                stack.callback(driver.close)
                driver.connect()
            return bench, generator, analyzer

        yield start


def play_waveform(generator, samples=TONE, level_dbm=-30, limit_dbm=0):
    generator.prepare(limit_dbm)
    generator.tune(CARRIER_HZ)
    generator.load(samples, SAMPLE_RATE_HZ)
    generator.set_level(level_dbm)
    generator.set_rf(on=True)


def capture_samples(analyzer, attenuation_db=20):
    analyzer.tune(CARRIER_HZ, SAMPLE_RATE_HZ)
    analyzer.set_attenuation(attenuation_db)
    return analyzer.capture(SAMPLE_COUNT)


def assert_pure_tone(analyzer, level_dbm=-30):
    samples = capture_samples(analyzer).samples
    tone_amplitude = np.mean(samples * TONE.conj())
    assert 20 * np.log10(abs(tone_amplitude)) == pytest.approx(level_dbm + GAIN_DB, abs=0.03)
    assert compute_power_db(samples / tone_amplitude - TONE) < -30


def pop_warning_codes(driver):
    return [warning.code for warning in driver.pop_warnings()]


def test_user_correction_does_not_bypass_drive_limit(start_drivers):
    bench, generator, _ = start_drivers()
    bench.generator.execute("CORR:STAT ON")
    play_waveform(generator, level_dbm=-1)
    assert bench.simulator.highest_input_peak_dbm == pytest.approx(-1, abs=0.01)


@pytest.mark.parametrize("seed", range(12))
def test_drivers_override_and_restore_random_settings(seed, start_drivers):
    rng = random.Random(seed)
    path, other_path, path_number = rng.choice([("A", "B", 1), ("B", "A", 2)])
    bench, generator, analyzer = start_drivers(generator_path=path)
    probability = 1 if seed == 0 else 0.4
    for setting in GENERATOR_SETTINGS:
        if rng.random() < probability:
            bench.generator.execute(f"SOUR{path_number}:{setting.format(other_path=other_path)}")
    bench.analyzer.execute(*(setting for setting in ANALYZER_SETTINGS if rng.random() < probability))

    def query_settings():
        return bench.generator.query(GENERATOR_QUERY.format(path_number)), bench.analyzer.query(ANALYZER_QUERY)

    expected = query_settings()
    assert analyzer.reference_is_locked()
    analyzer.tune(5e9, SAMPLE_RATE_HZ)
    play_waveform(generator)
    assert_pure_tone(analyzer)
    assert bench.analyzer.query("INP:COUP?") == "AC"
    assert pop_warning_codes(generator) + pop_warning_codes(analyzer) == []
    generator.set_rf(on=False)
    generator.close()
    analyzer.close()
    assert query_settings() == expected
    assert bench.simulator.state.level_dbm == -90


def test_prepare_removes_other_baseband_from_path(start_drivers):
    bench, generator, _ = start_drivers(generator_path="B")
    bench.generator.execute("SOUR1:BB:ROUT AB")
    generator.prepare(0)
    assert bench.generator.query("SOUR1:BB:ROUT?;:SOUR2:BB:ROUT?") == "A;B"


def test_generator_clears_restored_correction_when_used_after_close(start_drivers):
    bench, generator, analyzer = start_drivers()
    bench.generator.execute("CORR:STAT ON")
    play_waveform(generator)
    generator.set_rf(on=False)
    generator.close()
    generator.set_rf(on=True)
    assert_pure_tone(analyzer)


def test_close_keeps_limit_and_correction_while_rf_is_on(start_drivers):
    bench, generator, _ = start_drivers()
    bench.generator.execute("CORR:STAT ON")
    play_waveform(generator)
    generator.close()
    assert bench.generator.query(GENERATOR_QUERY.format(1)) == "0;0"


@pytest.mark.parametrize("command", ["POW -20", "IQ:STAT OFF"])
def test_rf_stays_off_if_peak_power_differs(command, start_drivers):
    bench, generator, _ = start_drivers()
    play_waveform(generator, TWO_TONES)
    generator.set_rf(on=False)
    bench.generator.execute(command)
    with raises_code(InstrumentCode.GENERATOR_PEAK_MISMATCH):
        generator.set_rf(on=True)
    assert not bench.simulator.state.rf_on


@pytest.mark.parametrize("limit_acts_on_peak", [False, True])
def test_leveling_pulse_stays_within_limit(limit_acts_on_peak, start_drivers):
    behavior = {"alc_auto_holds": True, "limit_acts_on_peak": limit_acts_on_peak}
    bench, generator, _ = start_drivers(generator_behavior=behavior)
    play_waveform(generator, TWO_TONES)
    for level_dbm in (-3.6, -3.3, -3.03, -3.2):
        generator.set_level(level_dbm)
        assert (bench.simulator.state.rf_on, bench.simulator.state.level_dbm) == (True, level_dbm)
    assert -0.03 < bench.simulator.highest_input_peak_dbm <= 0.001
    assert pop_warning_codes(generator) == []


def test_load_with_higher_papr_survives_limit_on_peak(start_drivers):
    _, generator, analyzer = start_drivers(generator_behavior={"limit_acts_on_peak": True})
    play_waveform(generator, level_dbm=-31, limit_dbm=-30)
    generator.set_rf(on=False)
    generator.load(TWO_TONES, SAMPLE_RATE_HZ)
    generator.set_level(-34)
    generator.set_rf(on=True)
    assert compute_power_db(capture_samples(analyzer).samples) == pytest.approx(-34 + GAIN_DB, abs=0.03)
    assert pop_warning_codes(generator) == []
    generator.set_level(-32)
    assert pop_warning_codes(generator) == [InstrumentCode.GENERATOR_LEVEL_LIMITED]


@pytest.mark.parametrize(
    "behavior", [{"level_tag_reply": "empty"}, {"level_tag_reply": "error"}, {"waveform_directory": "E:\\waves"}]
)
def test_load_works_on_firmware_variant(behavior, start_drivers):
    _, generator, analyzer = start_drivers(timeout_s=1, generator_behavior=behavior)
    generator.load(TWO_TONES, SAMPLE_RATE_HZ)
    play_waveform(generator)
    assert_pure_tone(analyzer)


def test_load_does_not_play_old_file_of_other_directory(start_drivers):
    behavior = {"waveform_directory": "E:\\waves", "level_tag_reply": "empty"}
    bench, generator, analyzer = start_drivers(generator_behavior=behavior)
    bench.generator.execute("MMEM:CDIR 'E:\\waves'")
    generator.load(TWO_TONES, SAMPLE_RATE_HZ)
    bench.generator.execute("MMEM:CDIR '\\other'")
    play_waveform(generator)
    assert_pure_tone(analyzer)


@pytest.mark.parametrize(("level_dbm", "expected"), [(9, []), (11, [InstrumentCode.GENERATOR_PEAK_ABOVE_RANGE])])
def test_peak_above_specified_range_is_reported_once(level_dbm, expected, start_drivers):
    _, generator, _ = start_drivers(input_loss_db=30)
    play_waveform(generator, TWO_TONES, level_dbm, limit_dbm=30)
    assert pop_warning_codes(generator) == expected
    generator.set_level(level_dbm + 0.1)
    assert pop_warning_codes(generator) == []


def test_cleared_overload_does_not_mark_next_capture(start_drivers):
    _, generator, analyzer = start_drivers()
    play_waveform(generator, level_dbm=-10)
    overloads = [capture_samples(analyzer, attenuation_db).overloaded for attenuation_db in (0, 0, 20, 20)]
    assert overloads == [True, True, False, False]
    assert pop_warning_codes(analyzer) == []


def test_expired_alignment_is_not_fatal_and_needs_rf_off(start_drivers):
    _, generator, analyzer = start_drivers(analyzer_behavior={"alignment_interval": 3})
    play_waveform(generator)
    assert not analyzer.needs_alignment()
    for _ in range(3):
        assert_pure_tone(analyzer)
    assert analyzer.needs_alignment()
    assert not analyzer.run_alignment()
    generator.set_rf(on=False)
    assert analyzer.run_alignment()
    assert not analyzer.needs_alignment()


def test_failed_alignments_are_bounded(start_drivers):
    _, generator, analyzer = start_drivers(analyzer_behavior={"alignment_interval": 1})
    play_waveform(generator)
    assert_pure_tone(analyzer)
    assert [analyzer.needs_alignment() and not analyzer.run_alignment() for _ in range(4)] == [True] * 3 + [False]


def test_reference_check_ignores_latched_fault(start_drivers):
    bench, _, analyzer = start_drivers()
    bench.tune_analyzer().analyzer.execute("ROSC:SOUR:TYPE EXT", "ROSC:EXT:FREQ 13e6", "INIT", "ROSC:EXT:FREQ 10e6")
    assert bench.analyzer.query("STAT:QUES:COND?;FREQ:COND?").split(";") == ["544", "0"]
    assert analyzer.reference_is_locked()
