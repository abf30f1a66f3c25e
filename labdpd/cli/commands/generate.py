"""The `labdpd generate` command."""

from pathlib import Path
from typing import Annotated

import typer

from labdpd.cli.options import JsonOption, SetOption, SetupArgument
from labdpd.cli.output import print_json, print_summary
lazy from labdpd.api.signals import GenerateResult, generate


def execute_generate(
    setup: SetupArgument,
    *,
    output_path: Annotated[
        Path, typer.Option("--out", metavar="FILE", help="The output file. Its extension selects the format.")
    ],
    overrides: SetOption = None,
    as_json: JsonOption = False,
) -> None:
    """Write the signal of a setup to a waveform file.

    The setup needs only its `signal` section. The file is one period, which loops without a discontinuity.

    \b
    Example:
      labdpd generate classj --set signal.test_model=tm3.1a --out tm3.1a.wv
    """
    result = generate(setup, output_path, overrides=overrides or ())
    if as_json:
        print_json(result.to_dict())
    else:
        _print_result(result)


def _print_result(result: GenerateResult) -> None:
    stimulus = result.stimulus
    offsets = ", ".join(f"{offset_hz / 1e6:zg}" for offset_hz in stimulus.channel_plan.carrier_offsets_hz)
    metrics = [
        ("Sample rate", f"{stimulus.sample_rate_hz / 1e6:.9g} MS/s"),
        ("Duration", f"{stimulus.duration_s * 1e3:g} ms"),
        ("Carrier offsets", f"{offsets} MHz"),
        ("PAPR", f"{stimulus.papr_db:z.2f} dB"),
    ]
    if stimulus.duty_cycle < 1:
        metrics.append(("Duty cycle", f"{stimulus.duty_cycle:.1%}"))
    messages = [diagnostic.message for diagnostic in result.diagnostics]
    print_summary(f"Wrote {len(stimulus.samples):,} samples to {result.output_path}.", metrics, messages)
