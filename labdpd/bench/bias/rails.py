"""The supply channels of the gate and the drain. Voltages are those at the device."""

import math
from dataclasses import dataclass, field
from typing import Literal

from labdpd.bench.bias.meter import MeterProfile, wait_for_change
from labdpd.bench.codes import BenchCode
from labdpd.bench.instrument_set import InstrumentSet
from labdpd.config.schema.amplifier import AmplifierSettings, DrainSettings, GateSettings
from labdpd.config.schema.bench import BenchSettings
from labdpd.config.schema.bias import BiasSettings
from labdpd.config.wiring import resolve_wiring
from labdpd.core.clock import Clock, poll_with_backoff
from labdpd.core.errors import BenchFault
from labdpd_instruments.errors import InstrumentError, LinkError
from labdpd_instruments.interfaces import Supply

# Engineering estimates for laboratory supplies and bias networks. They are verified on the simulator only.
METER_DELAY_S = 0.2
RELATIVE_TOLERANCE = 0.003
SETTLED_TOLERANCE_FACTOR = 5  # after METER_DELAY_S, a small deviation is the meter's own error


@dataclass(frozen=True, kw_only=True)
class Rail:
    """One supply channel.

    Attributes:
        name: The device terminal.
        role: The supply's role in the instrument set.
        supply: The supply's driver.
        channel: The channel number, from 1.
        clock: The time source for settling.
        polarity: -1 if a positive channel is wired in reverse, else 1.
        settings: The timings and tolerances.
        meter: What the power-up has observed of the channel's meters.
    """

    name: Literal["gate", "drain"]
    role: str
    supply: Supply
    channel: int
    clock: Clock
    polarity: int = 1
    settings: BiasSettings = field(default_factory=BiasSettings)
    meter: MeterProfile = field(default_factory=MeterProfile, compare=False)

    def set_voltage(self, voltage_v: float) -> None:
        """Program the voltage, to 1 mV, without waiting for it."""
        self.supply.connection.guard.check_permission()  # a third-party driver may not use `Link`
        # Adding 0.0 turns -0.0 into 0.0.
        self.supply.set_voltage(self.channel, round(self.polarity * voltage_v, 3) + 0.0)

    def set_current_limit(self, current_a: float) -> None:
        """Program the current limit."""
        self.supply.set_current_limit(self.channel, current_a)

    def enable_output(self) -> None:
        """Switch the output on, and confirm it."""
        self.supply.connection.guard.check_permission()
        try:
            self.supply.set_output(self.channel, True)  # noqa: FBT003
        except LinkError:
            raise
        except InstrumentError:
            self.check_regulation()  # a latched trip is the usual cause
            raise

    def disable_output(self) -> None:
        """Switch the output off, and confirm it."""
        self.supply.set_output(self.channel, False)  # noqa: FBT003

    def is_output_on(self) -> bool:
        """Query the output state."""
        return self.supply.output_is_on(self.channel)

    def measure_voltage(self) -> float:
        """Return the voltage at the device, in V."""
        return self.polarity * self.supply.measure_voltage(self.channel)

    def measure_current(self) -> float:
        """Return the magnitude of the current, in A."""
        return self.supply.measure_current(self.channel)

    def wait_for_meter(self) -> None:
        """Wait until the meters show a conversion that is later than this call. A fast meter needs no wait."""
        if self.meter.delay_s:
            self.clock.sleep(self.meter.delay_s)

    def measure_fresh_current(self) -> float:
        """Return the magnitude of the current in A, from a conversion that is later than this call."""
        self.wait_for_meter()
        return self.measure_current()

    def wait_for_ammeter(self) -> None:
        """Like `wait_for_meter`, but only for the ammeter, and return as soon as its reading changes."""
        wait_for_change(self.measure_current, self.measure_current(), self.clock, self.meter.delay_s)

    def wait_for_voltmeter(self) -> None:
        """Wait until the voltmeter shows a conversion that is later than this call, whatever its profile."""
        wait_for_change(self.measure_voltage, self.measure_voltage(), self.clock, self.settings.max_meter_period_s)

    def settle_to_voltage(self, voltage_v: float) -> None:
        """Program the voltage, and wait until the terminals reach it."""
        self.set_voltage(voltage_v)
        self.wait_for_voltage(voltage_v)

    def wait_for_voltage(self, voltage_v: float) -> None:
        """Wait until the terminals reach `voltage_v`. A capacitor may cause current limiting for `inrush_timeout`.

        Raises:
            BenchFault: On a timeout, a longer current limit or a protection trip.
        """
        tolerance_v = self._compute_tolerance_v(voltage_v)
        measured_v = math.nan
        for elapsed_s in poll_with_backoff(
            self.clock, self.settings.settling_timeout_s + self.settings.max_meter_period_s
        ):
            previous_v, measured_v = measured_v, self.measure_voltage()
            is_unchanged = abs(measured_v - previous_v) < self.settings.voltage_tolerance_v
            if is_unchanged and abs(measured_v - voltage_v) > SETTLED_TOLERANCE_FACTOR * tolerance_v:
                self.meter.is_voltage_held = True  # a slewing output would have changed the reading
            is_meter_settled = elapsed_s > METER_DELAY_S
            if abs(measured_v - voltage_v) <= tolerance_v * (SETTLED_TOLERANCE_FACTOR if is_meter_settled else 1):
                return
            if elapsed_s > self.settings.inrush_timeout_s:
                self.check_regulation()
        raise BenchFault(
            f"The {self.name} reads {measured_v:.2f} V, but its setpoint is {voltage_v:.2f} V. Check the wiring of "
            f"channel {self.channel} of the {self.role}, and that no other program controls it.",
            code=BenchCode.VOLTAGE_NOT_REACHED,
        )

    def check_regulation(self) -> None:
        """Raise `BenchFault` if the channel is in current limit or its protection has tripped."""
        state = self.supply.state(self.channel)
        subject = f"The {self.name} supply (channel {self.channel})"
        if state == "tripped":
            raise BenchFault(
                f"{subject} has tripped its protection. Find the cause, then clear the trip on the supply.",
                code=BenchCode.SUPPLY_TRIPPED,
            )
        if state == "current limit":
            raise BenchFault(
                f"{subject} is in current limit. Check for a short circuit, a failed device, oscillation or overdrive, "
                f"and compare amplifier.{self.name}.current_limit with the data sheet.",
                code=BenchCode.SUPPLY_CURRENT_LIMIT,
            )

    def is_near_setpoint(self, measured_v: float, setpoint_v: float) -> bool:
        """Return whether a settled reading differs from the setpoint by no more than a voltmeter's error."""
        return abs(measured_v - setpoint_v) <= SETTLED_TOLERANCE_FACTOR * self._compute_tolerance_v(setpoint_v)

    def _compute_tolerance_v(self, voltage_v: float) -> float:
        return self.settings.voltage_tolerance_v + RELATIVE_TOLERANCE * abs(voltage_v)


@dataclass(frozen=True, kw_only=True)
class BiasRails:
    """The gate and drain channels with their settings."""

    gate: Rail
    drain: Rail
    gate_settings: GateSettings
    drain_settings: DrainSettings

    @property
    def has_shared_output(self) -> bool:
        """Whether one output switch serves both rails, so that only the setpoints can sequence them."""
        return self.has_shared_supply and self.drain.supply.shared_output

    @property
    def has_shared_supply(self) -> bool:
        """Whether one instrument feeds both rails."""
        return self.gate.supply is self.drain.supply


def build_rails(settings: BenchSettings, amplifier: AmplifierSettings, instruments: InstrumentSet) -> BiasRails | None:
    """Return the rails of a setup, or None with manual bias. It does no I/O."""
    wiring = resolve_wiring(settings, amplifier)
    gate, drain = amplifier.gate, amplifier.drain
    if not (gate and drain and wiring.gate and wiring.drain):
        return None
    supplies, clock = instruments.supplies, instruments.clock
    return BiasRails(
        gate=Rail(
            name="gate",
            role=wiring.gate,
            supply=supplies[wiring.gate],
            channel=gate.channel,
            clock=clock,
            polarity=gate.polarity,
            settings=settings.bias,
        ),
        drain=Rail(
            name="drain",
            role=wiring.drain,
            supply=supplies[wiring.drain],
            channel=drain.channel,
            clock=clock,
            settings=settings.bias,
        ),
        gate_settings=gate,
        drain_settings=drain,
    )
