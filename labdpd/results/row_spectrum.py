"""The absolute spectrum of a row, stitched from its stored captures."""

from collections.abc import Iterable

from labdpd.core.decibels import convert_db_to_power
from labdpd.dsp.spectrum import Spectrum
from labdpd.metrics.stitching import (
    ObservedSpectrum,
    compute_unaligned_spectrum,
    extend_spectrum,
    rebin_spectrum,
    select_bin_hz,
)
from labdpd.results.records import ResultRow
from labdpd.results.run_directory import RunDirectory
from labdpd.signals.channel_plan import Band
from labdpd.signals.stimulus import Stimulus

# Of the capture's bandwidth. A filter edge that is estimated this close to the analyzer's own edge is that edge.
FILTER_EDGE_TOLERANCE = 0.05


def stitch_row_spectrum(
    row: ResultRow, stimulus: Stimulus, spectra: Iterable[Spectrum], directory: RunDirectory
) -> ObservedSpectrum:
    """Return the spectrum of a row's on-period, in mW at the amplifier's output.

    Args:
        row: A row with its output power.
        stimulus: The row's stimulus.
        spectra: The on-period spectra of the row's ordinary captures, at any common scale. They are averaged.
        directory: The run directory that holds the retuned captures.
    """
    assert row.output_power_dbm is not None
    sample_rate_hz = stimulus.sample_rate_hz
    bandwidth_hz = row.capture_bandwidth_hz or row.passband_hz or sample_rate_hz
    sampled_band, bin_hz = Band.from_center(0.0, sample_rate_hz), select_bin_hz(sample_rate_hz)
    first, *others = (rebin_spectrum(spectrum, sampled_band, bin_hz) for spectrum in spectra)
    power = sum((spectrum.power for spectrum in others), first.power)
    spectrum = Spectrum(first.frequency_hz, power * (convert_db_to_power(row.output_power_dbm) / power.sum()))

    # Beyond a filter in the RF path, a retuned capture would read too low.
    flat_band = Band.from_center(0.0, bandwidth_hz)
    filter_band = row.observed_band or flat_band
    tolerance_hz = FILTER_EDGE_TOLERANCE * bandwidth_hz
    is_lower_filtered = filter_band.low_hz > flat_band.low_hz + tolerance_hz
    is_upper_filtered = filter_band.high_hz < flat_band.high_hz - tolerance_hz
    band = Band(
        filter_band.low_hz if is_lower_filtered else flat_band.low_hz,
        filter_band.high_hz if is_upper_filtered else flat_band.high_hz,
    )
    observed = ObservedSpectrum(spectrum, band)
    for record in sorted(row.retuned_captures, key=lambda record: abs(record.offset_hz)):
        if is_lower_filtered if record.offset_hz < 0 else is_upper_filtered:
            continue
        capture = directory.load_capture(record.capture_file)
        retuned = compute_unaligned_spectrum(capture, sample_rate_hz, stimulus.active_mask)
        observed = extend_spectrum(observed, retuned, record.offset_hz, bandwidth_hz)
    return observed
