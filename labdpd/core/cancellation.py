"""Cancellation of a run or a bench operation from any thread."""

import threading

from labdpd.core.clock import Clock
from labdpd.core.errors import CancelledError

# Sleeping in slices, unlike waiting on the event, also lets Ctrl-C through on Windows.
CANCELLATION_POLL_INTERVAL_S = 0.05


class CancellationToken:
    """A thread-safe request to stop.

    The bench checks the token before each upload and capture, and during settling and tracking delays. It then shuts
    down in the normal order, which cannot be cancelled.
    """

    def __init__(self) -> None:
        self._event = threading.Event()

    @property
    def is_cancelled(self) -> bool:
        """Whether `cancel` has been called."""
        return self._event.is_set()

    def cancel(self) -> None:
        """Request the stop, and return immediately."""
        self._event.set()

    def raise_if_cancelled(self) -> None:
        """Raise `CancelledError` if `cancel` has been called."""
        if self.is_cancelled:
            raise CancelledError("Cancelled.")

    def sleep(self, duration_s: float, clock: Clock) -> None:
        """Block for `duration_s` on `clock`, and raise `CancelledError` as soon as the token is cancelled."""
        deadline_s = clock.get_time_s() + duration_s
        self.raise_if_cancelled()
        while (remaining_s := deadline_s - clock.get_time_s()) > 0:
            clock.sleep(min(remaining_s, CANCELLATION_POLL_INTERVAL_S))
            self.raise_if_cancelled()
