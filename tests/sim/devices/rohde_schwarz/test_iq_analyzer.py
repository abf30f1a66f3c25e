import numpy as np
import pytest

from tests.sim.support import SAMPLE_COUNT, SAMPLE_RATE_HZ, compute_power_db, estimate_tone_hz, generate_tone

INPUT_DBM = -9


@pytest.fixture
def start_fsw(start_scpi_bench):
    """Return a function that starts a bench with a tone 2 MHz above the center of a new I/Q channel."""

    def start(**fields):
        bench = start_scpi_bench(amplifier={"function": lambda samples: samples}, analyzer_model="fsw", **fields)
        bench.apply_bias().play_waveform(generate_tone(100)).analyzer.execute(
            "INST:CRE:NEW IQ,'a'",
            "FREQ:CENT 850e6",
            f"TRAC:IQ:SRAT {SAMPLE_RATE_HZ};RLEN {SAMPLE_COUNT}",
            "INIT:CONT OFF;:FORM REAL,32",
        )
        return bench

    return start


def read_values(bench, query="TRAC:IQ:DATA?"):
    return np.frombuffer(bench.analyzer.query_block(query), "<f4")


def capture_samples(bench):
    """Return samples in sqrt(mW)."""
    return read_values(bench, "TRAC:IQ:DATA:FORM IQP;:TRAC:IQ:DATA?").astype(float).view(complex) * 20**0.5


@pytest.mark.parametrize(
    ("message", "expected_dbm", "expected_hz"),
    [
        ("*CLS", INPUT_DBM, 2e6),
        ("SWAP ON", INPUT_DBM, -2e6),
        ("FREQ:OFFS 1e6", INPUT_DBM, 3e6),
        ("DISP:TRAC:Y:RLEV:OFFS 5", INPUT_DBM + 5, 2e6),
        ("INP:IMP 75", INPUT_DBM + 1.76, 2e6),
        ("CORR:FRES:USER:STAT ON", INPUT_DBM - 3, 2e6),
    ],
)
def test_data_is_in_rms_volts_with_active_corrections(start_fsw, message, expected_dbm, expected_hz):
    bench = start_fsw()
    bench.analyzer.execute(message)
    samples = capture_samples(bench)
    assert compute_power_db(samples) == pytest.approx(expected_dbm, abs=0.01)
    assert estimate_tone_hz(samples) == pytest.approx(expected_hz, abs=100)


def test_sample_order_defaults_to_all_i_then_all_q(start_fsw):
    bench, block_length = start_fsw(), 512 * 1024
    default = read_values(bench, f"TRAC:IQ:RLEN {block_length + 3};DATA?")
    i, q = read_values(bench, "TRAC:IQ:DATA:FORM IQP;MEM?").reshape(-1, 2).T
    blocks = read_values(bench, "TRAC:IQ:DATA:FORM COMP;MEM?")
    assert np.array_equal(default, np.concatenate([i, q]))
    assert np.array_equal(blocks, np.concatenate([i[:-3], q[:-3], i[-3:], q[-3:]]))
    assert read_values(bench, "TRAC:IQ:DATA:MEM? 5,2").tolist() == [*i[5:7], *q[5:7]]


def test_long_block_has_parenthesized_length(start_fsw):
    analyzer = start_fsw(analyzer_behavior={"long_header_min_bytes": 80}).analyzer
    analyzer.write("TRAC:IQ:RLEN 10;DATA?")
    assert analyzer.stream.read(86).startswith(b"#(80)")


def test_memory_keeps_earlier_capture(start_fsw):
    bench = start_fsw()
    assert bench.analyzer.try_command("TRAC:IQ:DATA:MEM?") == -230
    values = read_values(bench)
    assert np.array_equal(read_values(bench, "FREQ:CENT 1e9;:TRAC:IQ:DATA:MEM?"), values)


def test_duplicate_channel_name_gets_number(start_fsw):
    analyzer = start_fsw().analyzer
    assert analyzer.query("INST:CRE IQ,'a';:INST:LIST?") == "'SAN','Spectrum','IQ','a','IQ','a 2'"
    assert analyzer.query("INST:CRE:REPL 'a',IQ,'b';:INST:DEL 'a 2';LIST?") == "'SAN','Spectrum','IQ','b'"


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("INST 'Spectrum';:TRAC:IQ:SRAT 1e6", -221),
        ("INST:DEL 'b'", -224),
        ("SYST:SEQ ON;:INIT", -221),
        ("INP:GAIN:STAT ON", -241),
        ("TRAC:IQ:RLEN 5e8", -222),
    ],
)
def test_analyzer_rejects_invalid_command(start_fsw, message, expected):
    assert start_fsw(analyzer_options=()).analyzer.try_command(message) == expected


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("DISP:TRAC:Y:RLEV 20", "30;20"),
        ("DISP:TRAC:Y:RLEV 20;:INP:ATT 5", "5;5"),
        ("INP:ATT 30;:DISP:TRAC:Y:RLEV -20", "30;-20"),
    ],
)
def test_attenuation_and_reference_level_move_each_other(start_fsw, message, expected):
    assert start_fsw().analyzer.query(f"{message};:INP:ATT?;:DISP:TRAC:Y:RLEV?") == expected


@pytest.mark.parametrize(
    ("output_loss_db", "message", "expected"),
    [(40, "*CLS", "0"), (40, "DISP:TRAC:Y:RLEV -12", "4"), (30, "INP:ATT 0", "1"), (20, "INP:ATT 0", "8")],
)
def test_power_status_reports_overload(start_fsw, output_loss_db, message, expected):
    analyzer = start_fsw(output_loss_db=output_loss_db).analyzer
    assert analyzer.query(f"{message};:INIT;:STAT:QUES:POW:COND?") == expected


@pytest.mark.parametrize(
    ("options", "message", "expected_hz"),
    [(("B160",), "*CLS", 160e6), (("B512",), "TRAC:IQ:WBAN OFF", 80e6), (("B512",), "TRAC:IQ:WBAN:MBW 160e6", 160e6)],
)
def test_higher_rate_adds_no_bandwidth(start_fsw, options, message, expected_hz):
    bench = start_fsw(analyzer_options=options)
    bench.analyzer.execute(message, "TRAC:IQ:SRAT 491.52e6", f"FREQ:CENT {852e6 - 0.63 * expected_hz}")
    assert bench.analyzer.query_number("TRAC:IQ:BWID?") == expected_hz
    assert compute_power_db(capture_samples(bench)) < INPUT_DBM - 45


@pytest.mark.parametrize(("state", "expected_db"), [("ON", -6.02), ("OFF", 0)])
def test_yig_filter_narrows_band(start_fsw, state, expected_db):
    bench = start_fsw(analyzer_behavior={"yig_min_frequency_hz": 0})
    bench.analyzer.execute("FREQ:CENT 827e6", f"INP:FILT:YIG {state}")
    assert compute_power_db(capture_samples(bench)) == pytest.approx(INPUT_DBM + expected_db, abs=0.02)


@pytest.mark.parametrize("offset_hz", [-30.0137e6, -7.5e6, 0, 7.5e6, 22.5e6])
def test_ripple_is_fixed_to_intermediate_frequency(start_fsw, offset_hz):
    bench = start_fsw(impairments={"analyzer_ripple": {"gain_db": 2, "period_hz": 30e6}})
    bench.analyzer.execute("ROSC:SOUR EXT", f"FREQ:CENT {852e6 - offset_hz}")
    samples = capture_samples(bench)
    assert compute_power_db(samples) == pytest.approx(INPUT_DBM + np.sin(2 * np.pi * offset_hz / 30e6), abs=0.01)
    assert estimate_tone_hz(samples) == pytest.approx(offset_hz, abs=1)


def test_missing_trigger_leaves_operation_pending(start_fsw):
    analyzer = start_fsw().analyzer
    assert analyzer.query("TRIG:SOUR EXT2;:INIT;*OPC;*ESR?;:ABOR;*OPC?") == "0;1"
