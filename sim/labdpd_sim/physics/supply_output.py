"""The electrical model of one DC supply output: its ratings, settings and protection circuits."""

from dataclasses import dataclass, field
from typing import NamedTuple


class Rating(NamedTuple):
    """The programmable limits of an output. `voltage_v` is negative for a negative rail."""

    voltage_v: float
    current_a: float


@dataclass(eq=False)
class Protection:
    """A latching protection circuit, which keeps its output off until it is cleared.

    Attributes:
        max_level: The highest programmable threshold, in V, A or W.
        level: The threshold, initially `max_level`.
        is_armed: Whether the circuit is enabled.
        is_tripped: Whether it has switched the output off.
    """

    max_level: float
    level: float = field(init=False)
    is_armed: bool = False
    is_tripped: bool = False

    def __post_init__(self) -> None:
        self.level = self.max_level


@dataclass(eq=False, kw_only=True)
class SupplyOutput:
    """One supply channel.

    Attributes:
        rating: The programmable limits.
        current_limit_a: The programmed current limit.
        overvoltage: The overvoltage protection.
        overcurrent: The overcurrent protection or electronic fuse.
        overpower: The overpower protection.
        off_voltage_v: The residual voltage at the terminals while the output is off.
        voltage_setpoint_v: The programmed voltage.
        is_enabled: The state of the channel's own switch.
        is_master_enabled: The state of the supply's master switch.
        trips_on_current_limit: Whether `overcurrent` trips on entering constant-current mode instead of at its level.
        linked_outputs: The outputs whose overcurrent protection trips together with this one's.
        protection_coupled_outputs: The outputs that any trip of this one shuts down.
        is_bipolar: Whether the setpoint may have either sign.
        is_shut_down: Whether the supply's watchdog or another output's protection has latched this output off.
        rise_delay_s: The turn-on delay.
        ramp_duration_s: The duration of the linear ramp that follows the turn-on delay.
        has_rise_delay: Whether `rise_delay_s` applies.
        has_ramp: Whether `ramp_duration_s` applies.
        on_duration_s: The time since the output was switched on.
        fall_delay_s: The turn-off delay.
        voltage_v: The present terminal voltage.
        current_a: The present load current.
        is_current_limited: Whether the output is in constant-current mode.
    """

    rating: Rating
    current_limit_a: float
    overvoltage: Protection
    overcurrent: Protection
    overpower: Protection
    off_voltage_v: float = 0.0
    voltage_setpoint_v: float = 0.0
    is_enabled: bool = False
    is_master_enabled: bool = True
    trips_on_current_limit: bool = False
    linked_outputs: set[SupplyOutput] = field(default_factory=set)
    protection_coupled_outputs: tuple[SupplyOutput, ...] = ()
    is_bipolar: bool = False
    is_shut_down: bool = False
    rise_delay_s: float = 0.0
    ramp_duration_s: float = 0.0
    has_rise_delay: bool = True
    has_ramp: bool = False
    on_duration_s: float = 0.0
    fall_delay_s: float = 0.0
    voltage_v: float = 0.0
    current_a: float = 0.0
    is_current_limited: bool = False

    @property
    def is_tripped(self) -> bool:
        """Whether any protection has tripped."""
        return (
            self.is_shut_down or self.overvoltage.is_tripped or self.overcurrent.is_tripped or self.overpower.is_tripped
        )

    @property
    def is_on(self) -> bool:
        """Whether the output delivers power."""
        return self.is_enabled and self.is_master_enabled and not self.is_tripped

    @property
    def open_circuit_v(self) -> float:
        """The terminal voltage without a load."""
        ramp_time_s = self.on_duration_s - (self.rise_delay_s if self.has_rise_delay else 0.0)
        if not self.is_on or ramp_time_s < 0:
            return self.off_voltage_v
        if self.has_ramp and ramp_time_s < self.ramp_duration_s:
            return self.voltage_setpoint_v * ramp_time_s / self.ramp_duration_s
        return self.voltage_setpoint_v

    def apply_load(self, voltage_v: float, current_a: float, *, is_current_limited: bool = False) -> bool:
        """Set the operating point that the load determines, and return whether it trips the output."""
        self.voltage_v = voltage_v
        self.current_a = current_a
        self.is_current_limited = is_current_limited
        if not self.is_on:
            return False
        self.overvoltage.is_tripped = self.overvoltage.is_armed and abs(voltage_v) > self.overvoltage.level
        self.overpower.is_tripped = self.overpower.is_armed and abs(voltage_v) * current_a > self.overpower.level
        is_overcurrent = is_current_limited if self.trips_on_current_limit else current_a > self.overcurrent.level
        if self.overcurrent.is_armed and is_overcurrent:
            for output in (self, *self.linked_outputs):
                output.overcurrent.is_tripped = True
        if self.is_tripped:
            for output in self.protection_coupled_outputs:
                output.is_shut_down |= output is not self
        return self.is_tripped

    def clear_protections(self) -> None:
        """Clear all tripped protections, which turns an enabled output on again."""
        self.is_shut_down = False
        for protection in (self.overvoltage, self.overcurrent, self.overpower):
            protection.is_tripped = False
