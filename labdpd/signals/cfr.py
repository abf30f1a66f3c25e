"""Crest factor reduction (CFR) by peak cancellation. It adds in-channel error and no adjacent-channel power."""

import math

import numpy as np
lazy from scipy import fft

from labdpd.core.decibels import convert_db_to_amplitude
from labdpd.core.errors import InputError
from labdpd.dsp.arrays import BoolArray, RealArray, Samples, validate_samples
from labdpd.dsp.bursts import detect_active_mask, select_active
from labdpd.dsp.power import compute_energy, compute_papr_db, compute_rms
from labdpd.dsp.resampling import resample_periodic
from labdpd.signals.channel_plan import ChannelPlan
from labdpd.signals.codes import SignalsCode

# These values are heuristic.
_MIN_OVERSAMPLING = 4  # relative to the occupied bandwidth; at a lower rate, peaks fall between samples
_CLIP_MARGIN_DB = 0.03  # clipping exactly at the target would approach it only asymptotically
_MAX_ITERATIONS = 200
_MAX_POWER_LOSS_DB = 3.0  # beyond it, the pulses cancel the signal and not only its peaks
_PADDING_LENGTH = 4096  # keeps a pulse at one end of a non-periodic signal from wrapping to the other end
_MIN_TRANSITION_FRACTION = 0.05  # of half the channel bandwidth; a steeper filter has longer pulses
_PULSE_STOPBAND_DB = 70.0  # relative to the density of the pulses, which is itself 25 dB or more below the carriers
# Kaiser's formulas for the window's shape, and for the product of its duration and the filter's transition width.
_PULSE_KAISER_BETA = 0.1102 * (_PULSE_STOPBAND_DB - 8.7)
_PULSE_TIME_BANDWIDTH_PRODUCT = (_PULSE_STOPBAND_DB - 7.95) / (2.285 * 2 * math.pi)
_MIN_PULSE_TRANSITION_FRACTION = 0.01  # of the channel bandwidth


def cancel_peaks(
    samples: Samples, sample_rate_hz: float, channel_plan: ChannelPlan, target_papr_db: float, *, active_mask: BoolArray
) -> Samples:
    """Reduce the PAPR of a periodic signal one peak at a time, so that the cost follows the number of peaks.

    With A the clip level and p a pulse with p(0) = 1 and a flat spectrum in every channel, each peak at an index m,
    from the highest down, updates the signal:

        x(n) <- x(n) - x(m) (1 - A / |x(m)|) p(n - m)

    For an isolated peak, this is the smallest error within the channels that lowers it to A.

    Args:
        samples: One period of the signal x, shape (N,).
        sample_rate_hz: The sample rate.
        channel_plan: The channels that confine the pulses. The gaps between them receive no power.
        target_papr_db: The maximum PAPR of the result, including the peaks between its samples.
        active_mask: The on-period, to which the PAPR refers.

    Returns:
        The signal at its original RMS, shape (N,). A signal that already meets the target is returned unchanged.

    Raises:
        InputError: If the iteration does not reach the target.
    """
    if compute_papr_db(select_active(samples, active_mask)) <= target_papr_db:
        return samples
    oversampling = _compute_oversampling(sample_rate_hz, channel_plan)
    oversampled = resample_periodic(samples, oversampling * len(samples)) if oversampling > 1 else samples.copy()
    pulse = _design_pulse(oversampling * sample_rate_hz, channel_plan, len(oversampled))
    original_rms = compute_rms(select_active(samples, active_mask))
    amplitude = np.empty(len(oversampled))
    for _ in range(_MAX_ITERATIONS):
        np.abs(oversampled, out=amplitude)
        rms = math.sqrt(np.mean(amplitude[::oversampling] ** 2, where=active_mask))
        peak_limit = rms * convert_db_to_amplitude(target_papr_db)
        if amplitude.max() <= peak_limit:
            return oversampled[::oversampling] * (original_rms / rms)
        if rms < original_rms * convert_db_to_amplitude(-_MAX_POWER_LOSS_DB):
            break
        indices = np.flatnonzero(amplitude > peak_limit)
        clip_level = peak_limit * convert_db_to_amplitude(-_CLIP_MARGIN_DB)
        for index in indices[np.argsort(-amplitude[indices])].tolist():
            peak = oversampled.item(index)
            if abs(peak) > peak_limit:  # an earlier pulse may have lowered it
                _subtract_circular(oversampled, peak * (1 - clip_level / abs(peak)) * pulse, index - len(pulse) // 2)
    raise _build_target_error(target_papr_db)


def reduce_crest_factor(
    samples: Samples,
    sample_rate_hz: float,
    channel_plan: ChannelPlan,
    target_papr_db: float,
    *,
    periodic: bool = True,
    active_mask: BoolArray | None = None,
) -> Samples:
    """Reduce the PAPR by clipping and filtering the whole signal. `cancel_peaks` is faster for a long signal.

    With A the clip level and h a filter that passes only the channel, each iteration computes:

        e = x (1 - A / max(|x|, A))
        x <- x - (h * e) ||e||^2 / Re<e, h * e>

    The scale factor restores the pulse height that the filter removes.

    Args:
        samples: The signal x, shape (N,).
        sample_rate_hz: The sample rate.
        channel_plan: The channel that confines the pulses.
        target_papr_db: The maximum PAPR of the result.
        periodic: Whether `samples` is one period of a periodic signal.
        active_mask: The on-period, to which the PAPR refers. By default it is detected.

    Returns:
        The signal at its original RMS, shape (N,). A signal that already meets the target is returned unchanged.

    Raises:
        InputError: If `samples` is invalid, or the iteration does not reach the target.
    """
    samples = validate_samples(samples, "`samples`")
    mask = detect_active_mask(samples) if active_mask is None else active_mask
    if compute_papr_db(select_active(samples, mask)) <= target_papr_db:
        return samples

    oversampling = _compute_oversampling(sample_rate_hz, channel_plan)
    padded_length = len(samples) if periodic else fft.next_fast_len(len(samples) + _PADDING_LENGTH)
    padded = resample_periodic(np.pad(samples, (0, padded_length - len(samples))), oversampling * padded_length)
    oversampled = padded[: oversampling * len(samples)]  # a view, which follows the updates of `padded`
    filter_response = _design_pulse_filter(len(padded), oversampling * sample_rate_hz, channel_plan)
    for _ in range(_MAX_ITERATIONS):
        decimated = oversampled[::oversampling]
        rms = compute_rms(select_active(decimated, mask))
        peak_limit = rms * convert_db_to_amplitude(target_papr_db)
        amplitude = np.abs(oversampled)
        if amplitude.max() <= peak_limit:
            return decimated * (compute_rms(select_active(samples, mask)) / rms)
        clip_level = peak_limit * convert_db_to_amplitude(-_CLIP_MARGIN_DB)
        excess = oversampled * (1 - clip_level / np.maximum(amplitude, clip_level))
        pulses = fft.ifft(fft.fft(excess, len(padded)) * filter_response, overwrite_x=True)
        padded -= pulses * (compute_energy(excess) / np.vdot(excess, pulses[: len(oversampled)]).real)
    raise _build_target_error(target_papr_db)


def _build_target_error(target_papr_db: float) -> InputError:
    return InputError(
        f"Crest factor reduction did not reach a PAPR of {target_papr_db:g} dB. Raise the target: 7 to 9 dB is typical "
        "for OFDM.",
        code=SignalsCode.PAPR_UNREACHABLE,
    )


def _compute_oversampling(sample_rate_hz: float, channel_plan: ChannelPlan) -> int:
    signal_width_hz = 2 * max(map(abs, channel_plan.carrier_offsets_hz)) + channel_plan.occupied_hz
    return math.ceil(_MIN_OVERSAMPLING * signal_width_hz / sample_rate_hz)


def _design_pulse(sample_rate_hz: float, channel_plan: ChannelPlan, max_length: int) -> Samples:
    """Return a Kaiser-windowed pulse of odd length and unit peak, whose stopband starts at each channel edge."""
    bandwidth_hz = channel_plan.bandwidth_hz
    transition_hz = max((bandwidth_hz - channel_plan.occupied_hz) / 2, _MIN_PULSE_TRANSITION_FRACTION * bandwidth_hz)
    half_length = min(math.ceil(_PULSE_TIME_BANDWIDTH_PRODUCT * sample_rate_hz / transition_hz), max_length - 1) // 2
    times_s = np.arange(-half_length, half_length + 1) / sample_rate_hz
    low_pass = np.sinc((bandwidth_hz - transition_hz) * times_s) * np.kaiser(len(times_s), _PULSE_KAISER_BETA)
    return np.asarray(low_pass * np.exp(2j * np.pi * np.outer(channel_plan.carrier_offsets_hz, times_s)).mean(axis=0))


def _subtract_circular(samples: Samples, values: Samples, start: int) -> None:
    """Subtract `values` from `samples` in place, from the index `start`, which wraps around."""
    start %= len(samples)
    head = samples[start : start + len(values)]
    head -= values[: len(head)]
    samples[: len(values) - len(head)] -= values[len(head) :]


def _design_pulse_filter(fft_size: int, sample_rate_hz: float, channel_plan: ChannelPlan) -> RealArray:
    """Return a raised-cosine frequency response, in FFT order, that reaches zero at each channel edge."""
    edge_hz = channel_plan.bandwidth_hz / 2
    transition_hz = max(edge_hz - channel_plan.occupied_hz / 2, _MIN_TRANSITION_FRACTION * edge_hz)
    frequencies_hz = fft.fftfreq(fft_size, 1 / sample_rate_hz)
    distances_hz = np.min([np.abs(frequencies_hz - offset_hz) for offset_hz in channel_plan.carrier_offsets_hz], axis=0)
    ramp = (edge_hz - distances_hz) / transition_hz
    return np.asarray(np.sin(np.pi / 2 * np.clip(ramp, 0, 1)) ** 2)
