"""The emission figures of a row, from its stitched spectrum."""

from labdpd.config.schema.setup import Setup
from labdpd.core.decibels import convert_db_to_power
from labdpd.core.diagnostics import Diagnostic
from labdpd.core.errors import InputError
from labdpd.core.formatting import format_offset
from labdpd.dsp.arrays import Samples
from labdpd.dsp.spectrum import Spectrum, compute_band_spectrum
from labdpd.metrics.emissions import Emission, Emissions
from labdpd.metrics.masks import EmissionMask, MaskName, build_emission_mask
from labdpd.metrics.stitching import rebin_spectrum, select_bin_hz
from labdpd.results.codes import ResultCode
from labdpd.results.records import CarrierRecord, EmissionRecord, GapRecord, ResultRow
from labdpd.signals.channel_plan import Band, ChannelPlan
from labdpd.signals.stimulus import Stimulus

DEFAULT_NR_MASK: MaskName = "nr-wide-area-a"
# The stated accuracy of a figure. In a flat spectrum, some position of the filter always reads above the ACPR.
EMISSION_TOLERANCE_DB = 0.5
MAX_EXACT_BIN_COUNT = 1 << 18  # 4 MiB for each capture of a row


def compute_stimulus_spectrum(stimulus: Stimulus, samples: Samples) -> Spectrum:
    """Return the on-period spectrum of one period, shape (N,), with merged bins if the period is long."""
    spectrum = compute_band_spectrum(samples, stimulus.sample_rate_hz, periodic=True, active_mask=stimulus.active_mask)
    if len(spectrum.power) <= MAX_EXACT_BIN_COUNT:
        return spectrum
    return rebin_spectrum(
        spectrum, Band.from_center(0.0, stimulus.sample_rate_hz), select_bin_hz(stimulus.sample_rate_hz)
    )


def select_mask(setup: Setup, stimulus: Stimulus) -> EmissionMask | None:
    """Return the mask of `limits.preset`, or else the default mask of an NR signal to which it applies."""
    name = setup.limits.preset or (DEFAULT_NR_MASK if stimulus.modulation else None)
    try:
        return build_emission_mask(name, stimulus.channel_plan.bandwidth_hz, setup.carrier_hz) if name else None
    except InputError:  # only for the default, because the setup's validation rejects such a preset
        return None


def summarize_emissions(
    emissions: Emissions, stimulus: Stimulus, observed_band: Band, carrier_evms_percent: list[float]
) -> dict[str, object]:
    """Return the row's attributes by name, except for the ACPR. Frequencies are offsets from the setup's carrier."""
    margin, worst, shift_hz = emissions.mask_margin, emissions.worst_emission, stimulus.frequency_offset_hz
    offsets_hz = stimulus.channel_plan.carrier_offsets_hz

    def convert_emission(emission: Emission) -> EmissionRecord:
        return EmissionRecord(
            offset_hz=emission.band.center_hz + shift_hz,
            width_hz=emission.band.width_hz,
            power_dbm=emission.power_dbm,
            level_dbc=emission.level_dbc,
        )

    return {
        "frequency_offset_hz": shift_hz,
        "emission_band_hz": (observed_band.low_hz + shift_hz, observed_band.high_hz + shift_hz),
        "acpr2_lower_dbc": emissions.acpr2.lower_dbc,
        "acpr2_upper_dbc": emissions.acpr2.upper_dbc,
        "sem_margin_db": margin.margin_db if margin else None,
        "sem_offset_hz": margin.band.center_hz + shift_hz if margin else None,
        "worst_emission_dbc": worst.level_dbc if worst else None,
        "worst_emission_offset_hz": worst.band.center_hz + shift_hz if worst else None,
        "evm_percent": max(carrier_evms_percent),
        "carriers": [
            CarrierRecord(offset_hz=offset_hz + shift_hz, power_dbm=power_dbm, evm_percent=evm_percent)
            for offset_hz, power_dbm, evm_percent in zip(
                offsets_hz, emissions.carrier_powers_dbm, carrier_evms_percent, strict=True
            )
        ],
        "gaps": [
            GapRecord(
                low_hz=gap.band.low_hz + shift_hz,
                high_hz=gap.band.high_hz + shift_hz,
                aclr=list(map(convert_emission, gap.aclr)),
                caclr=list(map(convert_emission, gap.caclr)),
                worst_emission=convert_emission(gap.worst_emission) if gap.worst_emission else None,
            )
            for gap in emissions.gaps
        ],
    }


def list_measured_filters(emissions: Emissions, channel_plan: ChannelPlan) -> list[tuple[str, Emission]]:
    """Return each observed filter beyond the first adjacent channels, with the name of its figure.

    The level of the mask's filter is relative to its limit.
    """
    powers_dbm = emissions.carrier_powers_dbm
    levels_dbc = (emissions.acpr2.lower_dbc, emissions.acpr2.upper_dbc)
    sides = zip(channel_plan.get_adjacent_bands(2), levels_dbc, (powers_dbm[0], powers_dbm[-1]), strict=True)
    filters = [
        ("acpr2", Emission(band, carrier_dbm + level_dbc, level_dbc))
        for band, level_dbc, carrier_dbm in sides
        if level_dbc is not None
    ]
    for gap in emissions.gaps:
        filters += [("aclr", emission) for emission in gap.aclr] + [("caclr", emission) for emission in gap.caclr]
        filters += [("gap_emission", gap.worst_emission)] if gap.worst_emission else []
    if emissions.worst_emission:
        filters.append(("worst_emission", emissions.worst_emission))
    if margin := emissions.mask_margin:
        filters.append(("sem", Emission(margin.band, margin.limit_dbm - margin.margin_db, -margin.margin_db)))
    return filters


def diagnose_worst_emission(row: ResultRow, emission: Emission | None, spectrum: Spectrum) -> list[Diagnostic]:
    """Return a diagnostic if `emission`, the worst of `spectrum` in mW, is above each observed ACPR of `row`."""
    acpr_dbc = max((level for level in (row.acpr_lower_dbc, row.acpr_upper_dbc) if level is not None), default=None)
    if emission is None or acpr_dbc is None or emission.level_dbc <= acpr_dbc + EMISSION_TOLERANCE_DB:
        return []

    def is_mostly_outside(bandwidth_hz: float) -> bool:
        inside = emission.band.intersect_band(Band.from_center(0.0, bandwidth_hz))
        inside_mw = spectrum.compute_band_power(inside.center_hz, inside.width_hz)
        return inside_mw < convert_db_to_power(emission.power_dbm) / 2

    offset_hz = emission.band.center_hz + row.frequency_offset_hz
    message = (
        f"The emission at {format_offset(offset_hz)} is {emission.level_dbc:.1f} dBc, "
        f"{emission.level_dbc - acpr_dbc:.1f} dB above the ACPR."
    )
    if row.generator_bandwidth_hz and is_mostly_outside(row.generator_bandwidth_hz):
        message += (
            f" It lies outside the generator's bandwidth of {row.generator_bandwidth_hz / 1e6:.4g} MHz at this sample "
            f"rate, where no predistorter can act. Correcting it takes {2 * max(map(abs, emission.band)) / 1e6:.4g} "
            "MHz. Raise the sample rate if the generator allows it, lower amplifier.output_power, or filter the output."
        )
        return [Diagnostic(ResultCode.EMISSION_OUTSIDE_GENERATOR_BANDWIDTH, message)]
    if row.capture_bandwidth_hz and is_mostly_outside(row.capture_bandwidth_hz):
        message += (
            f" It lies outside the analyzer's bandwidth of {row.capture_bandwidth_hz / 1e6:.4g} MHz, so the training "
            "captures do not contain it."
        )
    return [Diagnostic(ResultCode.EMISSION_ABOVE_ACPR, message)]
