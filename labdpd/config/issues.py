"""Validation issues of a setup, and the exception that reports all of them at once."""

import difflib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from labdpd.config.codes import ConfigCode
from labdpd.core.errors import InputError

MAX_LISTED_ISSUES = 30  # one terminal screen


@dataclass(frozen=True)
class ValidationIssue:
    """One error in a setup.

    Attributes:
        key: The dotted setup key, or "" if the issue concerns the whole setup.
        message: The cause and the remedy, without the key.
        code: A stable identifier of the cause.
        location: Where the key was written, such as "mine.yaml, line 3". `build_validation_error` fills it in.
    """

    key: str
    message: str
    code: str = ConfigCode.INVALID_VALUE
    location: str = ""

    def __str__(self) -> str:
        """Return "location: key: message", without the empty parts."""
        return ": ".join(part for part in (self.location, self.key, self.message) if part)


class SetupError(InputError):
    """A setup is invalid.

    Args:
        issues: Every issue that was detected.
        source: The name of the setup in the message.
    """

    default_code = ConfigCode.INVALID_SETUP

    def __init__(self, issues: Sequence[ValidationIssue], source: str = "The setup") -> None:
        self.issues = list(dict.fromkeys(issues))
        lines = [str(issue) for issue in self.issues[:MAX_LISTED_ISSUES]]
        if len(self.issues) > MAX_LISTED_ISSUES:
            lines.append(f"and {len(self.issues) - MAX_LISTED_ISSUES} more.")
        if len(self.issues) > 1:
            lines.insert(0, f"{source} has {len(self.issues)} errors:")
        super().__init__("\n  ".join(lines))


def build_validation_error(issues: Iterable[ValidationIssue], locations: Mapping[str, str]) -> SetupError:
    """Return one exception for all `issues`, each with its source location.

    Args:
        issues: The issues. One without a location gets that of its key, or of the nearest enclosing section.
        locations: The source location of each written key. The key "" names the setup file.
    """
    located = [replace(issue, location=issue.location or _find_location(issue.key, locations)) for issue in issues]
    return SetupError(located, locations.get("", "The setup"))


def build_key_error(key: str, message: str, code: str) -> SetupError:
    """Return an exception with one issue. In the validator of a section, `key` is relative to that section."""
    return SetupError([ValidationIssue(key, message, code)])


def join_key(parent: str, name: str) -> str:
    """Return the dotted key of `name` in the section `parent`, which is "" at the top level."""
    return f"{parent}.{name}" if parent else name


def suggest_choice(word: str, choices: Iterable[str]) -> str:
    """Return a remedy that names the choice closest to `word`, or all choices if none is close."""
    names = list(choices)
    matches = difflib.get_close_matches(word.lower(), names, n=1)
    return f"Did you mean {matches[0]}?" if matches else f"Choose one of: {', '.join(names)}."


def _find_location(key: str, locations: Mapping[str, str]) -> str:
    while key and key not in locations:
        key = key.rpartition(".")[0]
    return locations.get(key, "")
