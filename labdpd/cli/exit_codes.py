"""The exit statuses of the command line."""

from enum import IntEnum
from typing import NoReturn

import typer


class ExitCode(IntEnum):
    """A process exit status. The lowercase member name is the `status` of a result."""

    PASSED = 0
    FAILED = 1
    INVALID = 2
    FAULT = 3
    CRASHED = 70  # EX_SOFTWARE of sysexits.h. Python's default of 1 would indicate a limit violation.
    INTERRUPTED = 130  # 128 + SIGINT

    @property
    def status(self) -> str:
        """The value of the `status` key in JSON output."""
        return self.name.lower()


def exit_with_status(status: str) -> NoReturn:
    """End the command with the exit code of a result's `status`, such as "passed" or "fault"."""
    raise typer.Exit(ExitCode[status.upper()])
