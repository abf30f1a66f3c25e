"""The state in which a shutdown left the hardware."""

from dataclasses import dataclass
from enum import StrEnum


class OutputState(StrEnum):
    """The state of one output after a shutdown.

    Attributes:
        OFF: The instrument confirmed that the output is off.
        UNKNOWN: The instrument did not confirm the step. The output may be on.
        PINCH_OFF: The gate is deliberately left on at its pinch-off voltage.
        MANUAL: labdpd does not control the output.
    """

    OFF = "off"
    UNKNOWN = "unknown"
    PINCH_OFF = "pinch_off"
    MANUAL = "manual"


_DESCRIPTIONS = {
    OutputState.OFF: "off (confirmed)",
    OutputState.UNKNOWN: "UNKNOWN",
    OutputState.PINCH_OFF: "left on at pinch-off",
}


@dataclass(frozen=True, kw_only=True)
class HardwareState:
    """The result of the shutdown sequence.

    Attributes:
        rf: The generator's RF output.
        drain: The drain supply.
        gate: The gate supply.
        failures: The error message of each instrument that failed a step.
    """

    rf: OutputState
    drain: OutputState
    gate: OutputState
    failures: tuple[str, ...] = ()

    @property
    def is_safe(self) -> bool:
        """Whether every output that labdpd controls is confirmed off."""
        return {self.rf, self.drain, self.gate} <= {OutputState.OFF, OutputState.MANUAL}

    @property
    def message(self) -> str:
        """The state for the operator, with the manual steps that remain."""
        if self.drain is OutputState.MANUAL:
            bias = "The manual bias is unchanged: switch the drain off before the gate."
        else:
            bias = f"The drain is {_DESCRIPTIONS[self.drain]}, and the gate is {_DESCRIPTIONS[self.gate]}."
        summary = f"RF is {_DESCRIPTIONS[self.rf]}. {bias}"
        if self.is_safe:
            return summary
        outputs = {"RF": self.rf, "the drain": self.drain, "the gate": self.gate}
        remaining = ", then ".join(name for name, state in outputs.items() if state is not OutputState.OFF)
        return (
            f"The shutdown is incomplete. {' '.join(self.failures)}\n{summary} Manually switch off {remaining} now, "
            "or correct the cause and run `labdpd safe-off`."
        )
