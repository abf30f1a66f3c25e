"""Typed diagnostics. Programs branch on `code` and `severity`; `message` is for display only."""

from collections.abc import Container, Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import Protocol, Self


class DiagnosticCode(StrEnum):
    """Base of each package's enumeration of codes.

    A member is declared as `NAME = "name", "Cause. Remedy."`. The value is stable across releases, because results
    store it. The description is the code's entry on the troubleshooting page.
    """

    description: str

    def __new__(cls, value: str, description: str = "") -> Self:
        """Create a member whose string value is `value`."""
        member = str.__new__(cls, value)
        member._value_ = value
        member.description = description
        return member


class Severity(StrEnum):
    """The effect of a diagnostic on the result.

    Attributes:
        INFO: An expected processing step. The result is valid.
        WARNING: A fault that was corrected, or that may degrade the result.
        ERROR: The result failed, or does not exist.
    """

    INFO = "info"
    WARNING = "warning"
    ERROR = "error"


@dataclass(frozen=True)
class Diagnostic:
    """A condition that labdpd detected.

    Attributes:
        code: A stable identifier, listed on the troubleshooting page.
        message: The cause and the remedy in English. Its wording may change in any release.
        severity: The effect on the result.
    """

    code: str
    message: str
    severity: Severity = Severity.WARNING

    def to_dict(self) -> dict[str, str]:
        """Return the JSON object `{code, severity, message}`."""
        return {"code": str(self.code), "severity": str(self.severity), "message": self.message}


class _Coded(Protocol):
    @property
    def code(self) -> str: ...
    @property
    def message(self) -> str: ...


def deduplicate_diagnostics[Item: _Coded](diagnostics: Iterable[Item], shared_codes: Container[str] = ()) -> list[Item]:
    """Return the first diagnostic of each code, in order.

    Args:
        diagnostics: Diagnostics of one operating point. Those of different points are not duplicates.
        shared_codes: The codes that stand for several conditions, whose diagnostics are also compared by message.
    """
    first_by_key: dict[tuple[str, str], Item] = {}
    for diagnostic in diagnostics:
        key = diagnostic.code, diagnostic.message if diagnostic.code in shared_codes else ""
        first_by_key.setdefault(key, diagnostic)
    return list(first_by_key.values())
