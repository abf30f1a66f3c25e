"""Errors of the format modules. Their messages omit the path, which `add_path_to_errors` prepends."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from labdpd.core.codes import CoreCode
from labdpd.core.errors import InputError
from labdpd.formats.codes import FormatCode

_MAX_QUOTED_LENGTH = 60


class CorruptFileError(InputError):
    """A file violates its format.

    Args:
        cause: A description of the violation, or the exception that reported it.
    """

    def __init__(self, cause: str | Exception) -> None:
        super().__init__(
            f"the file is truncated or corrupt ({cause}). Copy or export it again.", code=FormatCode.CORRUPT_FILE
        )


class SelectorError(InputError):
    """A selector is missing or matches nothing.

    Args:
        message: The cause and the valid choices.
        example: A valid selector, which the remedy appends to the file name.
        code: The diagnostic code.
    """

    def __init__(self, message: str, *, example: str, code: str = FormatCode.SELECTOR_REQUIRED) -> None:
        super().__init__(message, code=code)
        self.example = example


@contextmanager
def add_path_to_errors(path: Path) -> Iterator[None]:
    """Prepend `path` to the message of an `InputError`, and preserve its code."""
    try:
        yield
    except SelectorError as error:
        remedy = f"Append a selector to the file name, as in {path.name}:{error.example}."
        raise InputError(f"{path}: {error} {remedy}", code=error.code) from None
    except InputError as error:
        raise InputError(f"{path}: {error}", code=error.code) from None


@contextmanager
def convert_read_errors(path: Path) -> Iterator[None]:
    """Apply `add_path_to_errors`, and convert an `OSError` to an `InputError`."""
    try:
        with add_path_to_errors(path):
            yield
    except OSError as error:
        raise InputError(
            f"Cannot read {path}: {error.strerror or error}. Check the path and its permissions.",
            code=CoreCode.FILE_NOT_READABLE,
        ) from None


def quote_text(text: str) -> str:
    """Return file content, stripped, truncated and quoted, for an error message."""
    text = text.strip()
    return repr(text if len(text) <= _MAX_QUOTED_LENGTH else text[: _MAX_QUOTED_LENGTH - 3] + "...")
