"""Detection of a receiver's filter that passes the first adjacent channels, but not the second.

`estimate_observed_band` can miss such a filter, because the third-order products end at about the same frequency.
"""

import numpy as np
lazy from scipy import fft

from labdpd.dsp.arrays import BoolArray, Samples
from labdpd.dsp.bursts import list_active_ranges
from labdpd.dsp.power import compute_energy, compute_rms
from labdpd.dsp.regression import solve_least_squares
from labdpd.dsp.windows import create_tukey_window
from labdpd.metrics.observed_band import MAX_SEGMENT_LENGTH, SEGMENT_TO_WINDOW_EDGE_RATIO
from labdpd.offline.capture_diagnosis import is_unmodulated
from labdpd.signals.channel_plan import Band, ChannelPlan

# These values are heuristic.
_PRODUCT_ORDERS = (3, 5, 7)
_FIT_FRACTION = 0.6  # of the channel bandwidth, from each outer edge; it lies within any filter that passes the ACPR
_MIN_BINS_PER_CHANNEL = 200
_MAX_STOPBAND_GAIN = 0.15  # measured over predicted products; the prediction is rarely this far too high


def exclude_filtered_channels(
    samples: Samples, sample_rate_hz: float, channel_plan: ChannelPlan, active_mask: BoolArray, observed_band: Band
) -> Band:
    """Return `observed_band`, cut at the first adjacent channels if a second one lacks its distortion.

    A memoryless polynomial of the carriers is fitted next to them, and predicts the second adjacent channels. One of
    them was filtered if it has less power than predicted, and almost no correlation with the prediction. A receiver's
    filter is symmetric, so an edge on one side also limits the other side beyond its first adjacent channel.

    Args:
        samples: The amplifier's output, shape (N,).
        sample_rate_hz: The sample rate.
        channel_plan: The carriers and the filters.
        active_mask: The on-period, shape (N,).
        observed_band: The result of `estimate_observed_band`.
    """
    second_bands = channel_plan.get_adjacent_bands(2)
    burst = max(list_active_ranges(active_mask), key=len)
    segment = samples[burst.start : burst.stop][:MAX_SEGMENT_LENGTH]
    bins_per_channel = len(segment) * channel_plan.bandwidth_hz / sample_rate_hz
    if bins_per_channel < _MIN_BINS_PER_CHANNEL or not any(map(observed_band.contains_band, second_bands)):
        return observed_band
    frequency_hz = fft.fftfreq(len(segment), 1 / sample_rate_hz)

    def select_bins(*bands: Band) -> BoolArray:
        return np.asarray(np.any([np.abs(frequency_hz - band.center_hz) <= band.width_hz / 2 for band in bands], 0))

    bandwidth_hz, channels = channel_plan.bandwidth_hz, channel_plan.channel_band
    is_carrier = select_bins(*(Band.from_center(offset, bandwidth_hz) for offset in channel_plan.carrier_offsets_hz))
    carriers = fft.ifft(fft.fft(segment) * is_carrier)
    if not carriers.any() or is_unmodulated(carriers):  # a few spectral lines do not determine the polynomial
        return observed_band
    carriers /= compute_rms(carriers)
    window = create_tukey_window(len(segment), len(segment) // SEGMENT_TO_WINDOW_EDGE_RATIO)
    products = fft.fft([window * carriers * np.abs(carriers) ** (order - 1) for order in _PRODUCT_ORDERS])
    spectrum = fft.fft(window * segment)
    fit_band = Band.from_center(channels.center_hz, channels.width_hz + 2 * _FIT_FRACTION * bandwidth_hz)
    is_fitted = select_bins(fit_band) & ~is_carrier
    predicted = solve_least_squares(products[:, is_fitted], spectrum[is_fitted]) @ products

    def is_filtered(band: Band) -> bool:
        bins = select_bins(band)
        energy, correlation = compute_energy(predicted[bins]), abs(np.vdot(predicted[bins], spectrum[bins]))
        return compute_energy(spectrum[bins]) < energy and bool(correlation < _MAX_STOPBAND_GAIN * energy)

    lower_band, upper_band = channel_plan.adjacent_bands
    lower_edge_hz = -lower_band.low_hz if is_filtered(second_bands[0]) else -observed_band.low_hz
    upper_edge_hz = upper_band.high_hz if is_filtered(second_bands[1]) else observed_band.high_hz
    edge_hz = min(lower_edge_hz, upper_edge_hz)
    return observed_band.intersect_band(Band(min(-edge_hz, lower_band.low_hz), max(edge_hz, upper_band.high_hz)))
