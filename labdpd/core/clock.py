"""The time source of hardware sequences. Tests replace it, so that timeouts elapse without waiting."""

import time
from collections.abc import Iterator

# Empirical: the first interval is about one SCPI round trip, and the last keeps a poll responsive.
MIN_POLL_INTERVAL_S = 0.005
MAX_POLL_INTERVAL_S = 0.2
POLL_BACKOFF_FACTOR = 1.5


class Clock:
    """The system's monotonic clock."""

    def get_time_s(self) -> float:
        """Return the time since an arbitrary origin."""
        return time.monotonic()

    def sleep(self, duration_s: float) -> None:
        """Block for `duration_s`."""
        time.sleep(duration_s)


def poll_with_backoff(clock: Clock, timeout_s: float) -> Iterator[float]:
    """Yield the elapsed time in seconds: immediately, then at growing intervals, and last after `timeout_s`."""
    start_s = clock.get_time_s()
    interval_s = MIN_POLL_INTERVAL_S
    elapsed_s = 0.0
    yield elapsed_s
    while elapsed_s < timeout_s:
        clock.sleep(interval_s)
        interval_s = min(POLL_BACKOFF_FACTOR * interval_s, MAX_POLL_INTERVAL_S)
        elapsed_s = clock.get_time_s() - start_s
        yield elapsed_s
