"""Reduction of retuned captures of one drive to a complex gain per capture and sub-band."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy.fft
from numpy.typing import NDArray

from labdpd.core.errors import InputError
from labdpd.dsp.arrays import RealArray, Samples
from labdpd.dsp.resampling import shift_frequency
from labdpd.dsp.sync.alignment import align

MAX_SUB_BAND_COUNT = 96  # resolves a ripple whose period is 1/24 of the drive's width
MIN_SUB_BAND_COUNT = 16
MIN_BINS_PER_SUB_BAND = 4
MIN_CAPTURE_COUNT = 5  # the gain slope has three unknowns, and its significance needs a residual
MIN_RELATIVE_BIN_POWER = 0.01  # of the mean; a weaker bin is not occupied
MIN_CORRELATION = 0.5  # a capture that holds 45 % of the drive has 0.67
MIN_RELATIVE_NOISE = 1e-12  # keeps the weights of noise-free data finite


@dataclass(frozen=True, eq=False, kw_only=True)
class SubBandGains:
    """The observations of a calibration. Each array has one element per capture and sub-band that it holds.

    Attributes:
        capture_indices: The capture.
        sub_band_indices: The sub-band, which is fixed in RF.
        if_offsets_hz: The center of the sub-band, relative to the capture's center frequency.
        log_gains: ln(capture / drive), with the phase relative to the capture's own delay and phase.
        variances: The variance of `log_gains`, up to a common factor.
    """

    capture_indices: NDArray[np.intp]
    sub_band_indices: NDArray[np.intp]
    if_offsets_hz: RealArray
    log_gains: Samples
    variances: RealArray


def measure_sub_band_gains(
    drive: Samples, captures: Sequence[Samples], offsets_hz: RealArray, sample_rate_hz: float, bandwidth_hz: float
) -> SubBandGains | None:
    """Return the gains, or None if the drive has too few spectral lines or too few captures match it.

    The arguments are those of `estimate_response`.
    """
    frequencies_hz = scipy.fft.fftshift(scipy.fft.fftfreq(len(drive), 1 / sample_rate_hz))
    drive_spectrum = scipy.fft.fftshift(scipy.fft.fft(drive))
    bin_power = np.abs(drive_spectrum) ** 2
    occupied_bins = np.flatnonzero(bin_power > MIN_RELATIVE_BIN_POWER * np.average(bin_power, weights=bin_power))
    sub_band_count = min(MAX_SUB_BAND_COUNT, len(occupied_bins) // MIN_BINS_PER_SUB_BAND)
    if sub_band_count < MIN_SUB_BAND_COUNT:
        return None
    bins = occupied_bins[: len(occupied_bins) // sub_band_count * sub_band_count].reshape(sub_band_count, -1)
    spectra = {
        index: spectrum[bins]
        for index, (capture, offset_hz) in enumerate(zip(captures, offsets_hz, strict=True))
        if (spectrum := _compute_aligned_spectrum(drive, capture, offset_hz / sample_rate_hz)) is not None
    }
    if len(spectra) < MIN_CAPTURE_COUNT:
        return None
    indices, measured = np.array(list(spectra)), np.array(list(spectra.values()))
    energy = bin_power[bins].sum(axis=1)
    gains = np.vecdot(drive_spectrum[bins], measured) / energy
    bin_offsets_hz = frequencies_hz[bins] - offsets_hz[indices, None, None]
    # A sub-band that spans a gap between carriers has no single frequency.
    widths_hz = np.ptp(frequencies_hz[bins], axis=1)
    is_valid = (np.abs(bin_offsets_hz).max(axis=2) <= bandwidth_hz / 2) & (widths_hz <= 2 * np.median(widths_hz))
    noise = _estimate_bin_noise(measured / gains[..., None], is_valid)
    rows, sub_band_indices = np.nonzero(is_valid)
    return SubBandGains(
        capture_indices=indices[rows],
        sub_band_indices=sub_band_indices,
        if_offsets_hz=(np.vecdot(bin_power[bins], bin_offsets_hz) / energy)[is_valid],
        log_gains=_compute_log_gains(gains)[is_valid],
        variances=np.maximum(noise / energy, MIN_RELATIVE_NOISE)[is_valid],
    )


def _compute_aligned_spectrum(drive: Samples, capture: Samples, offset_cycles: float) -> Samples | None:
    """Return the spectrum over ascending RF frequency, at the capture's own gain, or None without a match."""
    try:
        alignment = align(drive, shift_frequency(capture, offset_cycles), periodic=True)
    except InputError:
        return None
    if alignment.correlation < MIN_CORRELATION:
        return None
    return np.asarray(scipy.fft.fftshift(scipy.fft.fft(alignment.samples * abs(alignment.gain))))


def _compute_log_gains(gains: Samples) -> Samples:
    """Return ln(gains), shape (captures, sub-bands), less the first capture's phase, so that none needs unwrapping."""
    return np.asarray(np.log(gains * np.exp(-1j * np.angle(gains[0]))))


def _estimate_bin_noise(spectra: Samples, is_valid: NDArray[np.bool_]) -> RealArray:
    """Return the noise power per bin in each capture and sub-band, from spectra that are normalized by their gains.

    The amplifier's distortion is the same in every capture, so the median of the captures removes it. A spur raises
    the estimate of its own sub-band only. No estimate is below the median of its capture, because few bins scatter.
    """
    median = np.median(spectra.real, axis=0) + 1j * np.median(spectra.imag, axis=0)
    noise = np.mean(np.abs(spectra - median) ** 2, axis=2)
    typical = [np.median(row[mask]) if mask.any() else 0.0 for row, mask in zip(noise, is_valid, strict=True)]
    return np.asarray(np.maximum(noise, np.array(typical)[:, None]))
