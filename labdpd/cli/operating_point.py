"""The options that select the operating point of a joint model."""

from typing import Annotated

import typer

from labdpd.core.errors import InputError
lazy from labdpd.models.joint_model import AXIS_OPTIONS, AXIS_UNITS

OutputPowerOption = Annotated[
    str | None, typer.Option("--output-power", metavar="POWER", help="A joint model's output power, such as 29dBm.")
]
CarrierOption = Annotated[
    str | None, typer.Option("--carrier", metavar="FREQ", help="A joint model's carrier frequency, such as 860MHz.")
]
DrainVoltageOption = Annotated[
    str | None, typer.Option("--drain-voltage", metavar="VOLTAGE", help="A joint model's drain voltage, such as 26V.")
]
QuiescentCurrentOption = Annotated[
    str | None,
    typer.Option("--quiescent-current", metavar="CURRENT", help="A joint model's quiescent current, such as 60mA."),
]


def parse_operating_point(**texts: str | None) -> dict[str, float]:
    """Convert the options that are present, by the name of their axis, to base units.

    Raises:
        InputError: If a value is not a quantity in the unit of its axis.
    """
    operating_point = {}
    for name, text in texts.items():
        if text is None:
            continue
        try:
            operating_point[name] = AXIS_UNITS[name].parse(text)
        except InputError as error:
            raise InputError(f"{AXIS_OPTIONS[name]}: {error}", code=error.code) from None
    return operating_point
