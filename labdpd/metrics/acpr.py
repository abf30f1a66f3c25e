"""Adjacent channel power ratio (ACPR)."""

from dataclasses import dataclass

from numpy.typing import ArrayLike

from labdpd.dsp.power import compute_ratio_db
from labdpd.dsp.spectrum import Spectrum, compute_band_spectrum
from labdpd.metrics.validation import resolve_active_mask, validate_frequency, validate_signal
from labdpd.signals.channel_plan import Band, ChannelPlan

# The shortest record for a band power. At five times oversampling it puts three FFT bins in each channel.
MIN_SPECTRUM_LENGTH = 16


@dataclass(frozen=True)
class Acpr:
    """The power in each adjacent channel relative to the nearest carrier. More negative is better.

    Attributes:
        lower_dbc: The ratio for the channel below the signal, or None if that channel was not observed.
        upper_dbc: The ratio for the channel above the signal, or None if that channel was not observed.
    """

    lower_dbc: float | None
    upper_dbc: float | None

    @property
    def worst_dbc(self) -> float | None:
        """The higher of the two ratios, or None unless both were observed. Limits apply to this value."""
        if self.lower_dbc is None or self.upper_dbc is None:
            return None
        return max(self.lower_dbc, self.upper_dbc)


def compute_acpr(
    samples: ArrayLike,
    sample_rate_hz: float,
    channel_plan: ChannelPlan,
    *,
    periodic: bool = False,
    active_mask: ArrayLike | None = None,
    observed_band: Band | None = None,
) -> Acpr:
    """Compute the ACPR of the first adjacent channels, with rectangular filters, over the on-period.

    With P(f, W) the power in a band of width W centered on f, B the channel bandwidth, and f_low and f_high the lowest
    and the highest carrier:

        lower_dbc = 10 log10(P(f_low - B, adjacent_hz) / P(f_low, occupied_hz))
        upper_dbc = 10 log10(P(f_high + B, adjacent_hz) / P(f_high, occupied_hz))

    3GPP's adjacent channel leakage ratio (ACLR) is the same quantity with the opposite sign.

    Args:
        samples: The signal, shape (N,) with N >= 16. It needs no time alignment.
        sample_rate_hz: The sample rate.
        channel_plan: The carriers and the filters.
        periodic: Whether `samples` is a whole number of periods. If so, the spectrum is one FFT without a window.
            Otherwise it is a Welch estimate with a Tukey window, which is valid for any signal.
        active_mask: The on-period of a burst signal, shape (N,). By default it is detected in `samples`.
        observed_band: The band that the receiver passed. By default it is the whole sampled band.

    Returns:
        The ratio on each side. It is None for a channel that is not entirely within the observed band.

    Raises:
        InputError: If `samples` is not a finite, nonzero vector, or `active_mask` does not match it.
    """
    samples = validate_signal(samples, "samples", MIN_SPECTRUM_LENGTH)
    validate_frequency(sample_rate_hz, "sample_rate_hz")
    mask = resolve_active_mask(samples, active_mask)
    spectrum = compute_band_spectrum(samples, sample_rate_hz, periodic=periodic, active_mask=mask)
    sampled_band = Band.from_center(0.0, sample_rate_hz)
    return compute_spectrum_acpr(spectrum, channel_plan, sampled_band.intersect_band(observed_band or sampled_band))


def compute_spectrum_acpr(spectrum: Spectrum, channel_plan: ChannelPlan, observed_band: Band, order: int = 1) -> Acpr:
    """Compute the ACPR of a spectrum. See `compute_acpr` for the formula.

    Args:
        spectrum: The spectrum of the on-period, in any unit.
        channel_plan: The carriers and the filters.
        observed_band: The band in which `spectrum` is valid.
        order: 1 for the first adjacent channels, and 2 for the second, which are two channel bandwidths away.

    Returns:
        The ratio on each side. It is None for a channel that is not entirely within `observed_band`.
    """
    lower_dbc, upper_dbc = (
        compute_ratio_db(_integrate_band(spectrum, band), carrier_power) if observed_band.contains_band(band) else None
        for band, carrier_power in zip(
            channel_plan.get_adjacent_bands(order), compute_outer_carrier_powers(spectrum, channel_plan), strict=True
        )
    )
    return Acpr(lower_dbc, upper_dbc)


def compute_carrier_powers(spectrum: Spectrum, channel_plan: ChannelPlan) -> tuple[float, ...]:
    """Return the linear power in each carrier's filter, from the lowest carrier to the highest."""
    return tuple(_integrate_band(spectrum, band) for band in channel_plan.carrier_bands)


def compute_adjacent_powers(spectrum: Spectrum, channel_plan: ChannelPlan) -> tuple[float, float]:
    """Return the linear power of a signal, an error or noise in the lower and in the upper adjacent channel."""
    lower_band, upper_band = channel_plan.adjacent_bands
    return _integrate_band(spectrum, lower_band), _integrate_band(spectrum, upper_band)


def compute_outer_carrier_powers(spectrum: Spectrum, channel_plan: ChannelPlan) -> tuple[float, float]:
    """Return the linear power in the lowest and in the highest carrier, which are the references of the ACPR."""
    bands = channel_plan.carrier_bands
    return _integrate_band(spectrum, bands[0]), _integrate_band(spectrum, bands[-1])


def compute_in_band_power(spectrum: Spectrum, channel_plan: ChannelPlan) -> float:
    """Return the linear power in all carriers."""
    return sum(compute_carrier_powers(spectrum, channel_plan))


def _integrate_band(spectrum: Spectrum, band: Band) -> float:
    return spectrum.compute_band_power(band.center_hz, band.width_hz)
