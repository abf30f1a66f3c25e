"""Typed events of a run. Storage, progress output and reports subscribe to them."""

import logging
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import ClassVar

from labdpd.core.diagnostics import Diagnostic, Severity, deduplicate_diagnostics
from labdpd.core.formatting import format_optional

_LOGGER = logging.getLogger("labdpd")
_LOGGER.addHandler(logging.NullHandler())
_LOG_LEVELS = {Severity.INFO: logging.INFO, Severity.WARNING: logging.WARNING, Severity.ERROR: logging.ERROR}


@dataclass(frozen=True, kw_only=True)
class Event:
    """Base of all events. `name` and the fields are the keys of `events.jsonl`, and are stable across releases."""

    name: ClassVar[str]

    def to_dict(self) -> dict[str, object]:
        """Return the JSON object of the event, with its name under the key `event`."""
        return {"event": self.name, **asdict(self)}

    def format_progress(self) -> str | None:
        """Return one line of progress output, or None if the event has none."""
        return None


@dataclass(frozen=True, kw_only=True)
class RunStarted(Event):
    """The instruments are connected. `completed_point_count` is above 0 when a run resumes."""

    name = "run_started"
    point_count: int
    completed_point_count: int
    simulated: bool


@dataclass(frozen=True, kw_only=True)
class PointStarted(Event):
    """An operating point begins. `remaining_s` is an estimate, or None before the first point completes."""

    name = "point_started"
    point_index: int
    point_count: int
    label: str
    remaining_s: float | None

    def format_progress(self) -> str | None:
        """Return the position in the sweep, or None for a single point."""
        if self.point_count == 1:
            return None
        line = f"Point {self.point_index + 1} of {self.point_count}: {self.label}"
        return line if self.remaining_s is None else f"{line}, about {_format_duration(self.remaining_s)} remaining"


@dataclass(frozen=True, kw_only=True)
class BiasApplied(Event):
    """The supplies have reached the quiescent point."""

    name = "bias_applied"
    gate_v: float
    drain_v: float
    quiescent_a: float

    def format_progress(self) -> str:
        """Return the voltages and the quiescent current."""
        return f"Biased: gate {self.gate_v:.3f} V, drain {self.drain_v:g} V, {1e3 * self.quiescent_a:.1f} mA."


@dataclass(frozen=True, kw_only=True)
class ManualBiasConfirmed(Event):
    """The operator has confirmed a manual bias."""

    name = "manual_bias_confirmed"

    def format_progress(self) -> str:
        """Return a confirmation."""
        return "The manual bias was confirmed."


@dataclass(frozen=True, kw_only=True)
class CaptureAcquired(Event):
    """A capture is stored. `file` is relative to the run directory.

    With a nonzero `offset_hz`, the analyzer was retuned by that much, and the power is only that within its band.
    """

    name = "capture_acquired"
    file: str
    output_power_dbm: float
    offset_hz: float = 0.0


@dataclass(frozen=True, kw_only=True)
class IterationCompleted(Event):
    """The learning loop has scored a capture. Update 0 is the state before the first update."""

    name = "iteration_completed"
    point_index: int
    selection: str
    update: int
    nmse_db: float
    acpr_lower_dbc: float | None
    acpr_upper_dbc: float | None
    coefficient_count: int
    is_best: bool

    def format_progress(self) -> str | None:
        """Return the metrics of an update, or None for update 0."""
        if self.update == 0:
            return None
        line = (
            f"  {self.selection}, update {self.update}: NMSE {self.nmse_db:.1f} dB, "
            f"ACPR {format_optional(self.acpr_lower_dbc)} / {format_optional(self.acpr_upper_dbc)} dBc, "
            f"{self.coefficient_count} coefficients"
        )
        return line if self.is_best else f"{line} (no improvement)"


@dataclass(frozen=True, kw_only=True)
class TrackingStepCompleted(Event):
    """Every tracking rule has captured once. `acpr_dbc` gives the worse side for each rule."""

    name = "tracking_step_completed"
    step_index: int
    step_count: int
    acpr_dbc: dict[str, float | None]

    def format_progress(self) -> str:
        """Return the ACPR of each rule."""
        values = ", ".join(f"{rule} {format_optional(acpr_dbc)}" for rule, acpr_dbc in self.acpr_dbc.items())
        return f"Step {self.step_index + 1} of {self.step_count}: ACPR {values} dBc"


@dataclass(frozen=True, kw_only=True)
class SweepCompleted(Event):
    """A characterization has measured its `power_sweep`, `frequency_response` or `two_tone`."""

    name = "sweep_completed"
    point_index: int
    measurement: str
    reading_count: int
    rf_on_s: float

    def format_progress(self) -> str:
        """Return the number of readings and their RF-on time."""
        return f"  {self.measurement}: {self.reading_count} readings, RF on for {self.rf_on_s:.1f} s"


@dataclass(frozen=True, kw_only=True)
class PointCompleted(Event):
    """All rows of an operating point are stored."""

    name = "point_completed"
    point_index: int
    is_last: bool


@dataclass(frozen=True, kw_only=True)
class JointModelFitted(Event):
    """The joint model of `point_count` trained points is stored in `file`, relative to the run directory."""

    name = "joint_model_fitted"
    file: str
    coefficient_count: int
    point_count: int

    def format_progress(self) -> str:
        """Return the model's size and file."""
        return f"Fitted {self.coefficient_count} shared terms to {self.point_count} points: {self.file}"


@dataclass(frozen=True, kw_only=True)
class JointPointCompleted(Event):
    """The joint model's row of an operating point is stored."""

    name = "joint_point_completed"
    point_index: int
    point_count: int
    label: str
    acpr_lower_dbc: float | None
    acpr_upper_dbc: float | None

    def format_progress(self) -> str:
        """Return the position in the sweep, and the ACPR."""
        return (
            f"Joint model at point {self.point_index + 1} of {self.point_count}, {self.label}: "
            f"ACPR {format_optional(self.acpr_lower_dbc)} / {format_optional(self.acpr_upper_dbc)} dBc"
        )


@dataclass(frozen=True, kw_only=True)
class DriftChecked(Event):
    """The first point was measured again, and compared with its first measurement."""

    name = "drift_checked"
    gain_change_db: float
    acpr_change_db: float | None
    has_drift: bool

    def format_progress(self) -> str:
        """Return the changes, and whether they exceed the setup's thresholds."""
        return (
            f"Drift check: at the first point, gain changed by {self.gain_change_db:+.2f} dB and ACPR by "
            f"{format_optional(self.acpr_change_db, '+.2f')} dB, "
            f"{'above' if self.has_drift else 'within'} the threshold."
        )


@dataclass(frozen=True, kw_only=True)
class LinkRecovered(Event):
    """An instrument was reconnected after the fault `error_code`, and the interrupted operation is repeated."""

    name = "link_recovered"
    role: str
    error_code: str

    def format_progress(self) -> str:
        """Return the instrument and the fault."""
        return f"Reconnected to the {self.role.replace('_', ' ')} after {self.error_code}."


@dataclass(frozen=True, kw_only=True)
class RecoveryStarted(Event):
    """The shutdown sequence has run after a fault. The point is repeated if every instrument can be reconnected."""

    name = "recovery_started"
    error_code: str
    error: str
    hardware_message: str

    def format_progress(self) -> str:
        """Return the fault and the hardware state."""
        return f"{self.error}\n{self.hardware_message}\nReconnecting to repeat the point."


@dataclass(frozen=True, kw_only=True)
class DiagnosticRaised(Event):
    """A condition was detected that concerns the bench or the whole run. Rows hold their own diagnostics."""

    name = "diagnostic_raised"
    diagnostic: Diagnostic

    def format_progress(self) -> str:
        """Return the diagnostic's message."""
        return self.diagnostic.message


@dataclass(frozen=True, kw_only=True)
class RunFinished(Event):
    """The shutdown sequence has run, and the results are stored."""

    name = "run_finished"
    status: str
    error_code: str | None


type Subscriber = Callable[[Event], object]


class EventBus:
    """Delivers each event to its subscribers, in order and on the emitting thread, and to the logger `labdpd`.

    Attributes:
        diagnostics: The first diagnostic of each code that `report_diagnostic` has received.
    """

    def __init__(self, *subscribers: Subscriber) -> None:
        self.diagnostics: list[Diagnostic] = []
        self._subscribers = list(subscribers)

    def subscribe(self, subscriber: Subscriber) -> None:
        """Add a subscriber after the existing ones."""
        self._subscribers.append(subscriber)

    def emit(self, event: Event) -> None:
        """Deliver `event`. An exception in a subscriber propagates to the caller."""
        if line := event.format_progress():
            level = _LOG_LEVELS[event.diagnostic.severity] if isinstance(event, DiagnosticRaised) else logging.INFO
            _LOGGER.log(level, "%s", line)
        for subscriber in self._subscribers:
            subscriber(event)

    def report_diagnostic(self, diagnostic: Diagnostic) -> None:
        """Record and emit `diagnostic`, unless its code was already reported."""
        if len(deduplicate_diagnostics([*self.diagnostics, diagnostic])) > len(self.diagnostics):
            self.diagnostics.append(diagnostic)
            self.emit(DiagnosticRaised(diagnostic=diagnostic))


def _format_duration(duration_s: float) -> str:
    if duration_s < 90:
        return f"{duration_s:.0f} s"
    if duration_s < 90 * 60:
        return f"{duration_s / 60:.0f} min"
    return f"{duration_s / 3600:.1f} h"
