"""The estimator of the analyzer's IF response, on synthetic captures with a known answer."""

import numpy as np
import pytest

from labdpd.bench.calibration.estimation import estimate_response
from labdpd.bench.calibration.probe import generate_probe, list_offsets_hz
from labdpd.signals.channel_plan import Band
from tests.support.retuned_captures import (
    BANDWIDTH_HZ,
    SAMPLE_RATE_HZ,
    compute_flat_response,
    compute_residual_db,
    create_echoes,
    create_sinusoid,
    simulate_captures,
)

WIDTH_HZ = 18.36e6
BAND = Band.from_center(0.0, WIDTH_HZ)
PROBE = generate_probe(BAND, SAMPLE_RATE_HZ)
OFFSETS_HZ = list_offsets_hz(BAND, 3 * WIDTH_HZ, BANDWIDTH_HZ)
RIPPLE = create_sinusoid(30e6)
SHAPES = {
    "even sinusoid": create_sinusoid(30e6, np.pi / 2),
    "period equal to an offset": create_sinusoid(OFFSETS_HZ[1], 1.0),
    "echoes": create_echoes(3),
    "gain slope": lambda offsets_hz: 0.05 * offsets_hz / 37e6 + 0j,
    "droop and cubic phase": lambda offsets_hz: -0.06 * (offsets_hz / 37e6) ** 2 + 0.2j * (offsets_hz / 37e6) ** 3,
}


def estimate(captures, drive=PROBE):
    return estimate_response(drive, captures, OFFSETS_HZ, SAMPLE_RATE_HZ, BANDWIDTH_HZ)


@pytest.mark.parametrize("name", SHAPES)
def test_estimate_response_recovers_shape_without_rf_ripple(name):
    response = estimate(simulate_captures(PROBE, OFFSETS_HZ, SHAPES[name]))

    assert compute_residual_db(response, SHAPES[name], WIDTH_HZ) < -62
    gain_error = (response.log_response - SHAPES[name](response.offsets_hz)).real
    assert np.ptp(gain_error[np.abs(response.offsets_hz) < 36e6]) < 0.004  # 0.035 dB, over four channels
    assert response.log_response[response.offsets_hz == 0].real == pytest.approx(0)


@pytest.mark.parametrize("snr_db", [15, 45])
def test_estimate_response_is_flat_for_flat_analyzer(snr_db):
    gains_db = 0.05 * np.arange(len(OFFSETS_HZ))
    response = estimate(simulate_captures(PROBE, OFFSETS_HZ, compute_flat_response, snr_db=snr_db, gains_db=gains_db))

    assert response.is_flat
    assert response.error_db < -snr_db - 20


def test_estimate_response_separates_gain_drift_from_slope():
    gains_db = -0.1 * np.arange(len(OFFSETS_HZ))
    response = estimate(simulate_captures(PROBE, OFFSETS_HZ, RIPPLE, gains_db=gains_db))

    assert compute_residual_db(response, RIPPLE, WIDTH_HZ) < -65


def test_estimate_response_cannot_observe_quadratic_phase():
    assert estimate(simulate_captures(PROBE, OFFSETS_HZ, lambda offsets_hz: 0.1j * (offsets_hz / 37e6) ** 2)).is_flat


def test_estimate_response_ignores_spur_and_unrelated_capture(generate_noise):
    captures = simulate_captures(PROBE, OFFSETS_HZ, RIPPLE)
    captures = [capture + 0.01 * np.exp(0.2j * np.arange(len(capture))) for capture in captures]
    captures[4] = generate_noise(len(captures[4]))

    assert compute_residual_db(estimate(captures), RIPPLE, WIDTH_HZ) < -60


def test_estimate_response_is_mirrored_for_mirrored_captures():
    response = estimate([capture.conj() for capture in simulate_captures(PROBE, OFFSETS_HZ, RIPPLE)])

    assert compute_residual_db(response, lambda offsets_hz: RIPPLE(-offsets_hz).conj(), WIDTH_HZ) < -65


def test_estimate_response_accepts_burst_of_two_carriers():
    gap = np.abs(np.fft.fftfreq(len(PROBE), 1 / SAMPLE_RATE_HZ)) < 3e6
    drive = np.fft.ifft(np.fft.fft(PROBE * (np.arange(len(PROBE)) < len(PROBE) // 2)) * ~gap)

    response = estimate(simulate_captures(drive, OFFSETS_HZ, RIPPLE), drive)

    assert compute_residual_db(response, RIPPLE, WIDTH_HZ) < -58


@pytest.mark.parametrize("tone_bins", [[100], [-300, 300]])
def test_estimate_response_returns_none_for_tones(tone_bins):
    drive = np.exp(2j * np.pi * np.outer(np.arange(len(PROBE)) / len(PROBE), tone_bins)).sum(axis=1)

    assert estimate(simulate_captures(drive, OFFSETS_HZ, RIPPLE), drive) is None
