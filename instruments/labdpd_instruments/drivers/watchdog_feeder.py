"""A thread that restarts a supply's I/O watchdog while the program computes or waits."""

import contextlib
import threading
import time
from contextlib import AbstractContextManager

from labdpd_instruments.drivers.paced_link import PacedLink
from labdpd_instruments.errors import InstrumentError

# A message is sent after at most two intervals of silence, which leaves three quarters of the timeout for reconnecting.
_CHECKS_PER_TIMEOUT = 8


class WatchdogFeeder:
    """Sends `*OPC?` whenever the link is idle, from its creation until `stop_feeding`.

    Args:
        link: The supply's link.
        lock: The driver's lock, so that no message separates a channel selection from its command.
        timeout_s: The timeout of the watchdog.
    """

    def __init__(self, link: PacedLink, lock: AbstractContextManager[object], timeout_s: float) -> None:
        self._link = link
        self._lock = lock
        self._interval_s = timeout_s / _CHECKS_PER_TIMEOUT
        self._stop_event = threading.Event()
        threading.Thread(target=self._feed_watchdog, name="supply-watchdog", daemon=True).start()

    def stop_feeding(self) -> None:
        """End the thread. It sends no message after this call returns."""
        with self._lock:
            self._stop_event.set()

    def _feed_watchdog(self) -> None:
        while not self._stop_event.wait(self._interval_s):
            # The next attempt reconnects. A link that stays down fails the program's own next call.
            with self._lock, contextlib.suppress(InstrumentError):
                is_idle = time.monotonic() - self._link.last_write_time_s >= self._interval_s
                if is_idle and not self._stop_event.is_set():
                    self._link.send_keepalive()
