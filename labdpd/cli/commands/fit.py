"""The `labdpd fit` command."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from labdpd.cli.options import (
    BandwidthOption,
    InputRecordingArgument,
    JsonOption,
    OutputRateOption,
    ReportOption,
    SampleRateOption,
    parse_frequency_hz,
)
from labdpd.cli.output import print_json, print_summary
from labdpd.core.output_paths import validate_report_path
lazy from labdpd.offline.fit import fit_recordings
lazy from labdpd.offline.summary import summarize_fit
lazy from labdpd.report.recording_report import write_fit_report


def execute_fit(
    input_path: InputRecordingArgument,
    output_path: Annotated[
        Path, typer.Argument(metavar="OUTPUT", help="The amplifier's output recording. It need not be aligned.")
    ],
    *,
    role: Annotated[Literal["dpd", "pa"], typer.Option(help="Fit a predistorter or an amplifier model.")] = "dpd",
    sample_rate: SampleRateOption = None,
    output_rate: OutputRateOption = None,
    bandwidth: BandwidthOption = None,
    selection: Annotated[
        Literal["domp", "hc", "ls"], typer.Option(help="Term selection: DOMP, hill climbing, or none (least squares).")
    ] = "domp",
    max_coefficients: Annotated[
        int | None, typer.Option(metavar="N", help="The maximum number of complex coefficients.")
    ] = None,
    estimator: Annotated[
        str, typer.Option(metavar="NAME", help="ls, or an adaptive algorithm such as nlms or rls.")
    ] = "ls",
    model_path: Annotated[
        Path | None, typer.Option("--out", metavar="MODEL", help="Save the model to this JSON file.")
    ] = None,
    report_path: ReportOption = None,
    as_json: JsonOption = False,
) -> None:
    """Fit a predistorter or an amplifier model to two recordings.

    The NMSE is measured on held-out samples. With an adaptive estimator, the report shows the learning curve.

    \b
    Example:
      labdpd fit input.csv output.csv --sample-rate 983.04MHz --out dpd.json
    """
    validate_report_path(report_path, protected_paths=[model_path] if model_path else [])
    result = fit_recordings(
        input_path,
        output_path,
        role=role,
        model_path=model_path,
        sample_rate_hz=parse_frequency_hz("--sample-rate", sample_rate),
        output_rate_hz=parse_frequency_hz("--output-rate", output_rate),
        bandwidth_hz=parse_frequency_hz("--bandwidth", bandwidth),
        selection=selection,
        max_coefficients=max_coefficients,
        estimator=estimator,
    )
    if report_path:
        write_fit_report(report_path, result)
    if as_json:
        print_json(result.to_dict())
        return
    summary = summarize_fit(result)
    save_message = f"Saved the model to {model_path}." if model_path else "The model was not saved. Specify --out."
    print_summary(summary.headline, summary.metrics, [*summary.messages, save_message])
