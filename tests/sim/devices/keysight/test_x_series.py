import numpy as np
import pytest

from tests.sim.support import SAMPLE_COUNT, SAMPLE_RATE_HZ


@pytest.fixture
def driven_bench(start_linear_bench):
    """A bench with a -10 dBm carrier at the analyzer."""
    return start_linear_bench().play_waveform(np.ones(16), -21)


def test_analyzer_starts_in_preset(bench):
    assert bench.analyzer.query("INST?;CONF?;FORM?;FORM:BORD?;:INIT:CONT?") == "SA;SPEC;ASC,8;NORM;1"


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("WAV:SRAT 1e6", -113),
        ("INST BASIC;INIT;FETC:WAV0?", -230),
        ("INST BASIC;FETC:FCAP?", -230),
        ("INST BASIC;READ:WAV3?", -114),
        ("FORM REAL,16", -224),
    ],
)
def test_analyzer_rejects_invalid_command(bench, message, expected):
    assert bench.analyzer.try_command(message) == expected


@pytest.mark.parametrize(
    ("message", "expected"), [("POW:EATT 1", -241), ("POW:MW:PATH MPBY", -224), ("INIT:FCAP", -113)]
)
def test_analyzer_rejects_command_of_missing_option(start_scpi_bench, message, expected):
    assert start_scpi_bench(analyzer_options=()).analyzer.try_command(message) == expected


@pytest.mark.parametrize(("options", "expected_hz"), [((), 12.5e6), (("B25", "B40"), 50e6), (("B1X", "MPB"), 200e6)])
def test_sample_rate_is_clamped_to_bandwidth_option(start_scpi_bench, options, expected_hz):
    analyzer = start_scpi_bench(analyzer_options=options).analyzer
    assert analyzer.query_number("INST BASIC;WAV:SRAT 1e9;SRAT?") == expected_hz


def test_sample_rate_and_bandwidth_are_coupled(bench):
    assert bench.analyzer.query("INST BASIC;WAV:BAND 8e6;SRAT?;SRAT 5e6;BAND?") == "10000000;4000000"


def test_attenuation_is_rounded_and_disables_auto(bench):
    assert bench.analyzer.query("POW:ATT 13.2;ATT?;ATT:AUTO?;AUTO ON;:POW:ATT?") == "14;0;10"


def test_configure_restores_defaults_unless_ndefault(driven_bench):
    response = driven_bench.analyzer.query("CONF:WAV:NDEF;:WAV:SRAT?;:CONF:WAV;:WAV:SRAT?")
    assert response == "92160000;125000"


@pytest.mark.parametrize(("message", "dtype"), [("FORM REAL", ">f4"), ("FORM REAL,64;FORM:BORD SWAP", "<f8")])
def test_iq_result_is_peak_volts_in_selected_format(driven_bench, message, dtype):
    values = np.frombuffer(driven_bench.analyzer.query_block(f"{message};:READ:WAV0?"), dtype)
    assert len(values) == 2 * SAMPLE_COUNT
    np.testing.assert_allclose(np.hypot(values[::2], values[1::2]), 0.1, rtol=0.01)


def test_scalar_result_summarizes_capture(driven_bench):
    sample_time_s, *values = map(float, driven_bench.analyzer.query("FORM ASC;READ:WAV?").split(","))
    assert 1 / sample_time_s == pytest.approx(SAMPLE_RATE_HZ)
    assert values == pytest.approx([-10, -10, SAMPLE_COUNT, 0, -10, -10], abs=0.1)


def test_envelope_result_is_power_in_dbm(driven_bench):
    np.testing.assert_allclose(np.frombuffer(driven_bench.analyzer.query_block("READ:WAV2?"), ">f4"), -10, atol=0.1)


@pytest.mark.parametrize("is_continuous", [False, True])
def test_fetch_acquires_only_in_continuous_mode(driven_bench, is_continuous):
    first = driven_bench.capture_samples()
    second = driven_bench.capture_samples(f"INIT:CONT {is_continuous:d};:FETC:WAV0?")
    assert np.array_equal(first, second) != is_continuous


def test_changed_setting_marks_data_stale(driven_bench):
    assert driven_bench.analyzer.query("INIT;STAT:QUES:INT:COND?;:POW:ATT 20;:STAT:QUES:INT:COND?") == "0;4096"


def test_event_register_latches_overload_until_read(driven_bench):
    driven_bench.simulator.inject("overload")
    assert [driven_bench.analyzer.try_command("INIT") for _ in range(2)] == [135, 1135]  # detected, then cleared
    assert driven_bench.analyzer.query("STAT:QUES:INT:COND?;EVEN?;EVEN?;:STAT:QUES?") == "0;16;0;512"


def test_clear_status_clears_event_registers(driven_bench):
    driven_bench.simulator.inject("overload")
    assert driven_bench.analyzer.query("INIT;*CLS;STAT:QUES:INT?") == "0"


def test_missing_trigger_blocks_replies_until_abort(driven_bench):
    analyzer = driven_bench.analyzer
    for message in ("TRIG:WAV:SOUR EXT2", "INIT", "*OPC?", "FETC:WAV0?"):
        analyzer.write(message)
    assert analyzer.query("*OPC;*ESR?;STAT:OPER:COND?;:ABOR;*OPC?") == "0;32;1"


def test_pending_capture_completes_when_trigger_appears(driven_bench):
    driven_bench.analyzer.execute("TRIG:WAV:SOUR EXT1", "INIT")
    assert driven_bench.simulator.captures == 0
    driven_bench.generator.execute("BB:ARB:TRIG:OUTP1:MODE REST")
    assert len(driven_bench.capture_samples("FETC:WAV0?")) == SAMPLE_COUNT


def test_fast_capture_is_read_in_blocks(driven_bench):
    driven_bench.analyzer.execute("FCAP:LENG 100;BLOC 60", "INIT:FCAP")
    blocks = [driven_bench.capture_samples("FETC:FCAP?") for _ in range(2)]
    assert [len(block) for block in blocks] == [60, 40]
    assert driven_bench.analyzer.read_error_code() == -200
    assert np.array_equal(driven_bench.capture_samples("FCAP:POIN 40;:FETC:FCAP?")[20:], blocks[1])


@pytest.mark.parametrize(
    ("model", "option", "expected"),
    [
        ("n9020b", "B2X", "10000000;12500000"),
        ("n9030b", "B2X", "255000000;300000000"),
        ("n9040b", "B5X", "510000000;600000000"),
    ],
)
def test_widest_options_end_below_usual_rate(start_scpi_bench, model, option, expected):
    analyzer = start_scpi_bench(analyzer_model=model, analyzer_options=(option,)).analyzer
    assert analyzer.query("INST BASIC;:WAV:DIF:BAND MAX;BAND?;:WAV:SRAT?") == expected
