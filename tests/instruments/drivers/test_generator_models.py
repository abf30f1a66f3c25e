"""Every generator driver on its simulated instrument, with earlier settings, options and firmware variants."""

import contextlib
import io
import re
from pathlib import Path

import numpy as np
import pytest

from labdpd_instruments.codes import InstrumentCode
from labdpd_instruments.interfaces import Connection
from labdpd_instruments.link import Link
from labdpd_instruments.recovery import RecoveryPolicy
from labdpd_instruments.registry import GENERATORS
from labdpd_instruments.transport.traffic_log import TrafficLog
from labdpd_sim.config import BenchConfig
from tests.instruments.drivers.test_rf_states import GENERATOR_SETTINGS, pop_warning_codes
from tests.instruments.scripted_server import raises_code
from tests.sim.support import SAMPLE_COUNT, SAMPLE_RATE_HZ, BenchHarness, compute_power_db, generate_noise_signal

MANUAL_PAGE = Path(__file__).parents[3] / "docs" / "generators.md"
ROHDE_SCHWARZ_MODELS = ["smw200a", "smbv100b"]
KEYSIGHT_MODELS = ["n5182b", "n5172b"]
MODELS = ROHDE_SCHWARZ_MODELS + KEYSIGHT_MODELS
CARRIER_HZ = 850e6
SHORT_TIMEOUT_S = 0.3  # for a test in which a query has no reply
NOISE = generate_noise_signal()
NOISE_PAPR_DB = 20 * np.log10(np.abs(NOISE).max())
KEYSIGHT_SETTINGS = [
    "CORR:STAT ON", "POW:MODE LIST", "POW:REF 5", "POW:REF:STAT ON", "FREQ:MODE LIST", "FREQ:OFFS 1e6", "FREQ:MULT 2",
    "FREQ:REF 1e6", "FREQ:REF:STAT ON", "AM:STAT ON", "FM:STAT ON", "PM:STAT ON", "PULM:STAT ON", "DM:POL INV",
    "DM:IQAD ON", "DM:SOUR EXT", "POW:ALC:SEAR OFF", "POW:ALC:SEAR:REF MOD", "RAD:ARB:TRIG:TYPE SING",
    "RAD:ARB:TRIG:TYPE:CONT TRIG", "POW:USER:MAX -100", "POW:USER:ENAB ON", "UNIT:POW DBUV",
]  # fmt: skip
KEYSIGHT_HEADER_SETTINGS = [
    "RSC 30", "SCL:RATE 1e6", "MDES:PULS M1", "MDES:ALCH M2", "MDES:AAMP M3", "FILT ON", "BAS:FREQ:OFFS 1e6",
    "IQ:MOD:ATT:AUTO OFF", "NOIS ON",
]  # fmt: skip


@pytest.fixture
def start_generator():
    """Return a function that returns a biased linear bench, and the connected driver of its generator."""
    with contextlib.ExitStack() as stack:

        def start(model, options=None, path="A", timeout_s=10, log=None, **behavior):
            config = BenchConfig(
                amplifier={"function": lambda samples: samples},
                generator_model=model,
                generator_options=options,
                generator_path=path,
                generator_behavior=behavior,
            )
            bench = BenchHarness(stack, config).apply_bias()
            address, recovery = bench.simulator.addresses["generator"], RecoveryPolicy(lambda fault: None)
            connection = Connection("generator", address, timeout_s, transcript=TrafficLog(log), recovery=recovery)
            generator = GENERATORS[model](connection, path)
            stack.callback(generator.close)
            generator.connect()
            return bench, generator

        yield start


def create_burst(duty_cycle):
    length = round(duty_cycle * SAMPLE_COUNT)
    return NOISE * np.pad(np.hanning(length), (SAMPLE_COUNT - length, 0))


def play_waveform(generator, samples=NOISE, level_dbm=-30, sample_rate_hz=SAMPLE_RATE_HZ):
    generator.prepare(0)
    generator.tune(CARRIER_HZ)
    generator.load(samples, sample_rate_hz)
    generator.set_level(level_dbm)
    generator.set_rf(on=True)


def assert_output(bench, samples=NOISE, level_dbm=-30):
    """Compare the amplifier's true input with `samples` at `level_dbm`."""
    actual = bench.simulator.compute_truth().input_samples
    expected = np.resize(samples, len(actual)) * 10 ** ((level_dbm - compute_power_db(samples)) / 20)
    assert len(actual) % len(samples) == 0
    assert compute_power_db(actual - expected) < level_dbm - 55


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("samples", [NOISE, create_burst(0.7), create_burst(0.05)], ids=["noise", "tdd", "pulse"])
def test_level_is_average_over_period(model, samples, start_generator):
    bench, generator = start_generator(model)
    play_waveform(generator, samples)
    assert_output(bench, samples)
    generator.set_level(-27)
    generator.tune(2 * CARRIER_HZ)
    assert_output(bench, samples, -27)
    assert pop_warning_codes(generator) == []


@pytest.mark.parametrize("sample_count", [7, 61, 1002])
@pytest.mark.parametrize("model", ["smw200a", "n5182b"])
def test_any_length_is_played_in_whole_periods(model, sample_count, start_generator):
    bench, generator = start_generator(model)
    samples = 1 + 0.5 * np.exp(2j * np.pi * np.arange(sample_count) / sample_count)
    play_waveform(generator, samples)
    assert_output(bench, samples)


@pytest.mark.parametrize(("model", "path", "number"), [("smw200a", "A", 1), ("smw200a", "B", 2), ("smbv100b", "B", 1)])
def test_rohde_schwarz_driver_overrides_and_restores_settings(model, path, number, start_generator):
    bench, generator = start_generator(model, path=path)
    other_path = "BA"[number - 1]
    bench.generator.execute(*(f"SOUR{number}:{text.format(other_path=other_path)}" for text in GENERATOR_SETTINGS))
    query = f"SOUR{number}:POW:LIM?;ALC?;:SOUR{number}:CORR:STAT?"
    expected = bench.generator.query(query)
    play_waveform(generator)
    assert_output(bench)
    assert bench.tune_analyzer().measure_power_dbm() == pytest.approx(-19, abs=0.05)
    assert bench.generator.query(query) == "0;OFFT;0"
    generator.set_rf(on=False)
    generator.close()
    assert (bench.generator.query(query), pop_warning_codes(generator)) == (expected, [])


@pytest.mark.parametrize("model", KEYSIGHT_MODELS)
def test_keysight_driver_overrides_and_restores_settings_and_header(model, start_generator):
    bench, generator = start_generator(model)
    generator.load(create_burst(0.2), SAMPLE_RATE_HZ)
    bench.generator.execute(*(f"RAD:ARB:{text}" for text in KEYSIGHT_HEADER_SETTINGS), "RAD:ARB:HEAD:SAVE")
    bench.generator.execute(*KEYSIGHT_SETTINGS)
    query = "CORR:STAT?;:POW:USER:MAX?;ENAB?;:POW:ALC?;ALC:SEAR?;SEAR:REF?"
    expected = bench.generator.query(query)
    play_waveform(generator)
    assert_output(bench)
    assert bench.tune_analyzer().measure_power_dbm() == pytest.approx(-19, abs=0.05)
    assert bench.generator.query(f"{query};:RAD:ARB:BAS:FREQ:OFFS?;:FREQ:REF:STAT?") == "0;0;1;0;1;RMS;0;0"
    generator.set_rf(on=False)
    generator.close()
    assert (bench.generator.query(query), pop_warning_codes(generator)) == (expected, [])


@pytest.mark.parametrize("model", MODELS)
def test_level_offset_is_refused(model, start_generator):
    bench, generator = start_generator(model)
    bench.generator.execute("POW:OFFS -10")
    with raises_code(InstrumentCode.GENERATOR_LEVEL_OFFSET):
        generator.prepare(0)


def test_tripped_reverse_power_protection_is_refused(start_generator):
    _, generator = start_generator("smw200a", is_protection_tripped=True)
    with raises_code(InstrumentCode.RF_SETTING_UNSAFE):
        generator.prepare(0)


@pytest.mark.parametrize(
    ("model", "behavior"),
    [
        ("smw200a", {}),
        ("smbv100b", {"has_table_leveling": False, "alc_auto_holds": True}),
        ("smbv100b", {"has_table_leveling": False, "alc_auto_holds": True, "limit_acts_on_peak": True}),
        ("n5182b", {}),
        ("n5182b", {"has_search_protection": False}),
        ("n5182b", {"has_search_protection": False, "searches_at_rf_on": False, "search_includes_scaling": False}),
    ],
)
def test_peaks_and_pulses_stay_within_limit(model, behavior, start_generator):
    bench, generator = start_generator(model, **behavior)
    pulse, tone = create_burst(0.05), np.ones(SAMPLE_COUNT, complex)
    play_waveform(generator, pulse, -40)
    # The gain that was calibrated for the pulse would overdrive with the tone.
    for samples, margins_db in ((tone, [1]), (NOISE, [6, 2, 0.4, 0.2, 3]), (pulse, [0.3])):
        generator.set_rf(on=False)
        generator.load(samples, SAMPLE_RATE_HZ)
        papr_db = 20 * np.log10(np.abs(samples).max()) - compute_power_db(samples)
        for margin_db in margins_db:
            level_dbm = round(-papr_db - margin_db, 2)
            generator.set_level(level_dbm)
            if not generator.rf_is_on():
                generator.set_rf(on=True)
            assert_output(bench, samples, level_dbm)
    assert -0.21 < bench.simulator.highest_input_peak_dbm <= 0.006  # the level has a resolution of 0.01 dB


def test_rf_on_reduces_headroom_of_waveform_loaded_after_level(start_generator):
    bench, generator = start_generator("n5182b", has_search_protection=False)
    generator.prepare(0)
    generator.set_level(round(-NOISE_PAPR_DB - 1, 2))
    generator.load(NOISE, SAMPLE_RATE_HZ)
    generator.set_rf(on=True)
    assert bench.simulator.highest_input_peak_dbm == pytest.approx(0, abs=0.006)


@pytest.mark.slow
def test_level_limit_holds_without_user_limit_command(start_generator):
    bench, generator = start_generator("n5182b", timeout_s=SHORT_TIMEOUT_S, has_user_limit=False)
    play_waveform(generator)
    assert pop_warning_codes(generator) == [InstrumentCode.RF_COMMAND_REJECTED]
    with raises_code(InstrumentCode.GENERATOR_LEVEL_REJECTED):
        generator.set_level(1)
    assert_output(bench)


def test_clipping_between_samples_is_reported(start_generator):
    _, generator = start_generator("n5182b")
    generator.load(np.random.default_rng(0).choice([-1 + 0j, 1], 1024), SAMPLE_RATE_HZ)
    assert pop_warning_codes(generator) == [InstrumentCode.GENERATOR_DAC_OVER_RANGE]


@pytest.mark.parametrize("model", ["smw200a", "n5182b"])
@pytest.mark.parametrize("fault", ["truncated_block", "dropped_link"])
def test_upload_is_repeated_after_fault(model, fault, start_generator):
    bench, generator = start_generator(model)
    play_waveform(generator, create_burst(0.5))
    generator.set_rf(on=False)
    bench.simulator.inject({fault: {"instrument": "generator"}})
    generator.load(NOISE, SAMPLE_RATE_HZ)
    generator.set_rf(on=True)
    assert_output(bench)


@pytest.mark.parametrize(
    ("model", "options", "max_rate_mhz", "max_bandwidth_mhz", "memory_samples"),
    [
        ("smw200a", ["B10"], 150, 120, 2**26),
        ("smw200a", ["B10", "K522"], 200, 160, 2**26),
        ("smw200a", ["B9"], 600, 480, 249_999_000),
        ("smw200a", ["B9", "K525"], 1200, 960, 249_999_000),
        ("smw200a", ["B99"], 150, 120, 2**26),
        ("smbv100b", [], 150, 120, 2**26),
        ("smbv100b", ["K523", "K511"], 300, 240, 249_999_000),
        ("smbv100b", ["K523", "K524", "K525"], 1200, 960, 2**26),
        ("n5182b", ["656"], 100, 80, 32_000_000),
        ("n5182b", ["656", "657", "022"], 200, 160, 249_999_000),
        ("n5182b", ["999"], 100, 80, 32_000_000),
        ("n5172b", ["653"], 75, 60, 32_000_000),
        ("n5172b", ["653", "655"], 150, 120, 32_000_000),
    ],
)
def test_limits_follow_installed_options(
    model, options, max_rate_mhz, max_bandwidth_mhz, memory_samples, start_generator, offline_connection
):
    bench, generator = start_generator(model, options)
    max_rate_hz = 1e6 * max_rate_mhz
    assert generator.bandwidth_hz(max_rate_hz) == pytest.approx(1e6 * max_bandwidth_mhz)
    assert generator.max_waveform_length == memory_samples
    assert GENERATORS[model](offline_connection).bandwidth_hz(max_rate_hz) >= generator.bandwidth_hz(max_rate_hz)
    with raises_code(InstrumentCode.GENERATOR_WAVEFORM_REJECTED):
        generator.load(NOISE, max_rate_hz + 1)
    play_waveform(generator, sample_rate_hz=max_rate_hz)
    assert_output(bench)


def test_load_refuses_length_whose_repetition_exceeds_memory(offline_connection):
    generator = GENERATORS["n5182b"](offline_connection)
    generator.max_waveform_length = 4000
    with raises_code(InstrumentCode.GENERATOR_WAVEFORM_REJECTED):
        generator.load(NOISE[:1001], SAMPLE_RATE_HZ)


def list_documented_commands(heading, column_index):
    section = MANUAL_PAGE.read_text(encoding="utf-8").partition(f"### {heading} commands")[2].partition("\n#")[0]
    rows = [line.split("|")[1:] for line in section.splitlines() if line.startswith("| `")]
    return {name for row in rows if row[column_index].strip() != "-" for name in re.findall("`(.+?)`", row[0])}


def list_sent_commands(log):
    messages = re.findall(r"generator +> (\S+(?: MAX)?)", log.getvalue())
    commands = {re.sub(r"^SOUR\d:|(?<=^OUTP)\d", "", message) for message in messages}
    return commands - {"*IDN?", "*OPT?", "*OPC?", "SYST:ERR?"}


@pytest.mark.parametrize(
    ("model", "options", "heading", "column_index"),
    [
        ("smu200a", None, "Rohde & Schwarz", 2),
        ("smw200a", ["B10"], "Rohde & Schwarz", 3),
        ("smbv100b", ["K525"], "Rohde & Schwarz", 3),
        ("n5182b", [], "Keysight", 2),
        ("n5172b", [], "Keysight", 2),
    ],
)
def test_manual_lists_exactly_the_commands_sent(model, options, heading, column_index, start_generator, monkeypatch):
    monkeypatch.setattr(Link, "is_gpib", True)
    log = io.StringIO()
    bench, generator = start_generator(model, options, log=log, level_tag_reply="empty")
    bench.generator.execute("CORR:STAT ON")
    if model in KEYSIGHT_MODELS:
        bench.generator.execute("POW:ALC:SEAR OFF", "POW:REF:STAT ON")
    play_waveform(generator, sample_rate_hz=50e6)
    generator.set_rf(on=False)
    generator.close()
    documented, sent = list_documented_commands(heading, column_index), list_sent_commands(log)
    assert {command for command in sent - documented if command.removesuffix("?") not in documented} == set()
    assert documented - sent == set()
