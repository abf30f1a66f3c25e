"""The stimuli of a waveform file: centered, looped, resampled, and with their on-period."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np

from labdpd.config.schema.signal import SignalSettings
from labdpd.core.diagnostics import Diagnostic, Severity
from labdpd.dsp.arrays import BoolArray, Samples, validate_samples
from labdpd.dsp.bursts import detect_active_mask, list_active_ranges, select_active, trim_burst_edges
from labdpd.dsp.linear_prediction import is_continuous_at_wrap
from labdpd.dsp.power import compute_rms
from labdpd.dsp.resampling import generate_phasor, resample
from labdpd.dsp.spectrum import compute_band_spectrum
from labdpd.dsp.windows import create_tukey_window
from labdpd.procedures.codes import ProcedureCode
from labdpd.procedures.playback_limits import DEFAULT_OVERSAMPLING, PlaybackLimits
from labdpd.signals.carrier_detection import (
    OCCUPIED_POWER_FRACTION,
    diagnose_channel_plan,
    estimate_channel_plan,
    measure_channel_plan,
    shift_carriers,
)
from labdpd.signals.channel_plan import ChannelPlan
from labdpd.signals.codes import SignalsCode
from labdpd.signals.excerpts import find_excerpt_indices
from labdpd.signals.stimulus import Stimulus
from labdpd.signals.stimulus_set import MAX_BASIC_LENGTH, MIN_PERIOD_LENGTH, StimulusPair
lazy from labdpd.formats.reader import read

# Sample rate per channel bandwidth. A generator that passes 0.68 of it still covers both adjacent channels.
MIN_OVERSAMPLING = 4.4
CHANNELS_PER_SPAN = 3  # a carrier and its two adjacent channels
TAPER_DURATION_BANDWIDTH_PRODUCT = 40  # the taper widens the spectrum by about 1/40 of the channel
MAX_TAPER_FRACTION = 1 / 8
MIN_FILE_LENGTH = 64
MIN_EXCERPT_LENGTH = 245_760  # as long as the training signal of a 100 MHz test model


def load_file_pair(
    path: Path, settings: SignalSettings, limits: PlaybackLimits, *, centered: bool, uses_legacy_conventions: bool
) -> StimulusPair:
    """Return the file as the validation stimulus, and its time reversal as the training stimulus.

    Args:
        path: The waveform file.
        settings: The `signal` section.
        limits: The limits of the instruments.
        centered: Shift the midpoint of the carriers to 0 Hz.
        uses_legacy_conventions: Treat the signal as continuous and centered, as release 0.1.0 did.

    Raises:
        InputError: If the file is invalid or contradicts `carrier_offsets`, or the instruments cannot hold it.
    """
    waveform = read(path, sample_rate_hz=settings.sample_rate_hz, variable=settings.variable)
    samples = validate_samples(waveform.samples, str(path), MIN_FILE_LENGTH)
    file_rate_hz, bandwidth_hz = waveform.sample_rate_hz, settings.bandwidth_hz or 0.0
    if uses_legacy_conventions:
        mask, file_plan = np.ones(len(samples), bool), ChannelPlan(bandwidth_hz, bandwidth_hz)
    else:
        mask, file_plan = detect_active_mask(samples), _find_plan(samples, file_rate_hz, settings)
    center_hz = file_plan.center_hz if centered else 0.0
    played_plan = _apply_filter_widths(shift_carriers(file_plan, -center_hz), settings)
    duration_s = len(samples) / file_rate_hz
    sample_rate_hz = settings.resample_to_hz or _select_sample_rate(
        file_rate_hz, played_plan, limits, duration_s, has_declared_carriers=settings.carrier_offsets_hz is not None
    )
    repeat_count = math.ceil(MIN_PERIOD_LENGTH / max(int(len(samples) * sample_rate_hz / file_rate_hz), 1))
    limits.check_length(settings, played_plan, sample_rate_hz, repeat_count * duration_s)

    diagnostics: list[Diagnostic] = []
    if mask[0] and mask[-1]:  # otherwise the loop restarts in a gap
        samples = _taper_discontinuity(samples, mask, file_rate_hz / bandwidth_hz, diagnostics)
    samples, mask = np.tile(samples, repeat_count), np.tile(mask, repeat_count)
    samples, offset_hz = _center_spectrum(samples, file_rate_hz, center_hz, diagnostics)
    if sample_rate_hz != file_rate_hz:
        samples = resample(samples, file_rate_hz, sample_rate_hz, periodic=True)
        mask = _resample_mask(mask, len(samples))
        message = f"The waveform was resampled from {file_rate_hz / 1e6:g} to {sample_rate_hz / 1e6:g} MS/s."
        diagnostics.append(Diagnostic(ProcedureCode.WAVEFORM_RESAMPLED, message, Severity.INFO))
    samples = samples / compute_rms(select_active(samples, mask))

    if uses_legacy_conventions:
        channel_plan = _estimate_legacy_plan(samples, sample_rate_hz, settings)
    else:
        channel_plan = (
            shift_carriers(file_plan, -offset_hz)
            if settings.carrier_offsets_hz
            else estimate_channel_plan(samples, sample_rate_hz, bandwidth_hz)
        )
        channel_plan = _apply_filter_widths(channel_plan, settings)
        diagnostics += diagnose_channel_plan(samples, sample_rate_hz, channel_plan)
    if not mask.all():
        message = f"The waveform is a burst with a duty cycle of {100 * mask.mean():.1f} %. Metrics use its on-period."
        diagnostics.append(Diagnostic(SignalsCode.BURST_SIGNAL, message, Severity.INFO))
    validation = Stimulus(
        samples=samples,
        reference=samples,
        sample_rate_hz=sample_rate_hz,
        channel_plan=channel_plan,
        active_mask=mask,
        frequency_offset_hz=offset_hz,
    )
    training = _build_training_stimulus(validation)
    return StimulusPair(training=training, validation=validation, diagnostics=tuple(diagnostics))


def _build_training_stimulus(validation: Stimulus) -> Stimulus:
    """Return the time reversal of `validation`, or of an excerpt if it is long."""
    samples, mask = validation.samples, validation.active_mask
    indices = find_excerpt_indices(samples, mask, MIN_EXCERPT_LENGTH) if len(samples) > MAX_BASIC_LENGTH else None
    if indices is not None:
        samples, mask = samples[indices], mask[indices]
        oversampling = validation.sample_rate_hz / validation.channel_plan.bandwidth_hz
        samples *= create_tukey_window(len(samples), _compute_taper_length(len(samples), oversampling))
        samples /= compute_rms(select_active(samples, mask))
    # Time reversal with conjugation preserves the spectrum and the peaks, but changes each sample's history.
    reversed_samples = samples[::-1].conj()
    return replace(validation, samples=reversed_samples, reference=reversed_samples, active_mask=mask[::-1])


def _find_plan(samples: Samples, sample_rate_hz: float, settings: SignalSettings) -> ChannelPlan:
    bandwidth_hz = settings.bandwidth_hz or 0.0
    if settings.carrier_offsets_hz:
        return measure_channel_plan(samples, sample_rate_hz, bandwidth_hz, settings.carrier_offsets_hz)
    return estimate_channel_plan(samples, sample_rate_hz, bandwidth_hz)


def _apply_filter_widths(channel_plan: ChannelPlan, settings: SignalSettings) -> ChannelPlan:
    occupied_hz = settings.occupied_hz or channel_plan.occupied_hz
    return replace(channel_plan, occupied_hz=occupied_hz, adjacent_hz=settings.adjacent_hz or 0.0)


def _select_sample_rate(
    file_rate_hz: float,
    channel_plan: ChannelPlan,
    limits: PlaybackLimits,
    duration_s: float,
    *,
    has_declared_carriers: bool,
) -> float:
    """Return the file's rate, unless it is too low for predistortion or cannot be played."""
    carrier_spread_hz = 2 * max(map(abs, channel_plan.carrier_offsets_hz))
    rates_hz = [limits.select_sample_rate(channel_plan, duration_s)]
    if has_declared_carriers:
        bandwidth_hz = channel_plan.bandwidth_hz + carrier_spread_hz
    else:  # the released rate, which covers the adjacent channels, but not all products of separate carriers
        bandwidth_hz = channel_plan.bandwidth_hz + carrier_spread_hz / CHANNELS_PER_SPAN
        rates_hz.insert(0, DEFAULT_OVERSAMPLING * bandwidth_hz)
    if file_rate_hz >= MIN_OVERSAMPLING * bandwidth_hz:
        rates_hz.insert(0, file_rate_hz)
    return next((rate_hz for rate_hz in rates_hz if limits.can_play(channel_plan, rate_hz, duration_s)), rates_hz[0])


def _taper_discontinuity(
    samples: Samples, mask: BoolArray, oversampling: float, diagnostics: list[Diagnostic]
) -> Samples:
    """Taper the ends of a discontinuous loop, which would leak into the adjacent channels like distortion."""
    # An earlier burst edge would count as the signal's own prediction error, and make the test inconclusive.
    last_burst = list_active_ranges(trim_burst_edges(mask))[-1]
    if is_continuous_at_wrap(samples[last_burst.start :], samples):
        return samples
    taper_length = _compute_taper_length(len(samples), oversampling)
    message = f"The waveform may be discontinuous when looped, so {taper_length} samples at each end were tapered."
    diagnostics.append(Diagnostic(ProcedureCode.WAVEFORM_TAPERED, message, Severity.INFO))
    return samples * create_tukey_window(len(samples), taper_length)


def _compute_taper_length(sample_count: int, oversampling: float) -> int:
    return min(round(TAPER_DURATION_BANDWIDTH_PRODUCT * oversampling), int(MAX_TAPER_FRACTION * sample_count))


def _center_spectrum(
    samples: Samples, sample_rate_hz: float, center_hz: float, diagnostics: list[Diagnostic]
) -> tuple[Samples, float]:
    """Shift the signal to 0 Hz, by whole cycles per period. Retuning by the returned offset restores the RF signal."""
    cycle_count = round(center_hz / sample_rate_hz * len(samples))
    if cycle_count == 0:
        return samples, 0.0
    offset_hz = cycle_count * sample_rate_hz / len(samples)
    message = (
        f"The waveform is centered at {center_hz / 1e6:+g} MHz. It was shifted to 0 Hz, and both instruments were "
        "retuned by that offset, so the RF signal is unchanged. Captures and models refer to the centered signal."
    )
    diagnostics.append(Diagnostic(SignalsCode.CARRIER_OFFSET, message, Severity.INFO))
    return samples * generate_phasor(-cycle_count / len(samples), len(samples)), offset_hz


def _resample_mask(mask: BoolArray, sample_count: int) -> BoolArray:
    indices = np.rint(np.arange(sample_count) * (len(mask) / sample_count)).astype(np.intp)
    return np.asarray(mask.take(indices, mode="wrap"), dtype=bool)


def _estimate_legacy_plan(samples: Samples, sample_rate_hz: float, settings: SignalSettings) -> ChannelPlan:
    """Return the plan of release 0.1.0: a carrier at 0 Hz, with adjacent filters as wide as the signal."""
    low_hz, high_hz = compute_band_spectrum(samples, sample_rate_hz).compute_band_edges_hz(OCCUPIED_POWER_FRACTION)
    bandwidth_hz = settings.bandwidth_hz or 0.0
    estimate_hz = min(2 * max(-low_hz, high_hz) / OCCUPIED_POWER_FRACTION, bandwidth_hz)
    occupied_hz = settings.occupied_hz or estimate_hz
    return ChannelPlan(bandwidth_hz, occupied_hz, adjacent_hz=occupied_hz)
