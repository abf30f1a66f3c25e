"""The `labdpd export` command."""

from pathlib import Path
from typing import Annotated

import typer

from labdpd.cli.operating_point import (
    CarrierOption,
    DrainVoltageOption,
    OutputPowerOption,
    QuiescentCurrentOption,
    parse_operating_point,
)
from labdpd.cli.options import JsonOption, ModelArgument
from labdpd.cli.output import print_json, print_summary
lazy from labdpd.export.api import export_model
lazy from labdpd.export.result import ExportResult


def execute_export(
    model_path: ModelArgument,
    *,
    output_directory: Annotated[Path, typer.Option("--out", metavar="DIR", help="The output directory.")],
    data_bits: Annotated[int, typer.Option(metavar="N", help="The width of I and of Q.")] = 16,
    coefficient_bits: Annotated[
        int | None,
        typer.Option(metavar="N", help="The width of a table gain. Default: the shortest that meets --max-cost."),
    ] = None,
    entry_count: Annotated[int, typer.Option("--entries", metavar="N", help="The entries per lookup table.")] = 256,
    acpr_dbc: Annotated[
        float | None,
        typer.Option("--acpr", metavar="DBC", help="The floating-point model's ACPR. Default: read from MODEL."),
    ] = None,
    max_cost_db: Annotated[
        float, typer.Option("--max-cost", metavar="DB", help="The maximum ACPR degradation from quantization.")
    ] = 0.5,
    output_power: OutputPowerOption = None,
    carrier: CarrierOption = None,
    drain_voltage: DrainVoltageOption = None,
    quiescent_current: QuiescentCurrentOption = None,
    as_json: JsonOption = False,
) -> None:
    """Export a model in fixed point for an FPGA.

    Writes lookup tables as .coe, hex and a C header, a bit-exact C reference with test vectors, and a MATLAB file.
    Without an operating point, a joint model gives one such export for each trained point.

    \b
    Example:
      labdpd export dpd.json --out fpga
    """
    result = export_model(
        model_path,
        output_directory,
        data_bits=data_bits,
        coefficient_bits=coefficient_bits,
        entry_count=entry_count,
        acpr_dbc=acpr_dbc,
        max_cost_db=max_cost_db,
        operating_point=parse_operating_point(
            output_power_dbm=output_power, carrier_hz=carrier, drain_v=drain_voltage, quiescent_a=quiescent_current
        ),
    )
    if as_json:
        print_json(result.to_dict())
    else:
        _print_result(result)


def _print_result(result: ExportResult) -> None:
    model = result.fixed_point_model
    metrics = [
        ("Lookup tables", f"{result.table_count} of {model.entry_count} entries"),
        (
            "Multipliers",
            f"{result.complex_multiplier_count} complex, or {result.real_multiplier_count} real with interpolation",
        ),
        ("Latency", f"{result.latency_samples} samples of lookahead"),
        ("Word lengths", f"{model.data_bits}-bit data, {model.coefficient_bits}-bit coefficients"),
        ("ACPR degradation", f"{result.predicted_acpr_cost_db:.2f} dB (predicted) from {result.acpr_dbc:.1f} dBc"),
    ]
    destination = f"to {result.output_directory}. Its README.txt"
    if result.points:
        destination = (
            f"for each of {len(result.points)} points to {result.output_directory / 'points'}. Each README.txt"
        )
    print_summary(
        f"Exported {result.coefficient_count} coefficients {destination} defines the formats.",
        metrics,
        [diagnostic.message for diagnostic in result.diagnostics],
    )
