"""A link that can pause between messages, for supplies that lose messages which arrive back to back."""

import math
import time
from typing import override

from labdpd_instruments.link import Link


class PacedLink(Link):
    """A `Link` with a minimum interval between messages.

    Attributes:
        pause_s: The minimum time between the end of one write and the start of the next.
        last_write_time_s: The `time.monotonic` of the latest write.
    """

    pause_s = 0.0
    last_write_time_s = -math.inf

    @override
    def write(self, command: str, block: bytes | None = None, *, timeout_scale: float = 1) -> None:
        if self.pause_s:
            self._ensure_session()  # first, because connecting sends messages too
            time.sleep(max(0.0, self.last_write_time_s + self.pause_s - time.monotonic()))
        super().write(command, block, timeout_scale=timeout_scale)
        self.last_write_time_s = time.monotonic()
