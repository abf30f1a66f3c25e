"""The figures of a recording that need no reference: its power, its emissions and its demodulated EVM."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from labdpd.core.decibels import convert_db_to_power
from labdpd.core.diagnostics import Diagnostic
from labdpd.dsp.arrays import BoolArray
from labdpd.dsp.bursts import compute_active_power_db
from labdpd.dsp.spectrum import compute_band_spectrum
from labdpd.metrics.emissions import Emission, Emissions, compute_emissions
from labdpd.metrics.power import compute_papr_db
from labdpd.metrics.stitching import ObservedSpectrum
from labdpd.offline.demodulation.receiver import CarrierDemodulation
from labdpd.offline.power_scale import PowerScale
from labdpd.offline.second_channels import exclude_filtered_channels
from labdpd.signals.channel_plan import Band, ChannelPlan
from labdpd.signals.waveform import Waveform


@dataclass(frozen=True, eq=False)
class CarrierFigures:
    """The figures of one carrier.

    Attributes:
        offset_hz: The nominal center, relative to that of the recording.
        power_db: The power in the occupied bandwidth.
        demodulation: The EVM and the synchronization, or None without a test model.
    """

    offset_hz: float
    power_db: float
    demodulation: CarrierDemodulation | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class SignalFigures:
    """The figures of a recording's on-period. Every power, also within `emissions`, is in `scale.unit`.

    Attributes:
        scale: The unit of the powers.
        power_db: The mean power.
        papr_db: The PAPR.
        channel_plan: The carriers and the filters.
        observed: The spectrum, and the band that the receiver passed.
        emissions: The ACPR of the first and second adjacent channels, the gaps and the worst emission.
        carriers: The figures of each carrier, ascending.
    """

    scale: PowerScale
    power_db: float
    papr_db: float
    channel_plan: ChannelPlan
    observed: ObservedSpectrum = field(repr=False)
    emissions: Emissions
    carriers: tuple[CarrierFigures, ...]

    @property
    def worst_demodulation(self) -> CarrierDemodulation | None:
        """The demodulation with the highest EVM, or None without a test model."""
        return max(self._demodulations, key=lambda demodulation: demodulation.evm_percent, default=None)

    @property
    def evm_percent(self) -> float | None:
        """The demodulated EVM of the worst carrier, or None without a test model."""
        return worst.evm_percent if (worst := self.worst_demodulation) else None

    @property
    def diagnostics(self) -> list[Diagnostic]:
        """The diagnostics of the demodulation."""
        return [diagnostic for demodulation in self._demodulations for diagnostic in demodulation.diagnostics]

    def to_dict(self) -> dict[str, object]:
        """Return the keys that `analyze --json` has for one recording and for a pair."""
        emissions, worst = self.emissions, self.emissions.worst_emission
        return {
            **self._convert_power(self.power_db),
            "power_unit": self.scale.unit,
            "papr_db": self.papr_db,
            "acpr_lower_dbc": emissions.acpr.lower_dbc,
            "acpr_upper_dbc": emissions.acpr.upper_dbc,
            "acpr2_lower_dbc": emissions.acpr2.lower_dbc,
            "acpr2_upper_dbc": emissions.acpr2.upper_dbc,
            "worst_emission_dbc": worst.level_dbc if worst else None,
            "worst_emission_offset_hz": worst.band.center_hz if worst else None,
            "evm_percent": self.evm_percent,
            "carriers": [
                {
                    "offset_hz": carrier.offset_hz,
                    **self._convert_power(carrier.power_db),
                    "evm_percent": carrier.demodulation.evm_percent if carrier.demodulation else None,
                    "demodulation": carrier.demodulation.to_dict() if carrier.demodulation else None,
                }
                for carrier in self.carriers
            ],
            "gaps": [
                {
                    "low_hz": gap.band.low_hz,
                    "high_hz": gap.band.high_hz,
                    "aclr": list(map(self._convert_emission, gap.aclr)),
                    "caclr": list(map(self._convert_emission, gap.caclr)),
                    "worst_emission": self._convert_emission(gap.worst_emission) if gap.worst_emission else None,
                }
                for gap in emissions.gaps
            ],
        }

    @property
    def _demodulations(self) -> list[CarrierDemodulation]:
        return [carrier.demodulation for carrier in self.carriers if carrier.demodulation]

    def _convert_power(self, power_db: float) -> dict[str, float | None]:
        return {"power_db": power_db, "power_dbm": power_db if self.scale.unit == "dBm" else None}

    def _convert_emission(self, emission: Emission) -> dict[str, float | None]:
        return {
            "offset_hz": emission.band.center_hz,
            "width_hz": emission.band.width_hz,
            **self._convert_power(emission.power_dbm),
            "level_dbc": emission.level_dbc,
        }


def compute_signal_figures(
    waveform: Waveform,
    channel_plan: ChannelPlan,
    *,
    active_mask: BoolArray,
    observed_band: Band,
    scale: PowerScale,
    periodic: bool = False,
    demodulations: Sequence[CarrierDemodulation] = (),
) -> SignalFigures:
    """Measure a recording over its on-period.

    Args:
        waveform: The recording, with N samples.
        channel_plan: The carriers and the filters.
        active_mask: The on-period, shape (N,).
        observed_band: The band that the receiver passed. A figure that is not within it is None.
        scale: The power unit of the samples.
        periodic: Whether the recording is a whole number of periods.
        demodulations: The demodulation of each carrier, or nothing.
    """
    samples = waveform.samples
    spectrum = compute_band_spectrum(samples, waveform.sample_rate_hz, periodic=periodic, active_mask=active_mask)
    spectrum = replace(spectrum, power=spectrum.power * convert_db_to_power(scale.offset_db))
    observed_band = exclude_filtered_channels(
        samples, waveform.sample_rate_hz, channel_plan, active_mask, observed_band
    )
    emissions = compute_emissions(spectrum, channel_plan, observed_band)
    carriers = list(map(CarrierFigures, channel_plan.carrier_offsets_hz, emissions.carrier_powers_dbm, strict=True))
    for index, demodulation in enumerate(demodulations):
        carriers[index] = replace(carriers[index], offset_hz=demodulation.offset_hz, demodulation=demodulation)
    return SignalFigures(
        scale=scale,
        power_db=compute_active_power_db(samples, active_mask) + scale.offset_db,
        papr_db=compute_papr_db(samples, active_mask=active_mask),
        channel_plan=channel_plan,
        observed=ObservedSpectrum(spectrum, observed_band),
        emissions=emissions,
        carriers=tuple(carriers),
    )
