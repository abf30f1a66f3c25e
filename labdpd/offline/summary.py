"""Text summaries of fit and analysis results, which the terminal and the HTML report both show."""

from collections.abc import Iterable
from dataclasses import dataclass

from labdpd.core.formatting import format_offset
from labdpd.offline.recording_pair import RecordingPair
from labdpd.offline.signal_figures import SignalFigures
lazy from labdpd.offline.analyze import AnalysisResult, QamAnalysisResult
lazy from labdpd.offline.capture_analysis import CaptureAnalysisResult
lazy from labdpd.offline.fit import FitResult

# A label, a value that is None if it was not measured, and a `str.format` template.
type _Metric = tuple[str, float | None, str]


@dataclass(frozen=True)
class ResultSummary:
    """A result formatted for display.

    Attributes:
        headline: The main metric as one sentence.
        metrics: Pairs of a label and a value with its unit.
        messages: Diagnostics and explanations.
    """

    headline: str
    metrics: tuple[tuple[str, str], ...]
    messages: tuple[str, ...]


def summarize_fit(result: FitResult) -> ResultSummary:
    """Format the result of `fit_recordings`."""
    model_type = "Amplifier model" if result.model.role == "pa" else "Predistorter, scored as the amplifier's inverse"
    metrics: list[_Metric] = [
        ("Coefficients", result.coefficient_count, "{}"),
        ("Held-out samples", len(result.held_out_target), "{:,}"),
        *_list_alignment_metrics(result.recordings),
    ]
    nmse = _format_nmse(result.nmse_db, result.recordings)
    messages = [result.search.stopped, *(diagnostic.message for diagnostic in result.diagnostics)]
    if prediction := result.prediction:
        metrics += [
            ("Amplifier model's held-out NMSE", prediction.amplifier_nmse_db, "{:.2f} dB"),
            ("Predicted NMSE", prediction.nmse_db, "{:.1f} dB"),
            ("Predicted ACPR", prediction.acpr_dbc, "{:.1f} dBc"),
        ]
        if prediction.nmse_db is not None or prediction.acpr_dbc is not None:
            messages.append(
                "The prediction is for a signal with the recording's level and peaks. Higher peaks degrade it."
            )
        if prediction.acpr_dbc is not None:
            messages.append(result.recordings.channel_plan.describe_filters())
    return ResultSummary(
        headline=f"{model_type}: held-out NMSE {nmse} with {result.coefficient_count} coefficients.",
        metrics=_format_metrics(metrics),
        messages=tuple(messages),
    )


def summarize_analysis(result: AnalysisResult) -> ResultSummary:
    """Format the result of `analyze_recordings`."""
    recordings = result.recordings
    metrics: list[_Metric] = [
        *_list_alignment_metrics(recordings),
        ("Gain, in the files' units", recordings.gain_db, "{:.2f} dB"),
        ("Compression", result.compression_db, "{:.1f} dB"),
        ("Input PAPR", result.input_papr_db, "{:.1f} dB"),
        ("Output PAPR", result.output_papr_db, "{:.1f} dB"),
        ("Channel bandwidth", recordings.channel_plan.bandwidth_hz, "{:,.0f} Hz"),
        ("Output power", result.figures.power_db, f"{{:z.2f}} {result.figures.scale.unit}"),
        *_list_emission_metrics(result.figures),
        *_list_carrier_metrics(result.figures),
        ("In-band error", result.in_band_error_percent, "{:.2f} %"),
    ]
    has_fault = result.diagnostics or result.error_budget.has_fault
    messages = [] if has_fault else ["No fault was detected in the recordings."]
    messages += [diagnostic.message for diagnostic in result.diagnostics]
    messages += [result.error_budget.message, recordings.channel_plan.describe_filters()]
    messages.append(result.figures.scale.description)
    return ResultSummary(
        headline=f"NMSE {_format_nmse(result.nmse_db, recordings)}.",
        metrics=_format_metrics(metrics),
        messages=tuple(messages),
    )


def summarize_capture_analysis(result: CaptureAnalysisResult) -> ResultSummary:
    """Format the result of `analyze_capture`."""
    figures = result.figures
    acpr_dbc = figures.emissions.acpr.worst_dbc
    clauses = [
        f"Power {figures.power_db:z.2f} {figures.scale.unit}",
        "ACPR not observed" if acpr_dbc is None else f"ACPR {acpr_dbc:.1f} dBc",
    ]
    if figures.evm_percent is not None:
        clauses.append(f"EVM {figures.evm_percent:.2f} %")
    metrics: list[_Metric] = [
        ("Samples", result.sample_count, "{:,}"),
        ("Sample rate", result.sample_rate_hz, "{:,.0f} Hz"),
        ("Duty cycle", result.duty_cycle if result.duty_cycle < 1 else None, "{:.1%}"),
        ("PAPR", figures.papr_db, "{:.1f} dB"),
        *_list_emission_metrics(figures),
        *_list_carrier_metrics(figures),
    ]
    if worst := figures.worst_demodulation:
        metrics += [
            ("Frequency offset", worst.frequency_offset_hz, "{:z,.0f} Hz"),
            ("Sample clock offset", worst.clock_offset_ppm, "{:z.1f} ppm"),
        ]
    return ResultSummary(
        headline=f"{', '.join(clauses)}.",
        metrics=_format_metrics(metrics),
        messages=(*(diagnostic.message for diagnostic in result.diagnostics), *list_capture_notes(result)),
    )


def list_capture_notes(result: CaptureAnalysisResult) -> list[str]:
    """Return the demodulated signal, the observed band, the filters and the power unit, as one sentence each."""
    figures = result.figures
    notes = []
    if carrier := figures.worst_demodulation:
        settings = carrier.settings
        notes.append(
            f"Demodulated {carrier.ofdm_symbol_count:,} OFDM symbols of {settings.test_model}, "
            f"{settings.duplex or 'fdd or tdd'}, at {(settings.subcarrier_spacing_hz or 0) / 1e3:g} kHz."
        )
    band = figures.observed.band
    return [
        *notes,
        f"Observed band: {format_offset(band.low_hz)} to {format_offset(band.high_hz)}.",
        figures.channel_plan.describe_filters(),
        figures.scale.description,
    ]


def summarize_qam_analysis(result: QamAnalysisResult) -> ResultSummary:
    """Format the result of `analyze_qam_capture`."""
    metrics: list[_Metric] = [
        ("Symbol rate", result.symbol_rate_hz, "{:,.0f} Hz"),
        ("Frequency offset", result.frequency_offset_hz, "{:,.1f} Hz"),
    ]
    return ResultSummary(
        headline=f"Blind EVM {result.evm_percent:.2f} % over {len(result.symbols):,} symbols of {result.order}QAM.",
        metrics=_format_metrics(metrics),
        messages=tuple(diagnostic.message for diagnostic in result.diagnostics),
    )


def _list_alignment_metrics(recordings: RecordingPair) -> list[_Metric]:
    return [
        ("Aligned samples", recordings.sample_count, "{:,}"),
        ("Delay", recordings.delay_samples, "{:.3f} samples"),
        ("Frequency offset", recordings.frequency_offset_hz, "{:,.1f} Hz"),
        ("Duty cycle", recordings.duty_cycle if recordings.duty_cycle < 1 else None, "{:.1%}"),
    ]


def _list_emission_metrics(figures: SignalFigures) -> list[_Metric]:
    emissions = figures.emissions
    located_emissions = [
        (name, emission)
        for gap in emissions.gaps
        for name, channels in (("Gap ACLR", gap.aclr), ("CACLR", gap.caclr), ("Worst in the gap", [gap.worst_emission]))
        for emission in channels
    ]
    return [
        ("ACPR lower", emissions.acpr.lower_dbc, "{:.1f} dBc"),
        ("ACPR upper", emissions.acpr.upper_dbc, "{:.1f} dBc"),
        ("ACPR2 lower", emissions.acpr2.lower_dbc, "{:.1f} dBc"),
        ("ACPR2 upper", emissions.acpr2.upper_dbc, "{:.1f} dBc"),
        *(
            (name, emission.level_dbc, f"{{:.1f}} dBc at {format_offset(emission.band.center_hz)}")
            for name, emission in (*located_emissions, ("Worst emission", emissions.worst_emission))
            if emission
        ),
    ]


def _list_carrier_metrics(figures: SignalFigures) -> list[_Metric]:
    metrics: list[_Metric] = []
    for carrier in figures.carriers:
        suffix = f" at {format_offset(carrier.offset_hz)}" if len(figures.carriers) > 1 else ""
        metrics.append((f"Carrier power{suffix}", carrier.power_db, f"{{:z.2f}} {figures.scale.unit}"))
        if carrier.demodulation:
            metrics.append((f"EVM{suffix}", carrier.demodulation.evm_percent, "{:.2f} %"))
    return metrics


def _format_nmse(nmse_db: float, recordings: RecordingPair) -> str:
    if recordings.observes_adjacent_channels and not recordings.is_band_limited:
        return f"{nmse_db:.2f} dB"
    band = recordings.observed_band
    return f"{nmse_db:.2f} dB from {band.low_hz / 1e6:+.3g} to {band.high_hz / 1e6:+.3g} MHz"


def _format_metrics(metrics: Iterable[_Metric]) -> tuple[tuple[str, str], ...]:
    return tuple((label, template.format(value)) for label, value, template in metrics if value is not None)
