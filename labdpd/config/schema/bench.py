"""The `bench` section. No loss or address has a default."""

import re
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, PlainSerializer, PlainValidator, WithJsonSchema

from labdpd.config.base import ConfigModel, Decibels, Quantity, Seconds
from labdpd.config.codes import ConfigCode
from labdpd.config.schema.bias import BiasSettings
from labdpd.core.errors import InputError
from labdpd.core.units import DECIBELS

_TOUCHSTONE_SUFFIX = re.compile(r"\.(s\d+p|ts)$", re.IGNORECASE)


def _parse_loss(value: object) -> float | Path:
    """Return a loss in dB, or the absolute path of a Touchstone file, which may be written as `{file: PATH}`."""
    if isinstance(value, dict) and value.keys() == {"file"}:
        value = Path(str(value["file"]))
    if isinstance(value, Path) or _TOUCHSTONE_SUFFIX.search(str(value)):
        return Path(str(value)).expanduser().absolute()
    loss_db = DECIBELS.parse(value)
    if loss_db < 0:
        raise InputError(
            f"a loss of {loss_db:g} dB is a gain. Give the loss as a positive number ({-loss_db:g} dB), and include "
            "a preamplifier in `amplifier.gain`.",
            code=ConfigCode.VALUE_OUT_OF_RANGE,
        )
    return loss_db


def _format_loss(loss: float | Path) -> str:
    return str(loss) if isinstance(loss, Path) else DECIBELS.format(loss)


Loss = Annotated[
    Decibels | Path,
    PlainValidator(_parse_loss),
    PlainSerializer(_format_loss),
    WithJsonSchema({"anyOf": [Quantity(DECIBELS).build_json_schema(), {"type": "string", "format": "path"}]}),
]


class InstrumentSettings(ConfigModel):
    """The driver and the address of one instrument."""

    model: str = Field(description="The name of the driver, or `package.module:Class` for a custom driver.")
    address: str | None = Field(default=None, description="The VISA resource name. A simulated run needs none.")
    timeout_s: Seconds = Field(default=5.0, alias="timeout", gt=0, description="The timeout of an ordinary SCPI query.")
    baud_rate: int | None = Field(
        default=None, gt=0, description="The baud rate of a serial address. The default is 9600."
    )


class GeneratorSettings(InstrumentSettings):
    """The vector signal generator."""

    path: Literal["A", "B"] = Field(default="A", description="The RF path that drives the amplifier.")


class AnalyzerSettings(InstrumentSettings):
    """The signal analyzer."""

    sweepable_keys = ("attenuation",)

    attenuation_db: Decibels | None = Field(
        default=None,
        alias="attenuation",
        ge=0,
        description="A fixed input attenuation. By default, it is set from the peak power of the signal.",
    )


class PowerSensorSettings(InstrumentSettings):
    """The power sensor, on which the absolute output power rests."""

    loss: Loss = Field(
        description="The loss from the amplifier output to the sensor: a positive value, or a Touchstone file."
    )


class BenchSettings(ConfigModel):
    """The instruments, and the RF paths between them and the amplifier."""

    sweepable_keys = ("averages", "settling")

    generator: GeneratorSettings = Field(description="The vector signal generator.")
    analyzer: AnalyzerSettings = Field(description="The signal analyzer.")
    supply: InstrumentSettings | None = Field(
        default=None, description="The DC supply of the gate and the drain, unless they have a separate `supply`."
    )
    power_sensor: PowerSensorSettings | None = Field(
        default=None, description="A power sensor at the amplifier output. Without one, the analyzer gives the power."
    )
    input_loss: Loss = Field(
        description="The loss from the generator to the amplifier input: a positive value, or a Touchstone file."
    )
    output_loss: Loss = Field(
        description="The loss from the amplifier output to the analyzer: a positive value, or a Touchstone file."
    )
    analyzer_response: Literal["flat"] | Path | None = Field(
        default=None,
        description="A Touchstone file with the analyzer's own gain and phase, or `flat` for no correction. "
        "By default, the bench measures them.",
    )
    averages: int = Field(
        default=1, ge=1, le=256, description="The number of acquisitions that are averaged into one training capture."
    )
    settling_s: Seconds = Field(
        default=0.0,
        alias="settling",
        ge=0,
        le=600,
        description="The thermal settling time after each change of the drive.",
    )
    power_tolerance_db: Decibels = Field(
        default=0.045,  # two rows at one target then differ by less than 0.1 dB
        alias="power_tolerance",
        ge=0.02,  # two steps of a generator's level
        le=0.5,
        description="The accepted error of the output power. A measured scatter widens it, up to 0.2 dB.",
    )
    reconnect_timeout_s: Seconds = Field(
        default=10.0,
        alias="reconnect_timeout",
        ge=0,
        le=3600,
        description="How long a run waits for an unreachable instrument. The shutdown sequence runs first.",
    )
    bias: BiasSettings = Field(
        default=BiasSettings(), description="The timings and tolerances of the bias and shutdown sequences."
    )
    visa_library: str = Field(
        default="@py", description="The VISA library: `@py` for pyvisa-py, `@ivi` for an installed one, or a path."
    )
