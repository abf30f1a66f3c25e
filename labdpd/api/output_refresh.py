"""The event subscriber that keeps a run's derived files current."""

import time
from collections.abc import Callable

from labdpd.core.diagnostics import Diagnostic
from labdpd.core.events import (
    DiagnosticRaised,
    Event,
    EventBus,
    PointCompleted,
    RunFinished,
    RunStarted,
    TrackingStepCompleted,
)
from labdpd.results.codes import ResultCode
from labdpd.results.run import Run
from labdpd.results.run_directory import RunDirectory

MAX_TIME_FRACTION = 0.1  # of the run's duration, per writer; it keeps a long sweep's total time linear


class OutputRefresher:
    """Calls a writer as a run progresses, within a time budget, and always when it finishes.

    Args:
        write_output: Writes files from a snapshot of the run.
        directory: The run directory.
        events: Receives a diagnostic if a file is in use.
        write_at_start: Also write before the first point, so that a killed run has the files.
    """

    def __init__(
        self, write_output: Callable[[Run], object], directory: RunDirectory, events: EventBus, *, write_at_start: bool
    ) -> None:
        self._write_output = write_output
        self._directory = directory
        self._events = events
        self._write_at_start = write_at_start
        self._next_refresh_s = 0.0

    def __call__(self, event: Event) -> None:
        """Refresh the files if `event` makes that due."""
        start_s = time.monotonic()
        match event:
            case RunFinished():
                self._refresh_files()
            case RunStarted() if self._write_at_start:
                self._refresh_files()
            case PointCompleted(is_last=False) | TrackingStepCompleted() if start_s >= self._next_refresh_s:
                self._refresh_files()
                self._next_refresh_s = start_s + (time.monotonic() - start_s) / MAX_TIME_FRACTION

    def _refresh_files(self) -> None:
        try:
            self._write_output(self._directory.get_run())
        except PermissionError as error:
            # Windows cannot replace a file that a spreadsheet has open. The points are stored, so nothing is lost.
            name = error.filename2 or error.filename
            message = f"{name} is in use, so it is out of date. Close it, then run `labdpd resume` to update it."
            self._events.emit(DiagnosticRaised(diagnostic=Diagnostic(ResultCode.OUTPUT_FILE_IN_USE, message)))
