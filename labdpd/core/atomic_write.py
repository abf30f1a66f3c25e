"""Atomic file replacement: a failed write leaves no partial file and preserves the previous one."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


@contextmanager
def open_atomic(path: Path) -> Iterator[BinaryIO]:
    """Yield a binary file that replaces `path` when the block ends without an exception.

    Args:
        path: The destination. Missing parent directories are created.

    Raises:
        OSError: If the file cannot be written. Its `filename` is `path`, never the temporary file.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    # tempfile creates files that only their owner can read, and results are shared between users.
    temporary_path = path.with_name(f".{uuid.uuid4().hex[:12]}.part")
    try:
        with temporary_path.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        temporary_path.replace(path)
    except OSError as error:
        if error.errno is not None and error.filename in (None, str(temporary_path)):
            raise OSError(error.errno, error.strerror, str(path)) from error
        raise
    finally:
        temporary_path.unlink(missing_ok=True)


def write_text_atomic(path: Path, text: str) -> None:
    """Replace `path` with `text` in UTF-8, without newline translation."""
    with open_atomic(path) as file:
        file.write(text.encode("utf-8"))
