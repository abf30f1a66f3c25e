"""The `labdpd analyze` command."""

from pathlib import Path
from typing import Annotated, TypedDict

import typer

from labdpd.cli.options import (
    JsonOption,
    OutputRateOption,
    ReportOption,
    SampleRateOption,
    parse_frequency_hz,
)
from labdpd.cli.output import print_json, print_summary
from labdpd.core.codes import CoreCode
from labdpd.core.errors import InputError
from labdpd.core.output_paths import validate_report_path
lazy from labdpd.core.units import HERTZ
lazy from labdpd.offline.analyze import analyze_qam_capture, analyze_recordings
lazy from labdpd.offline.capture_analysis import analyze_capture
lazy from labdpd.offline.summary import summarize_analysis, summarize_capture_analysis, summarize_qam_analysis
lazy from labdpd.report.recording_report import write_analysis_report, write_capture_report, write_qam_report


class _SignalOptions(TypedDict):
    """The arguments that describe the signal, for one recording and for a pair."""

    carrier_offsets_hz: list[float] | None
    test_model: str | None
    duplex: str | None
    subcarrier_spacing_hz: float | None


def execute_analyze(
    input_path: Annotated[
        Path,
        typer.Argument(
            metavar="INPUT",
            help="One recording, or with OUTPUT the amplifier's input. FILE:NAME selects a variable or columns.",
        ),
    ],
    output_path: Annotated[
        Path | None,
        typer.Argument(metavar="[OUTPUT]", help="The amplifier's output recording. It need not be aligned."),
    ] = None,
    *,
    sample_rate: SampleRateOption = None,
    output_rate: OutputRateOption = None,
    bandwidth: Annotated[
        str | None,
        typer.Option(
            metavar="FREQ", help="The channel bandwidth of a carrier. With OUTPUT, it is estimated by default."
        ),
    ] = None,
    carrier_offsets: Annotated[
        str | None,
        typer.Option(metavar="LIST", help="The center of each carrier, as in -20MHz,20MHz. Default: detected."),
    ] = None,
    test_model: Annotated[
        str | None, typer.Option(metavar="NAME", help="Demodulate the NR test model tm1.1, tm3.1, tm3.1a or tm3.1b.")
    ] = None,
    duplex: Annotated[
        str | None, typer.Option(metavar="MODE", help="fdd or tdd, for --test-model. Default: detected.")
    ] = None,
    subcarrier_spacing: Annotated[
        str | None, typer.Option(metavar="FREQ", help="15kHz, 30kHz or 60kHz, for --test-model. Default: detected.")
    ] = None,
    qam_order: Annotated[
        int | None,
        typer.Option("--qam", metavar="ORDER", help="Analyze INPUT alone as single-carrier 4, 16, 64 or 256QAM."),
    ] = None,
    symbol_rate: Annotated[
        str | None, typer.Option(metavar="RATE", help="The symbol rate for --qam. Default: estimated.")
    ] = None,
    report_path: ReportOption = None,
    as_json: JsonOption = False,
) -> None:
    """Measure the power, emissions and EVM of one recording, or the linearity of a pair.

    One recording needs --bandwidth, and gives its power, PAPR, ACPR and other emissions. Two recordings are aligned,
    and also give the NMSE and a diagnosis. --test-model adds the demodulated EVM of each NR carrier. With --qam, it
    measures the EVM of one capture with a blind equalizer.

    \b
    Examples:
      labdpd analyze capture.iq.tar --bandwidth 20MHz
      labdpd analyze capture.iq.tar --bandwidth 100MHz --test-model tm3.1a
      labdpd analyze input.wv output.iq.tar --bandwidth 20MHz
      labdpd analyze capture.iq.tar --qam 16
    """
    validate_report_path(report_path)
    sample_rate_hz = parse_frequency_hz("--sample-rate", sample_rate)
    bandwidth_hz = parse_frequency_hz("--bandwidth", bandwidth)
    signal_options = _SignalOptions(
        carrier_offsets_hz=_parse_offsets_hz(carrier_offsets),
        test_model=test_model,
        duplex=duplex,
        subcarrier_spacing_hz=parse_frequency_hz("--subcarrier-spacing", subcarrier_spacing),
    )
    has_qam_option = qam_order is not None or symbol_rate is not None
    if output_path is not None and not has_qam_option:
        result = analyze_recordings(
            input_path,
            output_path,
            sample_rate_hz=sample_rate_hz,
            output_rate_hz=parse_frequency_hz("--output-rate", output_rate),
            bandwidth_hz=bandwidth_hz,
            **signal_options,
        )
        if report_path:
            write_analysis_report(report_path, result)
        json_object, summary = result.to_dict(), summarize_analysis(result)
    elif output_path is None and bandwidth_hz is not None and not has_qam_option and output_rate is None:
        capture_result = analyze_capture(
            input_path, bandwidth_hz=bandwidth_hz, sample_rate_hz=sample_rate_hz, **signal_options
        )
        if report_path:
            write_capture_report(report_path, capture_result)
        json_object, summary = capture_result.to_dict(), summarize_capture_analysis(capture_result)
    elif output_path is None and qam_order is not None and not any(signal_options.values()):
        symbol_rate_hz = parse_frequency_hz("--symbol-rate", symbol_rate)
        qam_result = analyze_qam_capture(
            input_path, qam_order, sample_rate_hz=sample_rate_hz, symbol_rate_hz=symbol_rate_hz
        )
        if report_path:
            write_qam_report(report_path, qam_result)
        json_object, summary = qam_result.to_dict(), summarize_qam_analysis(qam_result)
    else:
        raise InputError(
            "Specify one recording with either --bandwidth or --qam, or INPUT and OUTPUT. --output-rate requires "
            "OUTPUT, --symbol-rate requires --qam, and --qam excludes the NR options and --carrier-offsets.",
            code=CoreCode.USAGE_ERROR,
        )
    if as_json:
        print_json(json_object)
    else:
        print_summary(summary.headline, summary.metrics, summary.messages)


def _parse_offsets_hz(text: str | None) -> list[float] | None:
    """Parse frequencies that commas separate. Brackets are optional, so that a setup's list can be pasted."""
    if text is None:
        return None
    try:
        return [HERTZ.parse(item.strip()) for item in text.strip("[] ").split(",")]
    except InputError as error:
        raise InputError(f"--carrier-offsets: {error}", code=error.code) from None
