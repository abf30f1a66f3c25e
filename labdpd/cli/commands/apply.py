"""The `labdpd apply` command."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from labdpd.cli.operating_point import (
    CarrierOption,
    DrainVoltageOption,
    OutputPowerOption,
    QuiescentCurrentOption,
    parse_operating_point,
)
from labdpd.cli.options import JsonOption, ModelArgument, SampleRateOption, parse_frequency_hz
from labdpd.cli.output import print_json, print_summary
lazy from labdpd.offline.apply import ApplyResult, apply_model


def execute_apply(
    model_path: ModelArgument,
    input_path: Annotated[Path, typer.Argument(metavar="INPUT", help="The waveform file, of any length.")],
    *,
    output_path: Annotated[
        Path, typer.Option("--out", metavar="FILE", help="The output file. Its extension selects the format.")
    ],
    sample_rate: SampleRateOption = None,
    scale: Annotated[
        Literal["auto", "as-is", "rms"],
        typer.Option(help="Process the samples unscaled, or at the training RMS. auto decides by the file's unit."),
    ] = "auto",
    periodic: Annotated[
        bool | None,
        typer.Option(
            "--loop/--no-loop",
            help="Treat the waveform as periodic. Default: if it is continuous at the wrap and FILE is .wv, .bin or "
            ".wfm.",
        ),
    ] = None,
    full_scale: Annotated[
        float | None,
        typer.Option(metavar="X", help="For integer formats, the magnitude of code 32767. Default: the peak."),
    ] = None,
    output_power: OutputPowerOption = None,
    carrier: CarrierOption = None,
    drain_voltage: DrainVoltageOption = None,
    quiescent_current: QuiescentCurrentOption = None,
    as_json: JsonOption = False,
) -> None:
    """Process a waveform file with a model.

    The output has the unit of the input. Integer formats are never clipped.

    \b
    Example:
      labdpd apply dpd.json signal.wv --out predistorted.wv
    """
    result = apply_model(
        model_path,
        input_path,
        output_path,
        sample_rate_hz=parse_frequency_hz("--sample-rate", sample_rate),
        scale=scale,
        periodic=periodic,
        full_scale=full_scale,
        operating_point=parse_operating_point(
            output_power_dbm=output_power, carrier_hz=carrier, drain_v=drain_voltage, quiescent_a=quiescent_current
        ),
    )
    if as_json:
        print_json(result.to_dict())
    else:
        _print_result(result)


def _print_result(result: ApplyResult) -> None:
    metrics = [
        ("Average power change", f"{result.rms_change_db:+.2f} dB"),
        ("Peak power change", f"{result.peak_change_db:+.2f} dB"),
    ]
    if result.duty_cycle < 1:
        metrics.append(("Duty cycle", f"{result.duty_cycle:.1%}"))
    messages = [diagnostic.message for diagnostic in result.diagnostics]
    if result.full_scale is not None:
        metrics.append(("Full scale", f"{result.full_scale:.9g} in the input's unit"))
        messages.append(
            f"A generator's level setting is the average power, so change it by {result.rms_change_db:+.2f} dB for "
            "this file."
        )
    print_summary(f"Wrote {result.sample_count:,} samples to {result.output_path}.", metrics, messages)
