"""The `simulation` section."""

from typing import Annotated, Literal

from pydantic import Field

from labdpd.config.base import ConfigModel, Decibels, ScalarOrList, Text, Volts
from labdpd.config.schema.impairments import ImpairmentSettings


class SimulationSettings(ConfigModel):
    """The simulated bench. A run on hardware ignores this section."""

    amplifier: str = Field(
        default="classj",
        description="The amplifier model: `classj`, `doherty`, `strong-memory`, `nearly-linear`, `doherty-3500`, "
        "`classab-2140`, or a model file from `labdpd fit --role pa`.",
    )
    seed: int = Field(default=1, ge=0, description="The random seed of the noise, the delays and the phases.")
    protocol: Literal["socket", "vxi11", "hislip", "hislip-overlapped"] = Field(
        default="socket",
        description="The LAN protocol of the instruments. For `labdpd sim`, a loopback address overrides it.",
    )
    faults: Annotated[tuple[str | dict[str, object], ...], ScalarOrList()] = Field(
        default=(), description="The faults to inject. [The simulator page](simulator.md) lists them."
    )
    impairments: ImpairmentSettings | None = Field(
        default=None,
        description="The errors of the instruments and the slow effects of the amplifier. Each is off by default. "
        "[The simulator page](simulator.md#impairments) gives the models.",
    )
    quiescent_gate_v: Volts | None = Field(
        default=None,
        alias="quiescent_gate",
        description="The gate voltage at which the simulated device draws 50 mA. The default is -2.9 V, or 2 V for "
        "LDMOS.",
    )
    output_loss_error_db: Decibels = Field(
        default=0.0,
        alias="output_loss_error",
        description="The loss to the analyzer in excess of `bench.output_loss`, by which the analyzer reads low.",
    )
    sensor_loss_error_db: Decibels = Field(
        default=0.0,
        alias="sensor_loss_error",
        description="The loss to the power sensor in excess of `bench.power_sensor.loss`.",
    )
    generator_options: Annotated[tuple[Text, ...], ScalarOrList()] | None = Field(
        default=None,
        description="The generator's installed options, such as `[B10, K522]`. By default, it has its full bandwidth.",
    )
    analyzer_options: Annotated[tuple[str, ...], ScalarOrList()] | None = Field(
        default=None,
        description="The analyzer's installed options, such as `[B25, B40]`. By default, it has its full bandwidth.",
    )
