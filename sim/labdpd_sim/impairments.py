"""The physical parameters of the impairments of a simulated bench. Each impairment is off unless it is set."""

from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator


class _Parameters(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class PhaseNoise(_Parameters):
    """The phase of the analyzer's local oscillator relative to the generator's."""

    rms_deg: float = Field(ge=0, description="The RMS phase over all offset frequencies.")
    corner_hz: float = Field(default=10e3, gt=0, description="The offset above which the density falls as 1/f^2.")


class IqImbalance(_Parameters):
    """The mismatch between the branches of the generator's I/Q modulator."""

    gain_db: float = Field(default=0.0, description="The gain of I relative to Q.")
    phase_deg: float = Field(default=0.0, description="The angle between the I and Q axes, minus 90 degrees.")


class Ripple(_Parameters):
    """A sinusoidal variation of gain and group delay over the offset from an instrument's center frequency."""

    gain_db: float = Field(default=0.0, ge=0, description="The peak-to-peak gain variation.")
    group_delay_s: float = Field(default=0.0, ge=0, description="The peak-to-peak group delay variation.")
    period_hz: float = Field(default=30e6, gt=0, description="The spacing of the maxima.")


class Spur(_Parameters):
    """A tone in the analyzer whose level follows the signal."""

    offset_hz: float = Field(description="The offset from the analyzer's center frequency.")
    level_dbc: float = Field(description="The power relative to the signal's mean power over its whole period.")


class ResidualSpur(_Parameters):
    """A tone in the analyzer that is also present with RF off."""

    offset_hz: float = Field(description="The offset from the analyzer's center frequency.")
    level_dbm: float = Field(description="The power, referred to the analyzer's connector.")


class Trapping(_Parameters):
    """Charge trapping in a GaN transistor: envelope peaks lower the gain, which then recovers slowly."""

    depth_db: float = Field(ge=0, description="The gain reduction after a peak at the rated saturated power.")
    emission_time_s: float = Field(default=100e-6, gt=0, description="The time constant of the recovery.")
    capture_time_s: float = Field(default=10e-9, ge=0, description="The time constant of the response to a peak.")


class SelfHeating(_Parameters):
    """The heating of the amplifier's package and heat sink by its dissipated power."""

    thermal_resistance_k_per_w: float = Field(ge=0, description="The final temperature rise per watt.")
    time_constants_s: tuple[Annotated[float, Field(gt=0)], ...] = Field(
        default=(2.0, 30.0), min_length=1, description="One for each stage. The stages share the resistance equally."
    )


class SupplyMeters(_Parameters):
    """The voltmeters and ammeters of all supplies. The default noise is an assumption."""

    refresh_rate_hz: float | None = Field(
        default=None, gt=0, description="The rate of conversions. None converts at each query."
    )
    voltage_noise_v: float = Field(default=2e-4, ge=0, description="The standard deviation of a voltage conversion.")
    current_noise_a: float = Field(default=1e-5, ge=0, description="The standard deviation of a current conversion.")


class Oscillation(_Parameters):
    """A tone that the amplifier emits while it is biased and not driven."""

    offset_hz: float = Field(default=1e6, description="The offset from the generator's frequency.")
    level_dbm: float = Field(description="The power at the amplifier's output.")

    @model_validator(mode="after")
    def _validate_offset(self) -> Self:
        if not self.offset_hz:
            raise ValueError("The oscillation's offset is 0 Hz. Give a positive or negative offset.")
        return self


class Impairments(_Parameters):
    """The impairments of one bench."""

    phase_noise: PhaseNoise | None = None
    iq_imbalance: IqImbalance | None = None
    lo_leakage_dbc: float | None = Field(
        default=None, description="The generator's carrier leakage, relative to the mean power over the whole period."
    )
    generator_ripple: Ripple | None = None
    analyzer_ripple: Ripple | None = None
    analyzer_toi_dbm: float | None = Field(
        default=None, description="The analyzer's third-order intercept with 0 dB of attenuation, per tone."
    )
    spur: Spur | None = None
    residual_spur: ResidualSpur | None = None
    gain_drift_db: float = Field(default=0.0, description="The change of the amplifier's gain after each capture.")
    trapping: Trapping | None = None
    self_heating: SelfHeating | None = None
    supply_meters: SupplyMeters | None = None
    oscillation: Oscillation | None = None

    @property
    def is_time_dependent(self) -> bool:
        """Whether the bench's behavior depends on the time between messages."""
        return bool(self.self_heating or (self.supply_meters and self.supply_meters.refresh_rate_hz))
