"""The transistor's gate and drain as loads on the supplies, and the bias conditions that would damage it."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

lazy from scipy.optimize import brentq

from labdpd_sim.physics.amplifiers import NOMINAL_DRAIN_V
from labdpd_sim.physics.supply_output import SupplyOutput
from labdpd_sim.physics.violations import SafetyViolation, ViolationCode

type DrainCurrentFunction = Callable[[float, float], float]
"""The drain current in A for a gate offset from the quiescent point and a drain voltage."""

# The device constants in this module are assumed values for a 28 V transistor, not those of one data sheet.
_ENERGIZED_DRAIN_V = 1.0
_DRAIN_BREAKDOWN_V = 65.0
# The channel is pinched off this far below the quiescent gate voltage, and fully open this far above it.
_GATE_OPERATING_RANGE_V = 1.0
_GATE_LEAKAGE_OHM = 1e6
_GATE_DIODE_FORWARD_V = 1.0
_GATE_DIODE_RESISTANCE_OHM = 10.0
# The drain capacitors discharge by a fixed ratio per SCPI message, so that the result is repeatable in wall time too.
_DISCHARGE_RATIO_PER_MESSAGE = 0.4
_DISCHARGED_V = 0.01
# The current limits of a bench that starts with bias on.
_INITIAL_GATE_LIMIT_A = 0.01
_INITIAL_DRAIN_LIMIT_A = 2.0
# Well below the noise of the supplies' voltmeters.
_SOLVER_TOLERANCE_V = 1e-5


@dataclass(frozen=True, kw_only=True)
class Technology:
    """The gate of a transistor technology: its typical voltage for 50 mA, and its absolute maximum ratings."""

    quiescent_gate_v: float
    min_gate_v: float
    max_gate_v: float
    has_gate_diode: bool


TECHNOLOGIES = {
    "gan": Technology(quiescent_gate_v=-2.9, min_gate_v=-10.0, max_gate_v=2.0, has_gate_diode=True),
    "ldmos": Technology(quiescent_gate_v=2.0, min_gate_v=-6.0, max_gate_v=10.0, has_gate_diode=False),
}


class DcSource(Protocol):
    """A supply as the bias network sees it. Channels are counted from 1."""

    @property
    def outputs(self) -> Sequence[SupplyOutput]:
        """The outputs in channel order."""

    @property
    def common_return_channels(self) -> frozenset[int]:
        """The channels that are not isolated from each other."""

    def force_on(self, channel: int, voltage_v: float, current_limit_a: float) -> None:
        """Turn a channel on without a command."""


@dataclass(frozen=True)
class BiasTerminal:
    """The supply channel that feeds the gate or the drain. `polarity` is -1 if the leads are swapped, else 1."""

    supply: DcSource
    channel: int
    polarity: int = 1

    @property
    def output(self) -> SupplyOutput:
        """The supply output."""
        return self.supply.outputs[self.channel - 1]

    @property
    def open_circuit_v(self) -> float:
        """The voltage at the transistor without a load."""
        return self.polarity * self.output.open_circuit_v

    def apply_load(self, voltage_v: float, current_a: float, *, is_current_limited: bool = False) -> bool:
        """Set the operating point at the transistor, and return whether it trips the supply output."""
        return self.output.apply_load(self.polarity * voltage_v, current_a, is_current_limited=is_current_limited)

    def force_on(self, voltage_v: float, current_limit_a: float) -> None:
        """Turn the supply output on without a command, with `voltage_v` at the transistor."""
        self.supply.force_on(self.channel, self.polarity * voltage_v, current_limit_a)


class BiasNetwork:
    """The DC operating point of the transistor. Without terminals, the bias is manual and stays nominal.

    Args:
        technology: The transistor technology.
        supplies: All supplies. Outputs that feed no terminal are open circuits.
        gate: The gate's supply channel, or None for manual bias.
        drain: The drain's supply channel, or None for manual bias.
        quiescent_gate_v: The gate voltage for 50 mA, or None for the technology's typical value.

    Attributes:
        gate_v: The voltage at the gate.
        drain_v: The voltage at the drain.
        drain_a: The mean drain current.
    """

    def __init__(
        self,
        technology: Technology,
        supplies: Sequence[DcSource],
        *,
        gate: BiasTerminal | None,
        drain: BiasTerminal | None,
        quiescent_gate_v: float | None = None,
    ) -> None:
        self._technology = technology
        self._supplies = supplies
        self._quiescent_gate_v = technology.quiescent_gate_v if quiescent_gate_v is None else quiescent_gate_v
        self._capacitor_v = 0.0
        self.gate = gate
        self.drain = drain
        self.gate_v = 0.0 if gate else self._quiescent_gate_v
        self.drain_v = 0.0 if drain else NOMINAL_DRAIN_V
        self.drain_a = 0.0

    @property
    def gate_offset_v(self) -> float:
        """The gate voltage relative to the quiescent point."""
        return self.gate_v - self._quiescent_gate_v

    @property
    def is_biased(self) -> bool:
        """Whether the drain is supplied, even if current-limited, and the gate is above pinch-off."""
        is_supplied = not self.drain or self.drain.open_circuit_v > _ENERGIZED_DRAIN_V
        return is_supplied and self.gate_v > self._quiescent_gate_v - _GATE_OPERATING_RANGE_V

    @property
    def is_drain_tripped(self) -> bool:
        """Whether a protection of the drain supply has tripped."""
        return self.drain is not None and self.drain.output.is_tripped

    def force_on(self) -> None:
        """Apply the nominal bias without commands, as a killed process would have left it."""
        if self.gate and self.drain:
            self.gate.force_on(self._quiescent_gate_v, _INITIAL_GATE_LIMIT_A)
            self.gate_v = self._quiescent_gate_v
            self.drain.force_on(NOMINAL_DRAIN_V, _INITIAL_DRAIN_LIMIT_A)

    def discharge_drain(self) -> None:
        """Discharge the drain capacitors for the duration of one message."""
        if self._capacitor_v > _DISCHARGED_V:
            self._capacitor_v *= _DISCHARGE_RATIO_PER_MESSAGE
        else:
            self._capacitor_v = 0.0

    def update_operating_point(
        self, compute_current_a: DrainCurrentFunction, fault_current_limit_a: float = math.inf
    ) -> list[SafetyViolation]:
        """Solve for the voltages and currents, and again after each protection that trips.

        Args:
            compute_current_a: The drain current of the amplifier at its present drive.
            fault_current_limit_a: The drain current that a faulty supply cannot exceed, whatever its setting.

        Returns:
            The violations in the final and all intermediate states. A code may occur more than once.
        """
        self._update_open_outputs()
        violations: list[SafetyViolation] = []
        while True:
            previous_gate_v, previous_drain_v = self.gate_v, self.drain_v
            has_gate_tripped = self._update_gate()
            has_drain_tripped = self._update_drain(compute_current_a, fault_current_limit_a)
            # Outputs that change in the same step may change in either order, so assume the worse order.
            applied_drain_v = self.drain.open_circuit_v if self.drain else self.drain_v
            violations += self._find_violations(
                max(previous_gate_v, self.gate_v), max(previous_drain_v, self.drain_v, applied_drain_v)
            )
            if not has_gate_tripped and not has_drain_tripped:
                return violations

    def _update_open_outputs(self) -> None:
        connected_outputs = [terminal.output for terminal in (self.gate, self.drain) if terminal]
        for supply in self._supplies:
            for output in supply.outputs:
                if output not in connected_outputs and output.apply_load(output.open_circuit_v, 0.0):
                    # The output has tripped, so its voltage has changed.
                    output.apply_load(output.open_circuit_v, 0.0)

    def _update_gate(self) -> bool:
        """Update the gate voltage, and return whether its supply output trips."""
        gate, drain = self.gate, self.drain
        if not gate or not drain:
            return False
        voltage_v = gate.open_circuit_v
        current_a = abs(voltage_v) / _GATE_LEAKAGE_OHM
        if self._technology.has_gate_diode:
            current_a += max(0, voltage_v - _GATE_DIODE_FORWARD_V) / _GATE_DIODE_RESISTANCE_OHM
        has_common_return = (
            gate.supply is drain.supply and {gate.channel, drain.channel} <= gate.supply.common_return_channels
        )
        if has_common_return and gate.polarity != drain.polarity and voltage_v:
            # The reversed channel is shorted through the amplifier's ground.
            voltage_v = 0.0
            current_a = math.inf
        self.gate_v = voltage_v
        if not gate.output.is_on:
            return gate.apply_load(voltage_v, 0.0)
        limit_a = gate.output.current_limit_a
        return gate.apply_load(voltage_v, min(current_a, limit_a), is_current_limited=current_a > limit_a)

    def _update_drain(self, compute_current_a: DrainCurrentFunction, fault_current_limit_a: float) -> bool:
        """Update the drain voltage and current, and return whether its supply output trips."""
        drain = self.drain
        if not drain:
            self.drain_a = compute_current_a(self.gate_offset_v, self.drain_v)
            return False
        if not drain.output.is_on:
            if self.gate_offset_v > -_GATE_OPERATING_RANGE_V:
                self._capacitor_v = 0.0  # the conducting channel discharges the capacitors
            self.drain_v = self._capacitor_v or drain.open_circuit_v
            self.drain_a = 0.0
            return drain.apply_load(self.drain_v, 0.0)
        voltage_v = drain.open_circuit_v
        current_a = compute_current_a(self.gate_offset_v, max(voltage_v, 0.0))
        limit_a = min(drain.output.current_limit_a, fault_current_limit_a)
        is_current_limited = current_a > limit_a
        if is_current_limited:
            # No current flows at 0 V, so the interval brackets the root.
            voltage_v = brentq(
                lambda trial_v: compute_current_a(self.gate_offset_v, trial_v) - limit_a,
                0.0,
                voltage_v,
                xtol=_SOLVER_TOLERANCE_V,
            )
            current_a = limit_a
        self.drain_v = voltage_v
        self.drain_a = current_a
        self._capacitor_v = max(voltage_v, 0.0)
        return drain.apply_load(voltage_v, current_a, is_current_limited=is_current_limited)

    def _find_violations(self, highest_gate_v: float, highest_drain_v: float) -> Iterator[SafetyViolation]:
        if highest_drain_v > _ENERGIZED_DRAIN_V and highest_gate_v > self._quiescent_gate_v + _GATE_OPERATING_RANGE_V:
            yield SafetyViolation(
                ViolationCode.DRAIN_WITHOUT_GATE,
                f"Drain without gate bias: the drain was at {highest_drain_v:.1f} V while a gate voltage of "
                f"{highest_gate_v:z.2f} V left the channel open.",
            )
        min_gate_v, max_gate_v = self._technology.min_gate_v, self._technology.max_gate_v
        if not min_gate_v <= self.gate_v <= max_gate_v:
            yield SafetyViolation(
                ViolationCode.GATE_OVERVOLTAGE,
                f"Gate overvoltage: {self.gate_v:.1f} V is outside the range {min_gate_v:g} V to {max_gate_v:+g} V.",
            )
        if not -_ENERGIZED_DRAIN_V <= self.drain_v <= _DRAIN_BREAKDOWN_V:
            yield SafetyViolation(
                ViolationCode.DRAIN_OVERVOLTAGE,
                f"Drain overvoltage: {self.drain_v:.1f} V is outside the range 0 V to {_DRAIN_BREAKDOWN_V:g} V.",
            )
