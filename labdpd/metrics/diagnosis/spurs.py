"""Detection of spurs: tones in the output that are neither in the input nor products of its distortion."""

from typing import NamedTuple

import numpy as np
lazy from scipy import fft

from labdpd.core.decibels import convert_db_to_power, convert_power_to_db
from labdpd.core.diagnostics import Diagnostic
from labdpd.dsp.arrays import RealArray, Samples
from labdpd.dsp.bursts import trim_burst_edges
from labdpd.dsp.power import compute_mean_power, compute_rms
from labdpd.metrics.codes import MetricsCode
from labdpd.metrics.diagnosis.capture_model import MAX_RESIDUAL_LENGTH, CaptureModel, Indices
from labdpd.metrics.diagnosis.thresholds import MIN_SPUR_DBC

# A bin of noise exceeds 40 times the median (14.4 dB above the mean) with a probability of 2^-40.
_MIN_PEAK_TO_MEDIAN_RATIO = 40
# The lengths are in bins. The median is taken on each side, so that the edge of a band is not a peak.
_MEDIAN_LENGTH = 64
_MAIN_LOBE_LENGTH = 3
# A periodic capture is rotated by its alignment, and the phase step at the former start spreads a tone this far.
_TONE_HALF_WIDTH = 8
_MAX_CANDIDATE_COUNT = 32
_MAX_LISTED_COUNT = 3
# A line of the probe, which is x |x| with an image and a carrier, marks a frequency at which distortion is expected.
_PROBE_IMPAIRMENT_AMPLITUDE = 0.03
_SIDEBAND_MARGIN = 4  # 6 dB; the probe only approximates the levels of the lines
_MIN_PROBE_LINE_DBC = -85  # about the 31st order of two tones
_MIN_PROBE_LINE_TO_MEDIAN_RATIO = 20


class Spur(NamedTuple):
    """A tone at `offset_cycles` per sample, with a power of `power_ratio` times that of the on-period."""

    offset_cycles: float
    power_ratio: float


def find_spurs(model: CaptureModel, modulation_ratio: float, min_level_dbc: float = MIN_SPUR_DBC) -> list[Spur]:
    """Return the tones in the residual of a model, strongest first. DC is not a spur.

    Args:
        model: The model of the capture.
        modulation_ratio: The relative error power of phase noise and drift, which put sidebands next to each line of
            a periodic input.
        min_level_dbc: The level of the weakest tone to return.
    """
    span, error, window = _extract_windowed_error(model)
    min_power_ratio = convert_db_to_power(min_level_dbc)
    signal_power = compute_mean_power(model.residual.prediction) or 1.0
    power = _compute_tone_spectrum(error, window) / signal_power
    bin_count = len(power)
    noise_bandwidth = bin_count * float(window @ window) / float(window.sum()) ** 2
    # The receiver's DC offset is moved by the removal of a frequency offset.
    for dc_cycles in {0.0, -model.frequency_offset_cycles}:
        power[_list_neighbors(round(dc_cycles * bin_count), _MAIN_LOBE_LENGTH, bin_count)] = 0

    spurs = []
    probe_power = None
    for index in _list_peaks(power, min_power_ratio / (2 * noise_bandwidth)):
        median_power = _compute_side_median(power, index)
        tone_power = power[_list_neighbors(index, _TONE_HALF_WIDTH, bin_count)]
        power_ratio = max(float((tone_power - median_power).sum()) / noise_bandwidth, float(power[index]))
        if power[index] < _MIN_PEAK_TO_MEDIAN_RATIO * median_power or power_ratio < min_power_ratio:
            continue
        if probe_power is None:
            probe_power = _compute_probe_spectrum(model.x[span], window)
        line_power = probe_power[_list_neighbors(index, 1, bin_count)].max()
        nearby_power = probe_power[_list_neighbors(index, _MEDIAN_LENGTH, bin_count)].sum()
        is_sideband = power[index] < _SIDEBAND_MARGIN * modulation_ratio * nearby_power
        if not is_sideband and line_power < max(
            _MIN_PROBE_LINE_TO_MEDIAN_RATIO * _compute_side_median(probe_power, index),
            convert_db_to_power(_MIN_PROBE_LINE_DBC),
        ):
            offset_bins = np.arange(-_TONE_HALF_WIDTH, _TONE_HALF_WIDTH + 1) @ tone_power**2 / (tone_power @ tone_power)
            spurs.append(Spur(((index + float(offset_bins)) / bin_count + 0.5) % 1 - 0.5, power_ratio))
    return sorted(spurs, key=lambda spur: -spur.power_ratio)


def diagnose_spurs(spurs: list[Spur], sample_rate_hz: float | None) -> list[Diagnostic]:
    """Return one `spur` diagnostic that lists the strongest of `spurs`, or none if there is no spur."""
    if not spurs:
        return []

    def describe_spur(spur: Spur) -> str:
        offset = (
            f"{spur.offset_cycles * sample_rate_hz / 1e6:+.3f} MHz"
            if sample_rate_hz
            else f"{spur.offset_cycles:+.5f} cycles per sample"
        )
        return f"{convert_power_to_db(spur.power_ratio):.1f} dBc at {offset}"

    subject = "a spur of" if len(spurs) == 1 else f"{len(spurs)} spurs, the strongest of"
    message = (
        f"The output has {subject} {', '.join(map(describe_spur, spurs[:_MAX_LISTED_COUNT]))}. Such a tone is neither "
        "in the input nor a distortion product, so no model can remove it. Capture with the drive off, and move the "
        "analyzer's center frequency, to find its source."
    )
    return [Diagnostic(MetricsCode.SPUR, message)]


def _extract_windowed_error(model: CaptureModel) -> tuple[slice, Samples, RealArray]:
    """Return a contiguous span of the capture, its error, and a Hann window that is zero at the burst edges."""
    start = max(min(int(model.active_indices[0]), len(model.x) - MAX_RESIDUAL_LENGTH), 0)
    span = slice(start, start + fft.prev_fast_len(min(len(model.x), MAX_RESIDUAL_LENGTH)))
    residual = model.residual
    count = int(np.searchsorted(model.active_indices, span.stop))
    if len(residual.indices) < len(model.active_indices):
        residual = model.compute_residual(model.active_indices[:count])
    error = np.zeros(span.stop - start, np.complex128)
    is_observed = np.zeros(len(error), bool)
    positions = residual.indices[:count] - start
    error[positions] = residual.error[:count]
    is_observed[positions] = True
    # A gap has no distortion, so it shows a spur best. Its mean is the carrier leakage.
    is_gap = trim_burst_edges(~model.active_mask)[span]
    if is_gap.any():
        gap_error = (model.y[span] - model.x[span])[is_gap]
        error[is_gap] = gap_error - gap_error.mean()
        is_observed |= is_gap
    window = np.sin(np.linspace(0, np.pi, len(error), dtype=np.float32)) ** 2
    return span, error, (window * is_observed).astype(np.float64)


def _compute_tone_spectrum(samples: Samples, window: RealArray) -> RealArray:
    """Return the periodogram in FFT order, scaled so that a tone at the center of a bin reads its power."""
    return np.asarray(np.abs(fft.fft(samples * (window / window.sum()), overwrite_x=True)) ** 2)


def _compute_probe_spectrum(x: Samples, window: RealArray) -> RealArray:
    drive = x + _PROBE_IMPAIRMENT_AMPLITUDE * (x.conj() + compute_rms(x))
    probe = drive * np.abs(drive)
    # The gaps of a burst signal must not modulate the lines, so the window is not zero at the burst edges.
    return _compute_tone_spectrum(probe, np.hanning(len(window))) / (compute_mean_power(probe) or 1)


def _list_neighbors(index: int, half_width: int, bin_count: int) -> Indices:
    return np.arange(index - half_width, index + half_width + 1) % bin_count


def _list_peaks(power: RealArray, min_power: float) -> list[int]:
    """Return the bins above `min_power` that stand out most from their surroundings, and are local maxima."""
    if power.max() < min_power:
        return []
    groups = np.resize(power, (-(-len(power) // _MEDIAN_LENGTH), _MEDIAN_LENGTH))
    peak_indices = (groups.argmax(axis=1) + _MEDIAN_LENGTH * np.arange(len(groups))) % len(power)
    is_strong = power[peak_indices] >= min_power
    peak_indices = peak_indices[is_strong]
    # The median of a group that contains a tone is biased, so this preselection has half the final threshold.
    medians = np.sort(groups[is_strong], axis=1)[:, _MEDIAN_LENGTH // 2]
    peak_indices = np.unique(peak_indices[power[peak_indices] > _MIN_PEAK_TO_MEDIAN_RATIO / 2 * medians])
    strongest = peak_indices[np.argsort(-power[peak_indices])[:_MAX_CANDIDATE_COUNT]].tolist()
    return [
        index for index in strongest if power[index] >= power[_list_neighbors(index, _MEDIAN_LENGTH, len(power))].max()
    ]


def _compute_side_median(power: RealArray, index: int) -> float:
    """Return the larger of the median powers below and above a bin."""
    neighbors = power[_list_neighbors(index, _MEDIAN_LENGTH + _MAIN_LOBE_LENGTH, len(power))]
    return float(max(np.median(neighbors[:_MEDIAN_LENGTH]), np.median(neighbors[-_MEDIAN_LENGTH:])))
