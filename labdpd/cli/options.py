"""Arguments and options that several commands share, and their validation."""

from pathlib import Path
from typing import Annotated

import typer

from labdpd.core.errors import InputError
lazy from labdpd.core.units import HERTZ

SetupArgument = Annotated[
    str, typer.Argument(metavar="SETUP", help="A setup file, or the name of a preset such as classj.")
]
ModelArgument = Annotated[Path, typer.Argument(metavar="MODEL", help="A model file from `fit` or a run directory.")]
InputRecordingArgument = Annotated[
    Path,
    typer.Argument(metavar="INPUT", help="The amplifier's input recording. FILE:NAME selects a variable or columns."),
]

JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON object instead of text.")]
SimulateOption = Annotated[bool, typer.Option("--simulate", help="Use simulated instruments instead of hardware.")]
SetOption = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Override a setup key, as in dpd.max_coefficients=40. Repeatable."),
]
RunDirectoryOption = Annotated[
    Path | None,
    typer.Option("--out", metavar="DIR", help="The run directory, new or empty. Default: a new one under runs/."),
]
JunitOption = Annotated[Path | None, typer.Option("--junit", metavar="FILE", help="Also write a JUnit XML report.")]
ReportOption = Annotated[Path | None, typer.Option("--report", metavar="FILE", help="Also write an HTML report.")]
SampleRateOption = Annotated[
    str | None,
    typer.Option("--sample-rate", metavar="RATE", help="The sample rate of files that store none, such as 92.16MHz."),
]
OutputRateOption = Annotated[
    str | None,
    typer.Option("--output-rate", metavar="RATE", help="The sample rate of OUTPUT, if it differs from that of INPUT."),
]
BandwidthOption = Annotated[
    str | None,
    typer.Option("--bandwidth", metavar="FREQ", help="The channel bandwidth. Default: estimated from the spectrum."),
]


def parse_frequency_hz(option_name: str, text: str | None) -> float | None:
    """Convert the value of a frequency option to Hz.

    Args:
        option_name: The option's name for error messages, such as "--sample-rate".
        text: The value, such as "92.16MHz", or None if the option is absent.

    Raises:
        InputError: If `text` is not a positive frequency.
    """
    if text is None:
        return None
    try:
        frequency_hz = HERTZ.parse(text)
    except InputError as error:
        raise InputError(f"{option_name}: {error}", code=error.code) from None
    if frequency_hz <= 0:
        raise InputError(f"{option_name} is {text}. Specify a positive frequency.")
    return frequency_hz
