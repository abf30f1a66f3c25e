"""The time of a simulated bench."""

import time

# An assumed LAN round trip, including the instrument's parsing.
MESSAGE_DURATION_S = 0.005


class TimeBase:
    """The seconds since a bench was created.

    Args:
        is_virtual: Whether only `advance_time` advances it, which makes a run repeatable. Otherwise it is wall time.
    """

    def __init__(self, *, is_virtual: bool) -> None:
        self._start_s = None if is_virtual else time.monotonic()
        self._virtual_time_s = 0.0

    def get_time_s(self) -> float:
        """Return the present time."""
        return self._virtual_time_s if self._start_s is None else time.monotonic() - self._start_s

    def advance_time(self, duration_s: float) -> None:
        """Add `duration_s` to a virtual time. Wall time is not affected."""
        self._virtual_time_s += duration_s
