"""The `amplifier` section. No safety limit or bias value has a default."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from labdpd.config.base import NORMALIZE_CHOICE, Amperes, ConfigModel, Dbm, Decibels, Volts
from labdpd.config.codes import ConfigCode
from labdpd.config.issues import SetupError, ValidationIssue, build_key_error
from labdpd.config.schema.bench import InstrumentSettings


class GateSettings(ConfigModel):
    """The gate bias. Voltages are measured at the gate: negative for GaN, positive for LDMOS."""

    supply: InstrumentSettings | None = Field(
        default=None, description="A separate supply for the gate, with the keys of `bench.supply`."
    )
    channel: int = Field(ge=1, description="The supply channel that is connected to the gate.")
    reversed: bool = Field(
        default=False, description="Whether a positive channel is wired with reversed polarity, for a negative voltage."
    )
    pinch_off_v: Volts = Field(alias="pinch_off", description="A gate voltage at which no drain current flows.")
    max_v: Volts = Field(alias="max", description="The highest gate voltage during the quiescent current search.")
    current_limit_a: Amperes = Field(alias="current_limit", gt=0, description="The current limit of the gate channel.")

    @property
    def polarity(self) -> int:
        """The gate voltage divided by the supply's voltage setting: 1 or -1."""
        return -1 if self.reversed else 1

    @model_validator(mode="after")
    def _validate_voltage_range(self) -> Self:
        voltages = f"pinch_off is {self.pinch_off_v:g} V and max is {self.max_v:g} V"
        if self.reversed and self.max_v > 0:
            message = (
                f"{voltages}, but a reversed channel supplies only negative voltages. Give both as measured at the "
                "gate, with a minus sign for GaN, or remove `reversed` for LDMOS."
            )
            raise build_key_error("max", message, ConfigCode.INVALID_GATE_RANGE)
        if self.pinch_off_v >= self.max_v:
            message = f"{voltages}. The search raises the gate voltage from pinch_off to max. Set pinch_off below max."
            raise build_key_error("pinch_off", message, ConfigCode.INVALID_GATE_RANGE)
        if self.pinch_off_v < 0 < self.max_v:
            message = f"{voltages}, but one channel cannot cross 0 V. Check the signs: both are negative for GaN."
            raise build_key_error("max", message, ConfigCode.INVALID_GATE_RANGE)
        return self


class DrainSettings(ConfigModel):
    """The drain bias."""

    sweepable_keys = ("voltage", "quiescent_current")

    supply: InstrumentSettings | None = Field(
        default=None, description="A separate supply for the drain, with the keys of `bench.supply`."
    )
    channel: int = Field(ge=1, description="The supply channel that is connected to the drain.")
    voltage_v: Volts = Field(alias="voltage", gt=0, description="The drain supply voltage.")
    current_limit_a: Amperes = Field(
        alias="current_limit", gt=0, description="The current limit of the drain channel. Reaching it ends the run."
    )
    quiescent_current_a: Amperes = Field(
        alias="quiescent_current",
        gt=0,
        description="The target drain current with RF off. The gate voltage is adjusted to reach it.",
    )

    @model_validator(mode="after")
    def _validate_quiescent_current(self) -> Self:
        if self.quiescent_current_a >= self.current_limit_a:
            message = (
                f"quiescent_current ({self.quiescent_current_a:g} A) is not below current_limit "
                f"({self.current_limit_a:g} A). Check both values and their units against the datasheet."
            )
            raise build_key_error("quiescent_current", message, ConfigCode.CONFLICTING_KEYS)
        return self


class AmplifierSettings(ConfigModel):
    """The amplifier under test, including its preamplifiers."""

    sweepable_keys = ("output_power",)

    output_power_dbm: Dbm = Field(alias="output_power", description="The target average output power of the servo.")
    gain_db: Decibels = Field(
        alias="gain",
        description="The expected gain. A deviation indicates a disconnected cable or a missing attenuator.",
    )
    gain_tolerance_db: Decibels = Field(
        default=6.0,
        alias="gain_tolerance",
        gt=0,
        le=15,
        description="The maximum deviation of the measured gain from `gain`.",
    )
    max_input_peak_dbm: Dbm = Field(
        alias="max_input_peak", description="The maximum peak envelope power at the amplifier input."
    )
    saturated_power_dbm: Dbm = Field(
        alias="saturated_power",
        description="The maximum output power of the amplifier. The analyzer must withstand it, less "
        "`bench.output_loss`.",
    )
    max_compression_db: Decibels = Field(
        default=6.0,
        alias="max_compression",
        ge=1,
        le=20,
        description="The compression of the average gain at which the power servo stops, counted from the highest gain "
        "at any lower drive. A target beyond it is unreachable.",
    )
    bias: Annotated[Literal["automatic", "manual"], NORMALIZE_CHOICE] = Field(
        default="automatic",
        description="With `manual`, the operator applies the bias and confirms it before RF is enabled.",
    )
    gate: GateSettings | None = Field(
        default=None,
        description="The gate bias, required unless `bias` is `manual`. Voltages are measured at the gate: negative "
        "for GaN, positive for LDMOS.",
    )
    drain: DrainSettings | None = Field(default=None, description="The drain bias, required unless `bias` is `manual`.")

    @model_validator(mode="after")
    def _validate_output_power(self) -> Self:
        if self.output_power_dbm >= self.saturated_power_dbm:
            message = (
                f"output_power ({self.output_power_dbm:g} dBm) is not below saturated_power "
                f"({self.saturated_power_dbm:g} dBm). Back output_power off, ideally by the PAPR of the signal."
            )
            raise build_key_error("output_power", message, ConfigCode.CONFLICTING_KEYS)
        return self

    @model_validator(mode="after")
    def _validate_bias_sections(self) -> Self:
        if self.bias == "manual" and (self.gate or self.drain):
            message = "is manual, so `gate` and `drain` would be ignored. Remove them, or remove `bias`."
            raise build_key_error("bias", message, ConfigCode.CONFLICTING_KEYS)
        missing_keys = [key for key, section in (("gate", self.gate), ("drain", self.drain)) if section is None]
        if self.bias == "automatic" and missing_keys:
            message = "missing. Add the section, or set `bias: manual` and apply the bias yourself."
            raise SetupError([ValidationIssue(key, message, ConfigCode.MISSING_KEY) for key in missing_keys])
        return self
