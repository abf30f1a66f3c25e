import numpy as np
import pytest

from labdpd_sim.direct import DirectBench
from tests.sim.support import SAMPLE_COUNT, SAMPLE_RATE_HZ, compute_power_db, generate_noise_signal


def compute_magnitudes(samples):
    """Return the magnitudes of the Fourier coefficients within +-30 MHz, which no delay or phase changes."""
    return np.abs(np.fft.fft(samples)[np.arange(-1500, 1501)]) / len(samples)


def compute_magnitude_error_db(capture, truth):
    expected = compute_magnitudes(truth.output_samples)
    return compute_power_db(compute_magnitudes(capture) - expected) - compute_power_db(expected)


def test_direct_truth_is_oversampled_drive_and_noise_free_capture():
    bench = DirectBench("classj", SAMPLE_RATE_HZ)
    drive = 0.1 * generate_noise_signal()
    capture = bench(drive)
    truth = bench.compute_capture_truth()
    assert truth.sample_rate_hz == pytest.approx(3 * SAMPLE_RATE_HZ)
    assert truth.input_samples.shape == truth.output_samples.shape == (3 * SAMPLE_COUNT,)
    assert truth.input_samples[::3] == pytest.approx(drive, abs=1e-6)
    assert compute_magnitude_error_db(capture, truth) < -55


def test_direct_truth_retains_only_latest_captures():
    bench = DirectBench("classj", SAMPLE_RATE_HZ, truth_capacity=2)
    drive = np.zeros(64, np.complex64)
    for amplitude in (0.01, 0.02, 0.03):
        drive[:] = amplitude  # the log must not alias the caller's array
        bench(drive)
    amplitudes = [bench.compute_capture_truth(index).input_samples[0] for index in (1, 2, -2, -1)]
    assert amplitudes == pytest.approx([0.02, 0.03, 0.02, 0.03])
    for index in (0, 3, -3):
        with pytest.raises(IndexError):
            bench.compute_capture_truth(index)


def test_simulated_truth_is_at_amplifier_ports_and_outlasts_drive(start_scpi_bench):
    bench = start_scpi_bench(input_loss_db=3, output_response=lambda f: np.full(f.shape, 0.1), truth_capacity=2)
    simulator = bench.apply_bias().tune_analyzer().play_waveform(level_dbm=-17).simulator
    present = simulator.compute_truth()
    capture = bench.capture_samples()
    bench.generator.execute("OUTP OFF")
    bench.capture_samples()
    truth = simulator.compute_capture_truth(0)
    assert np.array_equal(truth.output_samples, present.output_samples)
    assert compute_power_db(truth.input_samples) == pytest.approx(-20, abs=0.01)
    assert compute_magnitude_error_db(1000 * capture, truth) < -35
    assert simulator.compute_capture_truth(1) is None
    assert simulator.compute_truth() is None
