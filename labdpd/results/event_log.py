"""The append-only file `events.jsonl`, which other processes may read during a run."""

import json
import os
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from labdpd.core.events import Event

EVENT_LOG_NAME = "events.jsonl"


def append_event(run_path: Path, event: Event) -> None:
    """Append `event` as one line of JSON, with an ISO 8601 `time`."""
    timestamp = datetime.now().astimezone().isoformat(timespec="milliseconds")
    line = json.dumps({"time": timestamp, **event.to_dict()}).encode() + b"\n"
    # A storage failure is reported by the next capture or point. Here it would mask the error being logged.
    with suppress(OSError), (run_path / EVENT_LOG_NAME).open("a+b") as file:
        if file.tell():
            file.seek(-1, os.SEEK_END)
            if file.read(1) != b"\n":  # a full disk or a power failure truncated the previous line
                line = b"\n" + line
        file.write(line)
