import numpy as np
import pytest
from scipy.signal import lfilter

import labdpd
from labdpd.metrics.codes import MetricsCode
from labdpd.metrics.diagnosis.capture import diagnose_capture
from labdpd.metrics.diagnosis.gain_trajectory import GainTrajectory
from labdpd.metrics.diagnosis.impairments import fit_capture_model
from labdpd.metrics.diagnosis.slow_variation import measure_repeat_variation, measure_slow_variation


def list_codes(x, y):
    return [diagnostic.code for diagnostic in diagnose_capture(x, y, periodic=True).diagnostics]


def generate_phase(sample_count, rms_deg, time_constant=500):
    innovations = np.random.default_rng(5).standard_normal(sample_count)
    phase = lfilter([1], [1, -np.exp(-1 / time_constant)], innovations)
    return np.radians(rms_deg) * phase / phase.std()


@pytest.mark.parametrize("rms_deg", [0.2, 1, 5])
def test_measure_slow_variation_measures_rms_phase(rms_deg, x, y):
    alignment = labdpd.align(x, y * np.exp(1j * generate_phase(len(y), rms_deg)), periodic=True)
    trajectory = GainTrajectory(fit_capture_model(x, alignment))
    assert measure_slow_variation(trajectory, trajectory.log_gain).phase_noise_deg == pytest.approx(rms_deg, rel=0.1)


@pytest.mark.parametrize(("rms_deg", "expected"), [(0.12, []), (0.18, [MetricsCode.PHASE_NOISE])])
def test_diagnose_capture_reports_phase_noise_above_threshold(rms_deg, expected, x, y):
    assert list_codes(x, y * np.exp(1j * generate_phase(len(y), rms_deg))) == expected


@pytest.mark.parametrize("rms_deg", [0.7, 5])
@pytest.mark.parametrize("kind", ["continuous", "partly_filled", "two_tone", "short_period", "burst_25", "burst_75"])
def test_diagnose_capture_names_only_phase_noise(kind, rms_deg, generate_stimulus, simulate_capture):
    x = generate_stimulus(kind, seed=1)
    assert list_codes(x, simulate_capture(x, phase_noise={"rms_deg": rms_deg})) == [MetricsCode.PHASE_NOISE]


@pytest.mark.parametrize(
    ("drift_db", "expected"),
    [(0.15, []), (-0.25, [MetricsCode.CAPTURE_GAIN_DRIFT]), (2, [MetricsCode.CAPTURE_GAIN_DRIFT])],
)
def test_diagnose_capture_reports_gain_drift_above_threshold(drift_db, expected, x, y):
    assert list_codes(x, y * 10 ** (np.linspace(0, drift_db, len(y)) / 20)) == expected


@pytest.mark.parametrize("gain_change", [-0.06, -0.04 + 0.04j, 0.03j], ids=["gain", "gain_and_phase", "phase"])
@pytest.mark.parametrize("time_constant", [300, 3000])
def test_diagnose_capture_ignores_thermal_response_to_bursts(
    time_constant, gain_change, generate_stimulus, generate_noise
):
    x = generate_stimulus("continuous") * (np.arange(23_040) % 11_520 < 5000)
    pole = np.exp(-1 / time_constant)
    temperature = lfilter([1 - pole], [1, -pole], abs(np.tile(x, 2)) ** 2)[len(x) :]
    assert list_codes(x, x * (1 + gain_change * temperature) + 1e-3 * generate_noise(len(x))) == []


@pytest.mark.parametrize(("signs", "expected_deg"), [((1, -1), 0.5), ((1, 1), 0), ((1,), 0)])
def test_repeat_variation_measures_only_phase_that_differs_between_captures(signs, expected_deg, x):
    # Opposite sinusoids of amplitude A differ by a variance of 2 A^2, of which each capture has half.
    phase_rad = np.radians(0.5) * np.sin(6 * np.pi * np.arange(len(x)) / len(x))
    outputs = [x * np.exp(1j * sign * phase_rad) for sign in signs]
    assert measure_repeat_variation(outputs).phase_noise_deg == pytest.approx(expected_deg, abs=0.05)
