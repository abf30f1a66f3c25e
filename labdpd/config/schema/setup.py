"""The top level of a setup file."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from labdpd.config.base import ConfigModel, Hertz, Text
from labdpd.config.issues import build_key_error
from labdpd.config.schema.amplifier import AmplifierSettings
from labdpd.config.schema.bench import BenchSettings
from labdpd.config.schema.characterization import CharacterizationSettings
from labdpd.config.schema.dpd import DpdSettings, TrackingSettings
from labdpd.config.schema.measurement import LimitSettings, MeasurementSettings
from labdpd.config.schema.optimize import OptimizeSettings
from labdpd.config.schema.signal import SignalSettings
from labdpd.config.schema.simulation import SimulationSettings
from labdpd.core.errors import InputError
lazy from labdpd.metrics.codes import MetricsCode
lazy from labdpd.metrics.masks import build_emission_mask


def _parse_quoted_integer(value: object) -> object:
    return int(value) if isinstance(value, str) and value.isdecimal() else value


class Setup(ConfigModel):
    """The complete configuration of one experiment."""

    sweepable_keys = ("carrier",)

    format: Annotated[Literal[1], BeforeValidator(_parse_quoted_integer)] = Field(
        default=1, description="The version of the setup format."
    )
    name: Text = Field(description="The title of the run. The default is the file name without its suffix.")
    carrier_hz: Hertz = Field(alias="carrier", gt=0, description="The carrier frequency.")
    signal: SignalSettings
    bench: BenchSettings
    amplifier: AmplifierSettings
    dpd: DpdSettings = DpdSettings()
    limits: LimitSettings = LimitSettings()
    measurement: MeasurementSettings = MeasurementSettings()
    tracking: TrackingSettings = TrackingSettings()
    sweep: dict[str, object] = Field(
        default={},
        description="Sweepable dotted keys, each with a list of values or a range `{from, to, step}`. Several keys "
        "form a grid, in which the last key changes fastest.",
    )
    characterization: CharacterizationSettings = CharacterizationSettings()
    optimize: OptimizeSettings | None = None
    simulation: SimulationSettings = SimulationSettings()

    @model_validator(mode="after")
    def _validate_limit_preset(self) -> Self:
        if self.limits.preset is None:
            return self
        remedy = "Remove the preset, and give limits.acpr, limits.acpr2 or limits.evm instead."
        if self.signal.standard not in (None, "nr") or self.signal.bandwidth_hz is None:
            message = f"applies to modulated carriers, not to a {self.signal.standard} signal. {remedy}"
            raise build_key_error("limits.preset", message, MetricsCode.MASK_NOT_APPLICABLE)
        try:
            build_emission_mask(self.limits.preset, self.signal.bandwidth_hz, self.carrier_hz)
        except InputError as error:
            raise build_key_error("limits.preset", f"{error} {remedy}", error.code) from None
        return self

    def to_document(self) -> dict[str, Any]:
        """Return the setup as JSON-compatible data that validates to an equal setup.

        Keys and quantities are spelled as in a setup file. Defaults are included, and unset keys are omitted.
        """
        document = self.model_dump(mode="json", by_alias=True, exclude_none=True)
        for key in self.signal.inapplicable_keys:
            document["signal"].pop(key, None)
        return document
