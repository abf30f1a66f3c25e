from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import labdpd
from labdpd import InputError, Term, Waveform, apply_model
from labdpd.core.codes import CoreCode
from labdpd.dsp.resampling import shift_frequency
from labdpd.offline.codes import OfflineCode
from labdpd.signals.channel_plan import ChannelPlan
from tests.support.example_model import SAMPLE_RATE_HZ
from tests.support.memory import measure_peak_memory_mb


@pytest.fixture(autouse=True)
def _use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def list_codes(result):
    return [diagnostic.code for diagnostic in result.diagnostics]


def get_error_code(*arguments, **options):
    with pytest.raises(InputError) as error:
        apply_model(*arguments, **options)
    return error.value.code


@pytest.mark.parametrize("periodic", [False, True])
@pytest.mark.parametrize("sample_count", [100, 150_000])
def test_apply_model_matches_in_memory_output(sample_count, periodic, model, generate_noise):
    x = 0.2 * generate_noise(sample_count, 0.2)
    np.save("x.npy", x)
    apply_model(model, "x.npy", "y.npy", periodic=periodic)
    np.testing.assert_allclose(np.load("y.npy"), model(x, periodic=periodic), atol=1e-12)


def test_apply_model_memory_is_independent_of_file_length(model, generate_noise):
    def measure_memory_mb(block_count):
        np.tile(0.2 * generate_noise(2**16, 0.2), block_count).astype(np.complex64).tofile("x.cf32")
        return measure_peak_memory_mb(lambda: apply_model(model, "x.cf32", "y.wv"))

    assert measure_memory_mb(60) < 1.1 * measure_memory_mb(20)


def test_apply_model_reports_level_changes(model, generate_noise):
    np.save("x.npy", 0.1 * generate_noise(1000))
    result = apply_model(replace(model, terms=(Term(),), coefficients=np.array([0.1j])), "x.npy", "y.npy")
    assert (result.rms_change_db, result.peak_change_db) == pytest.approx((-20, -20))
    assert (result.sample_count, result.sample_rate_hz, result.full_scale) == (1000, SAMPLE_RATE_HZ, None)
    assert list_codes(result) == [OfflineCode.MODEL_RATE_ASSUMED]


def test_apply_model_processes_other_unit_at_training_rms(model, generate_noise):
    x = 0.2 * generate_noise(20_000, 0.2)
    input_full_scale = labdpd.write("x.wv", Waveform(x, SAMPLE_RATE_HZ))
    result = apply_model(model, "x.wv", "y.wv")
    output = labdpd.read("y.wv").samples * result.full_scale * input_full_scale
    np.testing.assert_allclose(output, model(x, periodic=True), atol=1e-4)
    assert list_codes(result) == [OfflineCode.INPUT_RESCALED]


@pytest.mark.parametrize(("burst_length", "padding"), [(4000, (0, 16_000)), (9000, (130_000, 140_000))])
def test_apply_model_scales_burst_by_on_period_rms(burst_length, padding, model, generate_noise):
    x = np.pad(0.2 * generate_noise(burst_length, 0.18), padding)
    x += 1e-3 * generate_noise(len(x))
    np.save("x.npy", 50 * x)
    result = apply_model(model, "x.npy", "y.npy", scale="rms")
    np.testing.assert_allclose(np.load("y.npy") / 50, model(x), atol=1e-3)
    assert result.duty_cycle == pytest.approx(burst_length / len(x), rel=0.01)


@pytest.mark.parametrize("periodic", [False, True])
@pytest.mark.parametrize(("trained_hz", "offset_hz"), [(0, -9e6), (0, 25e6), (12e6, 0), (12e6, 12e6)])
def test_apply_model_shifts_waveform_to_trained_carrier(trained_hz, offset_hz, periodic, model, generate_noise):
    model = replace(model, channel_plan=ChannelPlan(20e6, 18e6, carrier_offsets_hz=(trained_hz,)))
    x = shift_frequency(0.2 * generate_noise(100_000, 0.18), trained_hz / SAMPLE_RATE_HZ)
    cycles_per_sample = (offset_hz - trained_hz) / SAMPLE_RATE_HZ
    np.save("x.npy", shift_frequency(x, cycles_per_sample))
    result = apply_model(model, "x.npy", "y.npy", periodic=periodic)
    expected = shift_frequency(model(x, periodic=periodic), cycles_per_sample)
    np.testing.assert_allclose(np.load("y.npy"), expected, atol=1e-8)
    assert result.carrier_shift_hz == trained_hz - offset_hz
    assert (OfflineCode.CARRIER_SHIFTED in list_codes(result)) == (trained_hz != offset_hz)


def test_apply_model_keeps_partial_allocation_within_trained_channel(model, generate_noise):
    np.save("x.npy", shift_frequency(0.2 * generate_noise(8000, 0.04), 0.06))
    assert apply_model(model, "x.npy", "y.npy").carrier_shift_hz == 0


def test_apply_model_keeps_carrier_for_released_model_of_offset_signal(model, generate_noise):
    np.save("x.npy", shift_frequency(0.2 * generate_noise(8000, 0.18), -0.09))
    model = replace(model, origin={"unit": "", "acpr_dbc": -1.4})
    assert apply_model(model, "x.npy", "y.npy").carrier_shift_hz == 0


def test_apply_model_keeps_level_of_other_unit_near_training_rms(model, generate_noise):
    labdpd.write("x.wv", Waveform(0.205 * generate_noise(1000, 0.2), SAMPLE_RATE_HZ), full_scale=1)
    assert apply_model(model, "x.wv", "y.wv").diagnostics == ()


@pytest.mark.parametrize(
    ("period_length", "sample_count", "output_name", "expected"),
    [(8000, 8000, "y.wv", True), (8000, 8000, "y.npy", False), (8000, 6000, "y.wv", False), (500, 500, "y.wv", False)],
)
def test_apply_model_detects_periodic_waveform(
    period_length, sample_count, output_name, expected, model, generate_noise
):
    np.save("x.npy", 0.2 * generate_noise(period_length, 0.2)[:sample_count])
    assert apply_model(model, "x.npy", output_name).periodic is expected


def test_apply_model_warns_of_peaks_beyond_training_range(model, generate_noise):
    np.save("x.npy", generate_noise(1000, 0.2))
    result = apply_model(model, "x.npy", "y.npy", sample_rate_hz=SAMPLE_RATE_HZ)
    assert list_codes(result) == [OfflineCode.INPUT_ABOVE_TRAINING_PEAK, OfflineCode.OUTPUT_PEAK_LIMITED]


def test_apply_model_rejects_other_sample_rate(model, generate_noise):
    labdpd.write("x.wv", Waveform(generate_noise(500), 50e6))
    assert get_error_code(model, "x.wv", "y.wv") == OfflineCode.MODEL_RATE_MISMATCH
    assert not Path("y.wv").exists()


def test_apply_model_requires_sample_rate(model, generate_noise):
    np.save("x.npy", generate_noise(500))
    assert get_error_code(replace(model, sample_rate_hz=None), "x.npy", "y.wv") == OfflineCode.MODEL_RATE_UNKNOWN


@pytest.mark.parametrize(
    ("rms", "code"),
    [
        (8000, OfflineCode.INPUT_LEVEL_IMPLAUSIBLE),
        (1e-4, OfflineCode.INPUT_LEVEL_IMPLAUSIBLE),
        (0, OfflineCode.ZERO_WAVEFORM),
    ],
)
def test_apply_model_rejects_implausible_level(rms, code, model, generate_noise):
    np.save("x.npy", rms * generate_noise(500))
    assert get_error_code(model, "x.npy", "y.wv") == code
    assert not Path("y.wv").exists()


def test_apply_model_accepts_any_level_with_explicit_scale(model, generate_noise):
    x = 0.2 * generate_noise(500)
    np.save("x.npy", 1e4 * x)
    apply_model(model, "x.npy", "y.npy", scale="rms")
    np.testing.assert_allclose(np.load("y.npy"), 1e4 * model(x), atol=1e-8)


def test_apply_model_rejects_unknown_scale(model):
    assert get_error_code(model, "x.npy", "y.npy", scale="peak") == CoreCode.INVALID_ARGUMENT


@pytest.mark.parametrize(
    ("input_name", "output_name"),
    [("x.npy", "x.npy"), ("x.sigmf-meta", "x.sigmf-data"), ("x.sigmf-data", "x.sigmf-meta"), ("x.npy", "model.txt")],
)
def test_apply_model_never_overwrites_input(input_name, output_name, model, generate_noise):
    model.save("model.txt")
    labdpd.write(input_name, Waveform(0.2 * generate_noise(500), SAMPLE_RATE_HZ))
    content = Path(output_name).read_bytes()
    assert get_error_code("model.txt", input_name, output_name) == CoreCode.OUTPUT_EXISTS
    assert Path(output_name).read_bytes() == content
