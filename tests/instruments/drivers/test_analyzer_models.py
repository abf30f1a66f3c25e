"""Every analyzer driver on its simulated instrument."""

import contextlib
import tracemalloc
from functools import partial

import numpy as np
import pytest

from labdpd_instruments.codes import InstrumentCode
from labdpd_instruments.interfaces import Connection, Passband
from labdpd_instruments.recovery import RecoveryPolicy
from labdpd_instruments.registry import ANALYZERS
from labdpd_sim.config import BenchConfig
from tests.instruments.scripted_server import raises_code
from tests.sim.support import (
    SAMPLE_COUNT,
    SAMPLE_RATE_HZ,
    BenchHarness,
    compute_power_db,
    estimate_tone_hz,
    generate_tone,
)

CARRIER_HZ = 850e6
TONE_HZ = 2e6
INPUT_DBM = -9
FAMILIES = ["fsw", "n9020b"]
FSW_SETTINGS = [
    "FREQ:OFFS 1e6", "DISP:TRAC:Y:RLEV:OFFS 7", "DISP:TRAC:Y:RLEV -40", "INP:ATT 0", "INP:SEL AIQ", "INP:IMP 75",
    "INP:GAIN:STAT ON", "INP:EATT:STAT ON", "CORR:FRES:USER:STAT ON", "SWAP ON", "TRIG:SOUR EXT2", "SYST:SEQ ON",
    "TRAC:IQ:AVER ON", "TRAC:IQ:WBAN OFF", "TRAC:IQ:WBAN:MBW 80e6", "TRAC:IQ:DATA:FORM COMP", "FORM REAL,64",
]  # fmt: skip


def connect_analyzer(stack, model, recovery=None, **fields):
    """Return a bench with a tone at the analyzer's input, and the connected driver."""
    config = BenchConfig(amplifier={"function": lambda samples: samples}, analyzer_model=model, **fields)
    bench = BenchHarness(stack, config).apply_bias().play_waveform(generate_tone(100))
    address = bench.simulator.addresses["analyzer"]
    analyzer = ANALYZERS[model](Connection("analyzer", address, recovery=recovery or RecoveryPolicy()))
    stack.callback(analyzer.close)
    analyzer.connect()
    return bench, analyzer


@pytest.fixture
def start_analyzer():
    with contextlib.ExitStack() as stack:
        yield partial(connect_analyzer, stack)


def assert_captures_tone(analyzer, center_hz=CARRIER_HZ, sample_rate_hz=SAMPLE_RATE_HZ, count=SAMPLE_COUNT):
    passband = analyzer.tune(center_hz, sample_rate_hz)
    capture = analyzer.capture(count)
    assert (len(capture.samples), capture.overloaded) == (count, False)
    assert compute_power_db(capture.samples) == pytest.approx(INPUT_DBM, abs=0.02)
    tone_hz = estimate_tone_hz(capture.samples[-SAMPLE_COUNT:], passband.sample_rate_hz)
    assert tone_hz == pytest.approx(CARRIER_HZ + TONE_HZ - center_hz, abs=20)
    return capture


def get_warning_codes(analyzer):
    return [warning.code for warning in analyzer.pop_warnings()]


@pytest.mark.parametrize("model", ANALYZERS)
def test_capture_has_true_power_and_frequency(model, start_analyzer):
    _, analyzer = start_analyzer(model)
    assert_captures_tone(analyzer)
    assert analyzer.reference_is_locked() is True
    analyzer.close()
    assert get_warning_codes(analyzer) == []


@pytest.mark.parametrize(
    ("model", "options", "requested_hz", "expected"),
    [
        ("fsw", None, 491.52e6, Passband(491.52e6, 393.216e6)),
        ("fsw", ("B25", "B160"), 491.52e6, Passband(491.52e6, 160e6)),
        ("fsw", ("B25",), 92.16e6, Passband(92.16e6, 10e6)),
        ("fsw", ("B80",), 20e9, Passband(100e6, 80e6)),
        ("fsva3000", None, 983.04e6, Passband(983.04e6, 400e6)),
        ("fsva3000", (), 92.16e6, Passband(92.16e6, 28e6)),
        ("n9020b", None, 245.76e6, Passband(200e6, 160e6)),
        ("n9020b", ("B1A", "B5X"), 245.76e6, Passband(156.25e6, 125e6)),
        ("n9030b", None, 491.52e6, Passband(491.52e6, 393.216e6)),
        ("n9030b", ("B2X",), 307.2e6, Passband(300e6, 255e6)),
        ("n9040b", None, 614.4e6, Passband(600e6, 510e6)),
        ("n9040b", ("H1G",), 983.04e6, Passband(983.04e6, 786.432e6)),
    ],
)
def test_passband_follows_model_and_options(model, options, requested_hz, expected, start_analyzer):
    _, analyzer = start_analyzer(model, analyzer_options=options)
    assert analyzer.bandwidth_hz(requested_hz) == expected.bandwidth_hz
    assert analyzer.tune(CARRIER_HZ, requested_hz) == expected
    assert_captures_tone(analyzer, CARRIER_HZ + TONE_HZ - expected.bandwidth_hz / 2, requested_hz)


@pytest.mark.parametrize("model", FAMILIES)
def test_tune_returns_supported_rate(model, start_analyzer):
    _, analyzer = start_analyzer(model, analyzer_rates_hz=(100e6,))
    assert analyzer.tune(CARRIER_HZ, SAMPLE_RATE_HZ) == Passband(100e6, pytest.approx(80e6, rel=0.1))
    assert_captures_tone(analyzer)


@pytest.mark.parametrize("model", ANALYZERS)
def test_retuning_is_cheap_and_keeps_attenuation(model, start_analyzer):
    bench, analyzer = start_analyzer(model)
    analyzer.set_attenuation(20)
    assert_captures_tone(analyzer)
    traffic = bench.simulator.traffic["analyzer"]
    previous_count = traffic.exchanges
    analyzer.tune(CARRIER_HZ + 30.0123e6, SAMPLE_RATE_HZ)
    assert traffic.exchanges - previous_count == 3
    assert_captures_tone(analyzer, CARRIER_HZ + 30.0123e6)
    analyzer.connect()
    assert_captures_tone(analyzer)
    assert bench.analyzer.query_number("INP:ATT?" if model.startswith("fs") else "POW:ATT?") == 20


@pytest.mark.parametrize("model", FAMILIES)
def test_attenuation_for_peak_prevents_overload(model, start_analyzer):
    bench, analyzer = start_analyzer(model)
    bench.generator.execute("POW -3")
    analyzer.tune(CARRIER_HZ, SAMPLE_RATE_HZ)
    attenuation_db = analyzer.attenuation_for(8)
    analyzer.set_attenuation(attenuation_db - 6)
    assert analyzer.capture(100).overloaded
    analyzer.set_attenuation(attenuation_db)
    assert not analyzer.capture(100).overloaded


@pytest.mark.parametrize("model", FAMILIES)
def test_reference_is_unlocked_without_external_signal(model, start_analyzer):
    _, analyzer = start_analyzer(model, faults=["unlocked_reference"])
    assert analyzer.reference_is_locked() is False


@pytest.mark.parametrize("model", FAMILIES)
def test_expired_alignment_is_repeated_only_without_signal(model, start_analyzer):
    bench, analyzer = start_analyzer(model, analyzer_behavior={"alignment_interval": 2})
    assert not analyzer.needs_alignment()
    for _ in range(2):
        assert_captures_tone(analyzer)
    assert (analyzer.needs_alignment(), analyzer.run_alignment()) == (True, False)
    bench.generator.execute("OUTP OFF")
    assert (analyzer.run_alignment(), analyzer.needs_alignment()) == (True, False)


@pytest.mark.slow
@pytest.mark.parametrize("delivered", [False, True])
def test_fsw_recovers_from_dropped_link_at_any_exchange(delivered):
    def run_sequence(**fields):
        with contextlib.ExitStack() as stack:
            bench, analyzer = connect_analyzer(stack, "fsw", RecoveryPolicy(lambda _: None), **fields)
            assert_captures_tone(analyzer)
            analyzer.set_attenuation(6)
            assert_captures_tone(analyzer, sample_rate_hz=2 * SAMPLE_RATE_HZ, count=5000)
            exchange_count = bench.simulator.traffic["analyzer"].exchanges
            analyzer.close()
            assert bench.analyzer.query("INST:LIST?;:FORM?;:ROSC:SOUR?") == "'SAN','Spectrum';ASC,0;INT"
        return exchange_count

    for exchange in range(3, run_sequence() + 1):
        run_sequence(faults=[{"dropped_link": {"exchange": exchange, "delivered": delivered}}])


def test_fsw_clears_inherited_settings_and_leaves_other_channels(start_analyzer):
    bench, analyzer = start_analyzer("fsw")
    bench.analyzer.execute("INST:CRE:NEW IQ,'labdpd'", "INST:CRE:NEW IQ,'my labdpd'", *FSW_SETTINGS)
    assert analyzer.tune(CARRIER_HZ, 491.52e6).bandwidth_hz == 393.216e6
    assert_captures_tone(analyzer, count=600_000)
    analyzer.close()
    assert get_warning_codes(analyzer) == []
    reply = bench.analyzer.query("INST:LIST?;:FORM?;:ROSC:SOUR?;:SWAP?;:DISP:TRAC:Y:RLEV:OFFS?")
    assert reply == "'SAN','Spectrum','IQ','my labdpd';REAL,64;INT;1;7"


def test_fsw_reports_exhausted_channels(start_analyzer):
    bench, analyzer = start_analyzer("fsw")
    bench.analyzer.execute(*["INST:CRE:NEW IQ,'other'"] * 9)
    with raises_code(InstrumentCode.COMMAND_REJECTED):
        analyzer.tune(CARRIER_HZ, SAMPLE_RATE_HZ)


@pytest.mark.parametrize("behavior", [{"is_big_endian": True}, {"long_header_min_bytes": 0}])
def test_fsw_reads_either_block_encoding(behavior, start_analyzer):
    _, analyzer = start_analyzer("fsw", analyzer_behavior=behavior)
    assert_captures_tone(analyzer)


def test_fsw_rounds_up_to_coarse_attenuator_step(start_analyzer):
    _, analyzer = start_analyzer("fsva3000", analyzer_behavior={"attenuation_step_db": 5})
    assert (analyzer.set_attenuation(11), analyzer.attenuation_for(4)) == (15, 20)


def test_fsw_bypasses_yig_filter(start_analyzer):
    _, analyzer = start_analyzer("fsw", analyzer_behavior={"yig_min_frequency_hz": 0})
    assert_captures_tone(analyzer, CARRIER_HZ - 30e6)


def test_fsw_reconnects_protected_input_only_after_overload_ends(start_analyzer):
    bench, analyzer = start_analyzer("fsw", output_loss_db=20)
    analyzer.tune(CARRIER_HZ, SAMPLE_RATE_HZ)
    analyzer.set_attenuation(0)
    assert analyzer.capture(100).overloaded
    with raises_code(InstrumentCode.ANALYZER_INPUT_PROTECTION):
        analyzer.capture(100)
    bench.generator.execute("POW -40")
    analyzer.set_attenuation(10)
    assert_captures_tone(analyzer)
    assert get_warning_codes(analyzer) == [InstrumentCode.ANALYZER_INPUT_PROTECTION]


@pytest.mark.parametrize(
    ("model", "options", "expected"), [("n9030a", None, False), ("n9020b", ("B85",), False), ("n9020b", None, True)]
)
def test_record_length_follows_fast_capture_option(model, options, expected, start_analyzer):
    _, analyzer = start_analyzer(model, analyzer_options=options)
    assert (analyzer.max_capture_length > 4_000_000) == expected


@pytest.mark.slow
@pytest.mark.parametrize("model", ["fsw", "n9030b"])
def test_capture_of_20_ms_frame_needs_few_copies(model, start_analyzer):
    _, analyzer = start_analyzer(model)
    count = 9_830_400
    analyzer.tune(CARRIER_HZ + 180e6, 491.52e6)
    tracemalloc.start()
    try:
        samples = analyzer.capture(count).samples
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak_bytes < 4.5 * 8 * count  # the simulator's memory, the reply, and the result in double precision
    expected = samples[0] * np.exp(-2j * np.pi * 178e6 / 491.52e6 * np.arange(0, count, 1001))
    assert compute_power_db(samples[::1001] - expected) < INPUT_DBM - 40
