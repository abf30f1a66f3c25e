import numpy as np
import pytest

from tests.sim.support import SAMPLE_RATE_HZ, estimate_tone_hz, generate_tone


@pytest.mark.parametrize("path", ["A", "B"])
def test_options_include_simulator_marker(start_scpi_bench, path):
    assert "LABDPD-SIM" in start_scpi_bench(generator_path=path).generator.query("*OPT?").split(",")


def test_reset_restores_preset_but_keeps_level_limit(bench):
    assert bench.generator.query("FREQ 2e9;POW -40;POW:LIM -5;*RST;LIM?;:POW?;FREQ?;OUTP?") == "-5;-30;1000000000;0"


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("FREQ 7 GHz", -222),
        ("SOUR2:POW -30", -241),
        ("OUTP3 ON", -114),
        ("BB:ARB:STAT ON", -221),
        ("BB:ARB:WAV:TAG? 'CLOCK'", -221),
        ("BB:ARB:WAV:SEL 'missing'", -256),
        ("MMEM:DATA '/var/user/a.wv',#11a", -257),
        ("MMEM:DATA '1a.wv',#11a", -257),
    ],
)
def test_generator_rejects_invalid_command(bench, message, expected):
    assert bench.generator.try_command(message) == expected


def test_only_connected_path_drives_amplifier(start_linear_bench):
    bench = start_linear_bench(generator_path="B")
    bench.generator.execute("SOUR1:FREQ 850e6", "SOUR2:FREQ 850e6", "SOUR2:POW -40", "OUTP1 ON", "OUTP2 ON")
    assert bench.measure_power_dbm() == pytest.approx(-29, abs=0.02)


def test_output_power_follows_level_tag_instead_of_samples(start_linear_bench):
    bench = start_linear_bench().play_waveform(np.ones(16), -35, level_offsets_db=(20 * np.log10(2) - 3, 0))
    assert bench.measure_power_dbm() == pytest.approx(-35 - 3 + 11, abs=0.02)


@pytest.mark.parametrize(
    ("message", "expected_level_dbm", "expected_connector_dbm"),
    [("POW:LIM -41", -35, -41), ("POW:OFFS 4", -31, -35), ("POW:OFFS 4;LEV -35", -35, -39), ("POW:POW -36", -36, -36)],
)
def test_level_readback_can_differ_from_output(start_linear_bench, message, expected_level_dbm, expected_connector_dbm):
    bench = start_linear_bench().play_waveform(level_dbm=-35)
    bench.generator.execute(message)
    assert bench.generator.query_number("POW?") == expected_level_dbm
    assert bench.measure_power_dbm() == pytest.approx(expected_connector_dbm + 11, abs=0.02)


def test_fixed_attenuator_restricts_level_range(bench):
    assert bench.generator.query("OUTP:AMOD FIX;AFIX:RANG:LOW?;UPP?") == "-50;-24"
    assert bench.generator.try_command("POW -23") == -222


def test_waveform_queries_report_tags(bench):
    bench.apply_bias().play_waveform(np.ones(16), -30, level_offsets_db=(9, 2), extra_tags=b"{COMMENT:abc}")
    assert bench.generator.query("POW:PEP?;:BB:CFAC?;POW:RMS?;PEAK?") == "-23;7;-9;-2"
    assert bench.generator.query("BB:ARB:CLOC?;WAV:POIN?;TAG? 'comment';SEL?") == '92160000;16;"abc";"D:\\a.wv"'


@pytest.mark.parametrize(("fraction_of_clock", "expected_db"), [(0.01, 0), (0.33, 0), (0.42, -6.02)])
def test_output_is_flat_over_68_percent_of_clock(start_linear_bench, fraction_of_clock, expected_db):
    bench = start_linear_bench().tune_analyzer(sample_rate_hz=2 * SAMPLE_RATE_HZ)
    bench.play_waveform(generate_tone(100 * fraction_of_clock, 100), -30)
    assert bench.measure_power_dbm() == pytest.approx(-19 + expected_db, abs=0.02)


@pytest.mark.parametrize(
    ("message", "is_playing"),
    [
        ("BB:ARB:SEQ AAUT", False),
        ("BB:ARB:SEQ AAUT;TRIG:EXEC", True),
        ("BB:ARB:SEQ SING;TRIG:EXEC", False),
        ("IQ:SOUR ANAL", False),
    ],
)
def test_waveform_plays_only_when_triggered_and_routed(start_linear_bench, message, is_playing):
    bench = start_linear_bench().play_waveform()
    bench.generator.execute(message)
    assert bench.measure_power_dbm() == pytest.approx(-9 if is_playing else -67.35, abs=0.2)


def test_arb_off_leaves_unmodulated_carrier(start_linear_bench):
    bench = start_linear_bench().play_waveform(generate_tone(100))
    bench.generator.execute("BB:ARB:STAT OFF")
    assert estimate_tone_hz(bench.capture_samples()) == pytest.approx(0, abs=10)


def test_storage_resolves_case_insensitive_windows_paths(bench):
    assert bench.generator.query("MMEM:MSIS 'E:';CDIR 'Waves';CDIR?;MSIS?") == '"E:\\Waves";"E:"'
    bench.upload_file(b"abc", "A.wv")
    assert bench.generator.query_block("MMEM:DATA? 'e:/waves/a.WV'") == b"abc"


def test_storage_deletes_file(bench):
    bench.upload_file(b"abc")
    assert [bench.generator.try_command("MMEM:DEL 'a.wv'") for _ in range(2)] == [0, -256]
