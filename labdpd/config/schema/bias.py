"""The `bench.bias` section. Its defaults are engineering estimates, which are verified on the simulator only."""

from pydantic import Field

from labdpd.config.base import ConfigModel, Percent, Seconds, Volts


class BiasSettings(ConfigModel):
    """The timings and tolerances of the bias and shutdown sequences."""

    settling_timeout_s: Seconds = Field(
        default=3.0,
        alias="settling_timeout",
        ge=0.5,
        le=60,
        description="The time within which a supply channel must reach its setpoint.",
    )
    inrush_timeout_s: Seconds = Field(
        default=0.3,
        alias="inrush_timeout",
        gt=0,
        le=5,
        description="The time for which the decoupling capacitors may draw current after a voltage step.",
    )
    discharge_timeout_s: Seconds = Field(
        default=10.0,
        alias="discharge_timeout",
        ge=1,
        le=600,
        description="The time within which the drain must discharge at shutdown. Otherwise the gate stays on.",
    )
    rf_off_timeout_s: Seconds = Field(
        default=20.0,
        alias="rf_off_timeout",
        ge=0,
        le=300,
        description="The time for which a shutdown keeps a healthy bias on while the generator is unreachable.",
    )
    dwell_s: Seconds = Field(
        default=0.005,
        alias="dwell",
        ge=0,
        le=10,
        description="The delay between a gate step and its current reading. It must cover the gate's bias network.",
    )
    gate_step_v: Volts = Field(
        default=0.05,
        alias="gate_step",
        ge=0.001,
        le=0.1,
        description="The largest gate step. Once the device conducts, a step is at most 40 % of it.",
    )
    quiescent_tolerance_percent: Percent = Field(
        default=1.5,
        alias="quiescent_tolerance",
        gt=0,
        le=20,
        description="The accepted error of the quiescent current. If the search cannot reach it, 5 % is accepted.",
    )
    steady_current_timeout_s: Seconds = Field(
        default=2.0,
        alias="steady_current_timeout",
        ge=0.1,
        le=60,
        description="The longest wait for two equal readings of the quiescent current, which may drift as the device "
        "warms.",
    )
    voltage_tolerance_v: Volts = Field(
        default=0.02,
        alias="voltage_tolerance",
        ge=0.002,
        le=0.05,
        description="The error of a supply's voltmeter, in addition to 0.3 %. After 0.2 s, five times the sum is "
        "accepted.",
    )
    discharged_v: Volts = Field(
        default=1.0,
        alias="discharged_voltage",
        ge=0.1,
        le=2,
        description="The drain voltage below which the gate may be switched off. At most 20 % of the drain's setpoint "
        "applies.",
    )
    max_meter_period_s: Seconds = Field(
        default=0.55,  # 2 Hz, plus 10 %
        alias="max_meter_period",
        ge=0,
        le=5,
        description="The longest refresh period of a supply's meters. A reading that does not change is trusted only "
        "after this time.",
    )
    watchdog_timeout_s: Seconds = Field(
        default=30.0,
        alias="watchdog_timeout",
        ge=1,
        le=3600,
        description="The time without a message after which a supply that feeds only the drain switches itself off, "
        "if it has an I/O watchdog.",
    )
