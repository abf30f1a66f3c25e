"""The exceptions that labdpd raises for expected failures."""

from typing import ClassVar

from labdpd.core.codes import CoreCode
from labdpd.core.diagnostics import Diagnostic, Severity


class LabdpdError(Exception):
    """An expected failure. The command line shows its message without a traceback.

    Args:
        message: The cause and the remedy.
        code: A stable identifier of the cause, listed on the troubleshooting page.
    """

    default_code: ClassVar[str] = CoreCode.INTERNAL_ERROR

    def __init__(self, message: str, *, code: str | None = None) -> None:
        super().__init__(message)
        self.code = code or self.default_code

    def to_diagnostic(self) -> Diagnostic:
        """Return the failure as a diagnostic of severity `error`."""
        return Diagnostic(self.code, str(self), Severity.ERROR)


class InputError(LabdpdError, ValueError):
    """An invalid setup, file, array or option."""

    default_code: ClassVar[str] = CoreCode.INVALID_ARGUMENT


class BenchFault(LabdpdError):  # noqa: N818  # a released name
    """An instrument failed, or a safety check tripped. It ends the run."""

    default_code: ClassVar[str] = CoreCode.BENCH_FAULT


class PowerUnreachableError(LabdpdError):
    """The amplifier cannot deliver the target power. The bench is intact, so a sweep continues."""

    default_code: ClassVar[str] = CoreCode.POWER_UNREACHABLE


class CancelledError(LabdpdError):
    """A `CancellationToken` stopped the operation."""

    default_code: ClassVar[str] = CoreCode.INTERRUPTED
