"""Error vector magnitude (EVM) against a known reference."""

import numpy as np
from numpy.typing import ArrayLike
lazy from scipy import fft

from labdpd.core.decibels import convert_db_to_amplitude
from labdpd.core.errors import InputError
from labdpd.dsp.arrays import BoolArray, Samples
from labdpd.dsp.bursts import create_gate, select_active
from labdpd.dsp.power import compute_energy, compute_ratio_db
from labdpd.dsp.regression import estimate_complex_gain
from labdpd.dsp.spectrum import compute_band_spectrum
from labdpd.metrics.acpr import MIN_SPECTRUM_LENGTH, compute_in_band_power
from labdpd.metrics.codes import MetricsCode
from labdpd.metrics.validation import resolve_active_mask, validate_frequency, validate_signal, validate_signal_pair
from labdpd.signals.channel_plan import ChannelPlan
lazy from labdpd.signals.nr import NrSignal, demodulate


def compute_evm_percent(nr_signal: NrSignal, measured: ArrayLike) -> float:
    """Compute the demodulated EVM of a 5G NR signal, after 3GPP TS 38.104 annex B.

    With Z the equalized and I the ideal data points:

        EVM = 100 % sqrt(sum |Z - I|^2 / sum |I|^2)

    The equalizer is estimated from the DM-RS alone. The result is that of the worse end of the EVM window.

    Args:
        nr_signal: The transmitted signal: the result of `labdpd.signals.nr.generate`, or `bench.stimulus.nr_signal`.
        measured: One period, aligned to `nr_signal.samples` and of the same shape, at any scale.

    Returns:
        The RMS EVM in percent.

    Raises:
        InputError: If `nr_signal` is not an NR signal, or `measured` is not a finite, nonzero vector of its length.
    """
    if not isinstance(nr_signal, NrSignal):
        raise InputError(
            f"`nr_signal` has type {type(nr_signal).__name__}. Give the result of `labdpd.signals.nr.generate`, or use "
            "`compute_in_band_error_percent` for any other waveform."
        )
    return demodulate(nr_signal, validate_signal(measured, "measured")).evm_percent


def compute_in_band_error_percent(
    reference: ArrayLike,
    measured: ArrayLike,
    sample_rate_hz: float,
    channel_plan: ChannelPlan,
    *,
    periodic: bool = False,
    active_mask: ArrayLike | None = None,
) -> float:
    """Compute the RMS error inside the occupied band: a substitute for EVM that needs no demodulator.

    With g the least-squares complex gain and P the power in the occupied band:

        error = 100 % sqrt(P(y - g x) / P(g x))

    There is no equalizer, so unlike EVM it includes linear distortion.

    Args:
        reference: The ideal signal x, shape (N,) with N >= 16.
        measured: The signal y, aligned to `reference`, shape (N,), at any scale.
        sample_rate_hz: The sample rate.
        channel_plan: The occupied band.
        periodic: Whether the signals are a whole number of periods, and so need no window.
        active_mask: The on-period of a burst signal, shape (N,). By default it is detected in `reference`.

    Returns:
        The RMS error in percent.

    Raises:
        InputError: If a signal is not a finite, nonzero vector, the lengths differ, or the occupied band is wider than
            the sample rate.
    """
    reference, measured = validate_signal_pair(reference, measured, min_length=MIN_SPECTRUM_LENGTH)
    validate_frequency(sample_rate_hz, "sample_rate_hz")
    if channel_plan.occupied_hz > sample_rate_hz:
        raise InputError(
            f"The sample rate of {sample_rate_hz / 1e6:g} MHz is below the occupied bandwidth of "
            f"{channel_plan.occupied_hz / 1e6:g} MHz. Check both values.",
            code=MetricsCode.BAND_EXCEEDS_SAMPLE_RATE,
        )
    mask = resolve_active_mask(reference, active_mask)
    scaled_reference = estimate_complex_gain(select_active(reference, mask), select_active(measured, mask)) * reference
    error_spectrum = compute_band_spectrum(
        measured - scaled_reference, sample_rate_hz, periodic=periodic, active_mask=mask
    )
    reference_spectrum = compute_band_spectrum(scaled_reference, sample_rate_hz, periodic=periodic, active_mask=mask)
    error_power = compute_in_band_power(error_spectrum, channel_plan)
    reference_power = compute_in_band_power(reference_spectrum, channel_plan)
    return 100 * convert_db_to_amplitude(compute_ratio_db(error_power, reference_power))


def compute_carrier_errors_percent(
    reference: Samples, measured: Samples, sample_rate_hz: float, channel_plan: ChannelPlan, active_mask: BoolArray
) -> list[float]:
    """Compute the in-band error of each carrier of one period, ascending. See `compute_in_band_error_percent`.

    Each of several carriers has its own complex gain, as it has in a receiver.
    """
    if len(channel_plan.carrier_offsets_hz) == 1:
        return [
            compute_in_band_error_percent(
                reference, measured, sample_rate_hz, channel_plan, periodic=True, active_mask=active_mask
            )
        ]
    gate = 1.0 if active_mask.all() else create_gate(active_mask, periodic=True)
    reference_bins, measured_bins = (fft.fft(gate * samples, overwrite_x=True) for samples in (reference, measured))
    bin_hz = sample_rate_hz / len(reference)
    errors_percent = []
    for band in channel_plan.carrier_bands:
        indices = np.arange(round(band.low_hz / bin_hz), round(band.high_hz / bin_hz) + 1)
        ideal, actual = (bins.take(indices, mode="wrap") for bins in (reference_bins, measured_bins))
        ideal *= estimate_complex_gain(ideal, actual)
        error_db = compute_ratio_db(compute_energy(actual - ideal), compute_energy(ideal))
        errors_percent.append(100 * convert_db_to_amplitude(error_db))
    return errors_percent
