"""The log of conditions that would have damaged real hardware."""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum, auto


class ViolationCode(StrEnum):
    """The types of damaging condition."""

    DRAIN_WITHOUT_GATE = auto()
    GATE_OVERVOLTAGE = auto()
    DRAIN_OVERVOLTAGE = auto()
    RF_WITHOUT_BIAS = auto()
    OVERDRIVE = auto()
    ANALYZER_OVERPOWER = auto()
    SENSOR_OVERPOWER = auto()


@dataclass(frozen=True)
class SafetyViolation:
    """A damaging condition, with a stable `code` and a `message` for display."""

    code: ViolationCode
    message: str


# Bounded, because only test suites drain it.
_process_log: deque[SafetyViolation] = deque(maxlen=1000)


class ViolationLog:
    """The violations of one bench, oldest first in `violations`."""

    def __init__(self) -> None:
        self.violations: list[SafetyViolation] = []
        self._active_codes: set[ViolationCode] = set()

    def update_active(self, violations: Iterable[SafetyViolation]) -> None:
        """Log the violations that exist now. Each code is logged once for as long as it persists."""
        active = {violation.code: violation for violation in violations}
        started = [violation for code, violation in active.items() if code not in self._active_codes]
        self._active_codes = set(active)
        self.violations.extend(started)
        _process_log.extend(started)


def drain_violations() -> list[SafetyViolation]:
    """Return the violations of all benches in this process since the previous call."""
    return [_process_log.popleft() for _ in range(len(_process_log))]
