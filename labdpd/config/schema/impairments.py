"""The `simulation.impairments` section. Its field names are those of `labdpd_sim.impairments`."""

import math
from typing import Annotated

from pydantic import Field

from labdpd.config.base import Amperes, ConfigModel, Dbc, Dbm, Decibels, Hertz, Quantity, ScalarOrList, Seconds, Volts
from labdpd.core.units import SECONDS, Unit

_DEGREES = Unit(symbol="deg", example="0.5 deg", exponents={"deg": 0, "\N{DEGREE SIGN}": 0, "degrees": 0})
_SHORT_SECONDS = Unit(
    symbol="s", example="2 ns", exponents={**SECONDS.exponents, "ns": -9, "ps": -12}, min_unitless_magnitude=math.inf
)
_KELVINS_PER_WATT = Unit(symbol="K/W", example="1.5 K/W", exponents={"K/W": 0})

KelvinsPerWatt = Annotated[float, Quantity(_KELVINS_PER_WATT)]
Degrees = Annotated[float, Quantity(_DEGREES)]
ShortSeconds = Annotated[float, Quantity(_SHORT_SECONDS)]


class PhaseNoiseSettings(ConfigModel):
    """The phase noise between the generator and the analyzer."""

    rms_deg: Degrees = Field(alias="rms", ge=0, description="The RMS phase over all offset frequencies.")
    corner_hz: Hertz = Field(
        default=10e3, alias="corner", gt=0, description="The offset above which the density falls by 20 dB per decade."
    )


class IqImbalanceSettings(ConfigModel):
    """The mismatch between the branches of the generator's I/Q modulator."""

    gain_db: Decibels = Field(default=0.0, alias="gain", ge=-20, le=20, description="The gain of I relative to Q.")
    phase_deg: Degrees = Field(default=0.0, alias="phase", description="The quadrature error.")


class RippleSettings(ConfigModel):
    """A sinusoidal variation of gain and group delay over the offset from an instrument's center frequency."""

    gain_db: Decibels = Field(default=0.0, alias="gain", ge=0, le=20, description="The peak-to-peak gain variation.")
    group_delay_s: ShortSeconds = Field(
        default=0.0, alias="group_delay", ge=0, description="The peak-to-peak group delay variation."
    )
    period_hz: Hertz = Field(default=30e6, alias="period", gt=0, description="The spacing of the maxima.")


class SpurSettings(ConfigModel):
    """A tone in the analyzer whose level follows the signal."""

    offset_hz: Hertz = Field(alias="offset", description="The offset from the analyzer's center frequency.")
    level_dbc: Dbc = Field(alias="level", le=0, description="The power relative to the mean over the whole waveform.")


class ResidualSpurSettings(ConfigModel):
    """A tone in the analyzer that is also present with RF off."""

    offset_hz: Hertz = Field(alias="offset", description="The offset from the analyzer's center frequency.")
    level_dbm: Dbm = Field(alias="level", le=30, description="The power at the analyzer's connector.")


class TrappingSettings(ConfigModel):
    """Charge trapping in a GaN transistor."""

    depth_db: Decibels = Field(
        alias="depth", ge=0, le=20, description="The gain reduction after a peak at the rated saturated power."
    )
    emission_time_s: Seconds = Field(
        default=100e-6, alias="emission_time", gt=0, description="The time constant of the recovery."
    )
    capture_time_s: ShortSeconds = Field(
        default=10e-9, alias="capture_time", ge=0, description="The time constant of the response to a peak."
    )


class SelfHeatingSettings(ConfigModel):
    """The heating of the amplifier's package and heat sink."""

    thermal_resistance_k_per_w: KelvinsPerWatt = Field(
        alias="thermal_resistance", ge=0, le=20, description="The final temperature rise per dissipated watt."
    )
    time_constants_s: Annotated[tuple[Annotated[Seconds, Field(gt=0)], ...], ScalarOrList()] = Field(
        default=("2 s", "30 s"),
        validate_default=True,
        alias="time_constants",
        description="One time constant for each thermal stage. The stages share the resistance equally.",
    )


class SupplyMeterSettings(ConfigModel):
    """The voltmeters and ammeters of all supplies."""

    refresh_rate_hz: Hertz | None = Field(
        default=None,
        alias="refresh_rate",
        gt=0,
        description="The rate of conversions, between which a reading is held. By default, each query converts.",
    )
    voltage_noise_v: Volts = Field(
        default=2e-4, alias="voltage_noise", ge=0, description="The standard deviation of a voltage conversion."
    )
    current_noise_a: Amperes = Field(
        default=1e-5, alias="current_noise", ge=0, description="The standard deviation of a current conversion."
    )


class OscillationSettings(ConfigModel):
    """A tone that the amplifier emits while it is biased and not driven."""

    offset_hz: Hertz = Field(default=1e6, alias="offset", description="The offset from the carrier, other than 0 Hz.")
    level_dbm: Dbm = Field(alias="level", le=70, description="The power at the amplifier's output.")


class ImpairmentSettings(ConfigModel):
    """The impairments of the simulated bench."""

    phase_noise: PhaseNoiseSettings | None = Field(
        default=None, description="The phase noise between the generator and the analyzer."
    )
    iq_imbalance: IqImbalanceSettings | None = Field(default=None, description="The generator's I/Q imbalance.")
    lo_leakage_dbc: Dbc | None = Field(
        default=None,
        alias="lo_leakage",
        le=0,
        description="The generator's carrier leakage, relative to the mean power over the whole waveform.",
    )
    generator_ripple: RippleSettings | None = Field(default=None, description="The generator's frequency response.")
    analyzer_ripple: RippleSettings | None = Field(
        default=None, description="The analyzer's IF response, which moves with its center frequency."
    )
    analyzer_toi_dbm: Dbm | None = Field(
        default=None,
        alias="analyzer_toi",
        ge=-100,
        le=100,
        description="The analyzer's third-order intercept with 0 dB of attenuation. It rises with the attenuation.",
    )
    spur: SpurSettings | None = Field(default=None, description="A tone in the analyzer that follows the signal level.")
    residual_spur: ResidualSpurSettings | None = Field(
        default=None, description="A tone in the analyzer that is also present with RF off."
    )
    gain_drift_db: Decibels = Field(
        default=0.0, alias="gain_drift", ge=-1, le=1, description="The change of the amplifier's gain per capture."
    )
    trapping: TrappingSettings | None = Field(default=None, description="Charge trapping in the transistor.")
    self_heating: SelfHeatingSettings | None = Field(
        default=None, description="The heating of the amplifier's package and heat sink."
    )
    supply_meters: SupplyMeterSettings | None = Field(default=None, description="The meters of all supplies.")
    oscillation: OscillationSettings | None = Field(
        default=None, description="A tone that the amplifier emits while it is biased and not driven."
    )
