"""Linearity metrics of a pair of recordings, or of one QAM capture without a reference."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path

from labdpd.core.diagnostics import Diagnostic, deduplicate_diagnostics
from labdpd.dsp.arrays import Samples
from labdpd.formats.reader import read
from labdpd.metrics.am_am import compute_observed_compression_db
from labdpd.metrics.error_budget import ErrorBudget, compute_error_budget
from labdpd.metrics.evm import compute_in_band_error_percent
from labdpd.metrics.nmse import compute_nmse_db
from labdpd.metrics.power import compute_papr_db
from labdpd.offline.demodulation.receiver import demodulate_capture, parse_nr_settings
from labdpd.offline.recording_pair import RecordingPair, diagnose_missing_band, read_recording_pair
from labdpd.offline.signal_figures import SignalFigures, compute_signal_figures
from labdpd.signals.waveform import Waveform
lazy from labdpd.metrics.blind_evm import compute_blind_evm


@dataclass(frozen=True, eq=False, kw_only=True)
class AnalysisResult:
    """The result of `analyze_recordings`.

    Every metric covers the on-period. The ACPR and the in-band error are None for a band that was not observed.

    Attributes:
        recordings: The aligned samples, with the delay, the gain and the channel plan.
        figures: The output's power, emissions and demodulated EVM.
        nmse_db: The NMSE of the output against the input, after removal of the complex gain.
        compression_db: The gain compression at the peaks, or None if the input's envelope stays near its peak.
        input_papr_db: The PAPR of the input.
        output_papr_db: The PAPR of the output.
        acpr_lower_dbc: The output's ACPR in the lower adjacent channel.
        acpr_upper_dbc: The output's ACPR in the upper adjacent channel.
        in_band_error_percent: The RMS error within the occupied bandwidth.
        error_budget: The contribution of each cause to the NMSE.
        diagnostics: The faults in the recordings, and the reason for any missing metric.
    """

    recordings: RecordingPair = field(repr=False)
    figures: SignalFigures
    nmse_db: float
    compression_db: float | None
    input_papr_db: float
    output_papr_db: float
    acpr_lower_dbc: float | None
    acpr_upper_dbc: float | None
    in_band_error_percent: float | None
    error_budget: ErrorBudget
    diagnostics: tuple[Diagnostic, ...]

    def to_dict(self) -> dict[str, object]:
        """Return the keys of `labdpd analyze --json`."""
        channel_plan = self.recordings.channel_plan
        return (
            self.recordings.to_dict()
            | self.figures.to_dict()
            | {
                "nmse_db": self.nmse_db,
                "gain_db": self.recordings.gain_db,
                "compression_db": self.compression_db,
                "input_papr_db": self.input_papr_db,
                "output_papr_db": self.output_papr_db,
                "bandwidth_hz": channel_plan.bandwidth_hz,
                "occupied_hz": channel_plan.occupied_hz,
                "in_band_error_percent": self.in_band_error_percent,
                "limited_by": self.error_budget.message,
                "error_shares_db": self.error_budget.shares_db,
                "diagnostics": [diagnostic.to_dict() for diagnostic in self.diagnostics],
            }
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class QamAnalysisResult:
    """The result of `analyze_qam_capture`.

    Attributes:
        path: The capture file.
        order: The number of constellation points.
        evm_percent: The RMS distance of the equalized symbols from the nearest constellation point.
        symbol_rate_hz: The estimated symbol rate.
        frequency_offset_hz: The estimated carrier offset.
        symbols: The equalized symbols at unit mean power, shape (symbol_count,).
        diagnostics: Empty, because every fault that the equalizer detects raises an error.
    """

    path: Path
    order: int
    evm_percent: float
    symbol_rate_hz: float
    frequency_offset_hz: float
    symbols: Samples = field(repr=False)
    diagnostics: tuple[Diagnostic, ...] = ()

    def to_dict(self) -> dict[str, object]:
        """Return the keys of `labdpd analyze --qam ORDER --json`."""
        return {
            "evm_percent": self.evm_percent,
            "symbol_rate_hz": self.symbol_rate_hz,
            "frequency_offset_hz": self.frequency_offset_hz,
            "symbols": len(self.symbols),
            "diagnostics": [diagnostic.to_dict() for diagnostic in self.diagnostics],
        }


def analyze_recordings(  # noqa: PLR0913 (one parameter for each option of the command)
    input_path: str | PathLike[str],
    output_path: str | PathLike[str],
    *,
    sample_rate_hz: float | None = None,
    output_rate_hz: float | None = None,
    bandwidth_hz: float | None = None,
    carrier_offsets_hz: Sequence[float] | None = None,
    test_model: str | None = None,
    duplex: str | None = None,
    subcarrier_spacing_hz: float | None = None,
) -> AnalysisResult:
    """Align an amplifier's input and output recordings and measure its linearity, as `labdpd analyze` does.

    Args:
        input_path: The amplifier's input. "FILE:NAME" selects a variable or columns.
        output_path: The amplifier's output, with any delay, gain and length.
        sample_rate_hz: The sample rate of files that store none. It must match a stored rate.
        output_rate_hz: Replaces `sample_rate_hz` for the output.
        bandwidth_hz: The channel bandwidth. By default it is estimated from the input's spectrum.
        carrier_offsets_hz: The center of each carrier. By default the carriers are detected.
        test_model: The NR test model, for the demodulated EVM of the output. See `analyze_capture`.
        duplex: "fdd" or "tdd". By default it is detected.
        subcarrier_spacing_hz: 15, 30 or 60 kHz. By default it is detected.

    Returns:
        The metrics and the diagnostics.

    Raises:
        InputError: If a file cannot be read, the recordings are unrelated, an argument is invalid, or the output
            is not the test model.
    """
    settings = parse_nr_settings(test_model, duplex, subcarrier_spacing_hz, bandwidth_hz)
    recordings = read_recording_pair(
        Path(input_path),
        Path(output_path),
        sample_rate_hz=sample_rate_hz,
        output_rate_hz=output_rate_hz,
        bandwidth_hz=bandwidth_hz,
        carrier_offsets_hz=carrier_offsets_hz,
    )
    reference, measured = recordings.input_samples, recordings.output_samples
    sample_rate_hz, channel_plan = recordings.sample_rate_hz, recordings.channel_plan
    mask, periodic, observed_band = recordings.active_mask, recordings.periodic, recordings.observed_band
    figures = compute_signal_figures(
        Waveform(measured, sample_rate_hz),
        channel_plan,
        active_mask=mask,
        periodic=periodic,
        observed_band=observed_band,
        scale=recordings.output_scale.apply_gain(recordings.gain_db),
        demodulations=demodulate_capture(measured, sample_rate_hz, channel_plan, settings, mask) if settings else (),
    )
    diagnostics = [*recordings.diagnostics, *diagnose_missing_band(recordings), *figures.diagnostics]
    in_band_error_percent = None
    if all(map(observed_band.contains_band, channel_plan.carrier_bands)):
        in_band_error_percent = compute_in_band_error_percent(
            reference, measured, sample_rate_hz, channel_plan, periodic=periodic, active_mask=mask
        )
    return AnalysisResult(
        recordings=recordings,
        figures=figures,
        nmse_db=compute_nmse_db(reference, measured, active_mask=mask),
        compression_db=compute_observed_compression_db(reference, measured, mask),
        input_papr_db=compute_papr_db(reference, active_mask=mask),
        output_papr_db=figures.papr_db,
        acpr_lower_dbc=figures.emissions.acpr.lower_dbc,
        acpr_upper_dbc=figures.emissions.acpr.upper_dbc,
        in_band_error_percent=in_band_error_percent,
        error_budget=compute_error_budget(reference, measured, sample_rate_hz=sample_rate_hz),
        diagnostics=tuple(deduplicate_diagnostics(diagnostics)),
    )


def analyze_qam_capture(
    path: str | PathLike[str],
    order: int,
    *,
    sample_rate_hz: float | None = None,
    symbol_rate_hz: float | None = None,
) -> QamAnalysisResult:
    """Measure the EVM of a single-carrier QAM capture with a blind equalizer, as `labdpd analyze --qam` does.

    Args:
        path: The capture, with at least 1000 symbols. "FILE:NAME" selects a variable or columns.
        order: The number of points of the square constellation: 4, 16, 64 or 256.
        sample_rate_hz: The sample rate, if the file stores none.
        symbol_rate_hz: The nominal symbol rate. By default it is estimated.

    Returns:
        The EVM and the equalized symbols.

    Raises:
        InputError: If the file cannot be read or is too short, or if the equalizer does not converge.
    """
    waveform = read(path, sample_rate_hz=sample_rate_hz)
    measurement = compute_blind_evm(waveform.samples, waveform.sample_rate_hz, order, symbol_rate_hz)
    return QamAnalysisResult(
        path=Path(path),
        order=order,
        evm_percent=measurement.evm_percent,
        symbol_rate_hz=measurement.symbol_rate_hz,
        frequency_offset_hz=measurement.frequency_offset_hz,
        symbols=measurement.symbols,
    )
