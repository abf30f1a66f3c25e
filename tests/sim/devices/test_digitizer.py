import numpy as np
import pytest

from tests.sim.support import SAMPLE_RATE_HZ, estimate_tone_hz, generate_noise_signal, generate_tone


@pytest.mark.parametrize(
    ("message", "full_scale_dbm", "noise_density_dbm_per_hz"),
    [
        ("POW:ATT 0", -8, -157),
        ("POW:ATT 4;EATT 3", -4, -153),
        ("POW:ATT 4;EATT 3;EATT:STAT ON", -1, -150),
        ("POW:GAIN ON", -18, -157),
        ("WAV:IF:GAIN HIGH", -8, -150),
    ],
)
def test_input_range_sets_noise_floor_and_clipping_level(
    start_linear_bench, message, full_scale_dbm, noise_density_dbm_per_hz
):
    bench = start_linear_bench()
    bench.analyzer.execute(message)
    assert bench.measure_power_dbm() == pytest.approx(noise_density_dbm_per_hz + 10 * np.log10(SAMPLE_RATE_HZ), abs=0.2)
    assert bench.play_waveform(np.ones(16), -7).measure_power_dbm() == pytest.approx(full_scale_dbm, abs=0.01)


@pytest.mark.parametrize(("input_dbm", "expected"), [(1.8, "0"), (2.1, "16")])
def test_overload_is_flagged_above_full_scale(start_linear_bench, input_dbm, expected):
    bench = start_linear_bench().play_waveform(np.ones(16), input_dbm - 11)
    assert bench.analyzer.query("INIT;STAT:QUES:INT:COND?") == expected


@pytest.mark.parametrize(("path", "expected_db"), [("STD", -6.02), ("MPBY", 0)])
def test_preselector_narrows_high_band_unless_bypassed(start_linear_bench, path, expected_db):
    bench = start_linear_bench().play_waveform(generate_tone(1250))  # 25 MHz
    bench.generator.execute("FREQ 4 GHz")
    bench.analyzer.execute("FREQ:CENT 4 GHz", f"POW:MW:PATH {path}")
    assert bench.measure_power_dbm() == pytest.approx(-9 + expected_db, abs=0.02)


@pytest.mark.parametrize(("requested_hz", "expected_hz"), [(40e6, 50e6), (92.16e6, 100e6), (120e6, 100e6)])
def test_actual_rate_is_a_supported_rate(start_linear_bench, requested_hz, expected_hz):
    bench = start_linear_bench(analyzer_rates_hz=(100e6, 50e6)).tune_analyzer(sample_rate_hz=requested_hz)
    assert bench.analyzer.query_number("WAV:SRAT?") == requested_hz
    samples = bench.play_waveform(generate_tone(100)).capture_samples()
    assert estimate_tone_hz(samples, expected_hz) == pytest.approx(2e6, abs=1)


@pytest.mark.parametrize(
    ("faults", "analyzer_source", "generator_source", "expected_status", "expected_hz"),
    [
        ([], "SENS", "INT", "EXT;0", 0),
        ([], "INT", "EXT", "INT;0", 0),
        ([], "INT", "INT", "INT;0", 85),
        (["unlocked_reference"], "SENS", "INT", "INT;0", 85),
        ([{"unlocked_reference": {"size": 2}}], "EXT", "INT", "EXT;2", 1700),
    ],
)
def test_reference_error_offsets_carrier(
    start_linear_bench, faults, analyzer_source, generator_source, expected_status, expected_hz
):
    bench = start_linear_bench(faults=faults).play_waveform(np.ones(16))
    bench.generator.execute(f"ROSC:SOUR {generator_source}")
    bench.analyzer.execute(f"ROSC:SOUR:TYPE {analyzer_source}")
    assert bench.analyzer.query("ROSC:SOUR?;:STAT:QUES:FREQ:COND?") == expected_status
    assert estimate_tone_hz(bench.capture_samples()) == pytest.approx(expected_hz, abs=1)


def test_external_trigger_fixes_delay(start_linear_bench):
    bench = start_linear_bench().play_waveform(extra_tags=b"{MARKER LIST 1:0:1;10:0}")
    bench.analyzer.execute("TRIG:WAV:SOUR EXT1")
    correlation = np.fft.ifft(np.fft.fft(bench.capture_samples()) * np.fft.fft(generate_noise_signal()).conj())
    assert np.abs(correlation).argmax() in (12, 13)  # 137 ns, less up to one sample


def test_video_trigger_needs_signal(start_linear_bench):
    bench = start_linear_bench()
    assert bench.analyzer.query("TRIG:WAV:SOUR VID;:INIT;STAT:OPER:COND?") == "32"
    assert bench.play_waveform().analyzer.query("*OPC?") == "1"


def test_overload_fault_clips_one_capture(start_linear_bench):
    bench = start_linear_bench(faults=["overload"]).play_waveform(np.ones(16))
    assert [bench.measure_power_dbm() for _ in range(4)] == pytest.approx([-9, -9, -15, -9], abs=0.1)


def test_spoiled_capture_fault_adds_noise_to_one_capture(start_linear_bench):
    bench = start_linear_bench(faults=["spoiled_capture"]).play_waveform(np.ones(16))
    snr_db = [-9 - 10 * np.log10(bench.capture_samples().var()) for _ in range(4)]
    assert snr_db == pytest.approx([55, 55, 10, 55], abs=0.2)


def test_stale_capture_fault_repeats_one_capture(start_linear_bench):
    bench = start_linear_bench(faults=["stale_capture"])
    captures = [bench.capture_samples() for _ in range(4)]
    assert [np.array_equal(captures[1], capture) for capture in captures] == [False, True, True, False]


def test_mirrored_spectrum_fault_negates_frequency(start_linear_bench):
    bench = start_linear_bench(faults=["mirrored_spectrum"]).play_waveform(generate_tone(100))
    assert estimate_tone_hz(bench.capture_samples()) == pytest.approx(-2e6, abs=1)


def test_retuned_capture_does_not_change_random_stream_at_carrier(start_linear_bench):
    bench, retuned_bench = start_linear_bench().play_waveform(), start_linear_bench().play_waveform()
    retuned_bench.analyzer.execute("FREQ:CENT 860e6", "INIT", "FREQ:CENT 850e6")
    assert np.array_equal(bench.capture_samples(), retuned_bench.capture_samples())
