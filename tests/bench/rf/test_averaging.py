import itertools

import numpy as np
import pytest

from labdpd.bench.codes import BenchCode
from labdpd.bench.rf.acquisition import CalibratedCapture
from labdpd.bench.rf.averaging import average_captures
from labdpd.core.errors import BenchFault
from labdpd.metrics.codes import MetricsCode
from labdpd.metrics.nmse import compute_nmse_db
from tests.dsp.reference_signals import generate_phase_noise
from tests.support.fake_instruments import generate_waveform, measure_power_dbm

DRIVE = generate_waveform(length=6000)


def compute_average(capture_count, corrupted_indices=(), corrupt=None, *, phase_noise_deg=0.0, gain_drift_db=0.0):
    """Return the average of captures with noise of -40 dBc, and the codes of its diagnostics."""
    rng, indices, codes = np.random.default_rng(7), itertools.count(), []

    def acquire_capture():
        index = next(indices)
        noise = generate_waveform(-40, seed=100 + index, length=6000, bandwidth=1.0)
        response = np.roll(DRIVE, rng.integers(6000)) * np.exp(6j * rng.random())
        samples = corrupt(response, noise) if index in corrupted_indices else response + noise
        samples = np.resize(samples, 7000) * generate_phase_noise(7000, phase_noise_deg, seed=index)
        samples *= 10 ** (gain_drift_db * index / 20)
        return CalibratedCapture(samples=samples, power_dbm=3.0, noise_dbm=-37.0, attenuation_db=10.0)

    return average_captures(DRIVE, acquire_capture, capture_count, lambda item: codes.append(item.code)), codes


def increase_noise(response, noise):
    return response + 10 * noise


def remove_signal(response, noise):
    return noise


@pytest.mark.parametrize("capture_count", [2, 16])
def test_average_lowers_noise_by_capture_count_at_measured_power(capture_count):
    average, codes = compute_average(capture_count)
    expected_noise_dbc = -40 - 10 * np.log10(capture_count)
    assert compute_nmse_db(DRIVE, average.samples) == pytest.approx(expected_noise_dbc, abs=0.3)
    assert average.noise_dbc == pytest.approx(expected_noise_dbc)
    assert measure_power_dbm(average.samples) == pytest.approx(3.0)
    assert codes == []


@pytest.mark.parametrize("corrupt", [increase_noise, remove_signal])
def test_average_replaces_outlier(corrupt):
    average, codes = compute_average(16, {5}, corrupt)
    assert compute_nmse_db(DRIVE, average.samples) == pytest.approx(-52, abs=0.3)
    assert BenchCode.OUTLIER_CAPTURE_REPEATED in codes


def test_average_fails_when_over_a_quarter_are_outliers():
    with pytest.raises(BenchFault) as raised:
        compute_average(16, range(0, 30, 3), increase_noise)
    assert raised.value.code == BenchCode.CAPTURES_INCONSISTENT


def test_average_corrects_and_reports_mirrored_captures():
    average, codes = compute_average(2, {0, 1}, lambda response, noise: np.conj(response + noise))
    assert compute_nmse_db(DRIVE, average.samples) == pytest.approx(-43, abs=0.3)
    assert set(codes) == {MetricsCode.MIRRORED_SPECTRUM}


@pytest.mark.parametrize(("phase_noise_deg", "gain_drift_db"), [(0.1, 0), (0.5, 0), (2, 0), (0, 0.05), (1, 0.2)])
def test_average_lowers_noise_under_phase_noise_and_gain_drift(phase_noise_deg, gain_drift_db):
    average, codes = compute_average(8, phase_noise_deg=phase_noise_deg, gain_drift_db=gain_drift_db)
    assert compute_nmse_db(DRIVE, average.samples) == pytest.approx(-49, abs=1)
    assert not any(isinstance(code, BenchCode) for code in codes)


def test_average_replaces_outlier_that_is_weaker_than_phase_noise():
    average, codes = compute_average(8, {5}, lambda response, noise: response + 4 * noise, phase_noise_deg=2)
    assert compute_nmse_db(DRIVE, average.samples) == pytest.approx(-49, abs=1)
    assert BenchCode.OUTLIER_CAPTURE_REPEATED in codes
