"""Standard streams whose failure cannot end a command or change its exit status."""

import errno
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TextIO

# The reader has gone: a closed pipe (EINVAL on Windows), or a terminal that has hung up.
_DISCONNECTION_ERRORS = (errno.EPIPE, errno.ECONNRESET, errno.EINVAL, errno.EIO)


class TolerantStream:
    """A text stream that discards all output after a write error.

    Args:
        stream: The stream to write to. It must have a file descriptor.
        is_result: If True, an error other than a disconnected reader is also raised, because it loses a result.
    """

    def __init__(self, stream: TextIO, *, is_result: bool) -> None:
        self._stream = stream
        self._is_result = is_result

    def __getattr__(self, name: str) -> object:
        """Return any other attribute of the wrapped stream."""
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        """Write `text`, and return its length."""
        with self._handle_write_error():
            self._stream.write(text)
        return len(text)

    def flush(self) -> None:
        """Flush the wrapped stream."""
        with self._handle_write_error():
            self._stream.flush()

    @contextmanager
    def _handle_write_error(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            # The interpreter flushes the buffer at exit, and would report a second failure as exit status 120.
            null_descriptor = os.open(os.devnull, os.O_WRONLY)
            os.dup2(null_descriptor, self._stream.fileno())
            os.close(null_descriptor)
            if self._is_result and error.errno not in _DISCONNECTION_ERRORS:
                raise


def protect_standard_streams() -> None:
    """Wrap standard output and standard error, if they exist, for the rest of the process."""
    if sys.stdout:
        sys.stdout = TolerantStream(sys.stdout, is_result=True)
    if sys.stderr:
        sys.stderr = TolerantStream(sys.stderr, is_result=False)
