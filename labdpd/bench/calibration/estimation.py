"""Estimation of the analyzer's IF response from captures of one periodic drive at several center frequencies.

With the center frequency offset by d_k, capture k holds at the RF offset f

    ln Y_k(f) = ln S(f) + ln H(f - d_k) + a_k + j (b_k + c_k f)

S is everything that is fixed in RF: the drive, the generator, the amplifier and the cables. H is the IF response, and
a, b and c are the capture's gain, phase and delay. S, a, b and c are unknown, which hides two parts of ln H. A gain
slope equals a gain a_k that is proportional to d_k, and is recovered because the true gain only drifts. A quadratic
phase equals a delay c_k that is proportional to d_k, and is taken to be as small as the rest of the ripple permits.
"""

import math
from collections.abc import Sequence

import numpy as np

from labdpd.bench.calibration.response import AnalyzerResponse, remove_linear_trend
from labdpd.bench.calibration.ripple_regression import RippleFit, build_fourier_basis, fit_ripple
from labdpd.bench.calibration.sub_bands import SubBandGains, measure_sub_band_gains
from labdpd.core.blas import limit_blas_threads
from labdpd.core.decibels import convert_db_to_power, convert_power_to_db
from labdpd.dsp.arrays import RealArray, Samples
from labdpd.signals.channel_plan import Band

PERIOD_TO_BAND_RATIO = (
    2.0  # a series with a longer period than the band also converges for a curve that is not periodic
)
MAX_HARMONIC_COUNT = 160  # bounds the time; the shortest period is then 1/80 of the calibrated band
OBSERVATIONS_PER_HARMONIC = 4
SLOPE_THRESHOLD_SIGMAS = 2.5
QUADRATIC_TO_RIPPLE_RATIO = 0.1  # of their variances; typical of a sinusoid with two periods in the band
NEGLIGIBLE_RIPPLE_DB = -66.0  # RMS; 0.004 dB or 0.03 degrees


@limit_blas_threads
def estimate_response(
    drive: Samples, captures: Sequence[Samples], offsets_hz: Sequence[float], sample_rate_hz: float, bandwidth_hz: float
) -> AnalyzerResponse | None:
    """Estimate the response that moves with the analyzer's center frequency.

    Args:
        drive: One period of the drive, shape (N,).
        captures: At least one period each, in the order of acquisition, at any delay and phase, and at one scale.
            If all of them are mirrored, so is the result.
        offsets_hz: The center frequency of each capture, relative to the drive's 0 Hz.
        sample_rate_hz: The sample rate of the drive and of the captures.
        bandwidth_hz: The usable bandwidth of a capture.

    Returns:
        The response, with a gain of 1 at the center frequency. It is flat if the ripple is insignificant. The result
        is None if the drive has fewer than 64 spectral lines, or fewer than 5 captures match it.
    """
    for reference, offsets in ((drive, np.array(offsets_hz)), (drive.conj(), -np.array(offsets_hz))):
        if gains := measure_sub_band_gains(reference, captures, offsets, sample_rate_hz, bandwidth_hz):
            return _fit_response(gains, offsets, sample_rate_hz)
    return None


def _fit_response(gains: SubBandGains, offsets_hz: RealArray, sample_rate_hz: float) -> AnalyzerResponse:
    band = Band(float(gains.if_offsets_hz.min()), float(gains.if_offsets_hz.max()))
    period_hz = PERIOD_TO_BAND_RATIO * band.width_hz
    cycles, weights = gains.if_offsets_hz / period_hz, gains.variances[:, None] ** -0.5
    capture_indices = np.unique(gains.capture_indices)
    by_capture = weights * (gains.capture_indices[:, None] == capture_indices)
    constants = np.hstack(
        [by_capture, weights * (gains.sub_band_indices[:, None] == np.unique(gains.sub_band_indices))]
    )
    basis = weights * build_fourier_basis(cycles, min(MAX_HARMONIC_COUNT, len(cycles) // OBSERVATIONS_PER_HARMONIC))
    log_gains = weights[:, 0] * gains.log_gains
    gain_fit = fit_ripple(basis, constants, log_gains.real)
    phase_fit = fit_ripple(basis, np.hstack([constants, by_capture * cycles[:, None]]), log_gains.imag)
    phase_fit = _constrain_quadratic_phase(phase_fit, cycles)
    residual = log_gains.real - weights[:, 0] * _evaluate_fit(gain_fit, cycles)
    levels = np.linalg.lstsq(constants, residual)[0][: len(capture_indices)]
    slope, slope_error = _estimate_slope(levels, offsets_hz[capture_indices] / period_hz, capture_indices.astype(float))

    def compute_log_response(if_offsets_hz: RealArray) -> Samples:
        positions = if_offsets_hz / period_hz
        log_gain = _evaluate_fit(gain_fit, positions) - _evaluate_fit(gain_fit, np.zeros(1)) + slope * positions
        return np.asarray(log_gain + 1j * _evaluate_fit(phase_fit, positions))

    # The error matters where the drive lies without retuning.
    drive_cycles = np.unique((cycles + offsets_hz[gains.capture_indices] / period_hz).round(9))
    gain_errors, phase_errors = (_compute_error_factor(fit, drive_cycles) for fit in (gain_fit, phase_fit))
    # The slope of the series is not observed, but `slope` completes it.
    error_power = sum(np.sum(remove_linear_trend(drive_cycles, errors) ** 2) for errors in (gain_errors, phase_errors))
    error_power = error_power / len(drive_cycles) + slope_error**2 * np.var(drive_cycles)
    log_response = compute_log_response(gains.if_offsets_hz)
    ripple_power = np.var(log_response.real) + np.var(remove_linear_trend(cycles, log_response.imag))
    if ripple_power < convert_db_to_power(NEGLIGIBLE_RIPPLE_DB):
        error_db = convert_power_to_db(error_power + ripple_power)
        return AnalyzerResponse.from_function(_compute_flat_response, band, sample_rate_hz, error_db)
    return AnalyzerResponse.from_function(compute_log_response, band, sample_rate_hz, convert_power_to_db(error_power))


def _compute_flat_response(offsets_hz: RealArray) -> Samples:
    return np.zeros(len(offsets_hz), np.complex128)


def _constrain_quadratic_phase(fit: RippleFit, cycles: RealArray) -> RippleFit:
    """Add the prior that the quadratic part of the phase, which no capture shows, is small beside the other parts.

    A series with few harmonics needs large coefficients for a polynomial, and could otherwise hide any quadratic.
    """
    positions = np.linspace(-1, 1, OBSERVATIONS_PER_HARMONIC * MAX_HARMONIC_COUNT)
    basis = remove_linear_trend(positions, fit.build_basis(np.interp(positions, (-1, 1), (cycles.min(), cycles.max()))))
    quadratic = remove_linear_trend(positions, positions**2)
    quadratic /= quadratic.std()
    functional = quadratic @ basis / len(positions)
    ripple = (basis - np.outer(quadratic, functional)) @ fit.coefficients
    return fit.constrain_coefficients(functional, QUADRATIC_TO_RIPPLE_RATIO * float(np.var(ripple)))


def _evaluate_fit(fit: RippleFit, cycles: RealArray) -> RealArray:
    """Return the fitted curve, or zero if it is insignificant."""
    return fit.build_basis(cycles) @ fit.coefficients if fit.is_significant else np.zeros(len(cycles))


def _compute_error_factor(fit: RippleFit, cycles: RealArray) -> RealArray:
    """Return columns whose squares sum to the mean square error of `_evaluate_fit` at each of `cycles`."""
    omitted = np.zeros_like(fit.coefficients) if fit.is_significant else fit.coefficients
    return fit.build_basis(cycles) @ np.column_stack([fit.error_factor, omitted])


def _estimate_slope(levels: RealArray, offsets: RealArray, times: RealArray) -> tuple[float, float]:
    """Return the slope s in levels = constant + drift * times - s * offsets, and its standard error.

    The slope shrinks to zero as it nears the scatter of the levels.
    """
    levels, offsets = remove_linear_trend(times, np.column_stack([levels, offsets])).T
    slope = -float(offsets @ levels / (offsets @ offsets))
    residual = levels + slope * offsets
    variance = float(residual @ residual / (len(levels) - 3) / (offsets @ offsets))
    threshold = SLOPE_THRESHOLD_SIGMAS**2 * variance
    shrunk_slope = slope - threshold / slope if slope**2 > threshold else 0.0
    return shrunk_slope, math.sqrt(variance + (slope - shrunk_slope) ** 2)
