"""The exceptions of drivers and of the driver registry."""

from typing import ClassVar

from labdpd_instruments.codes import InstrumentCode


class InstrumentError(Exception):
    """The instrument is not the expected model, rejected a command, or reads back another value than was set.

    Args:
        message: The cause and the remedy.
        code: A stable identifier of the cause.
    """

    default_code: ClassVar[str] = InstrumentCode.INSTRUMENT_ERROR

    def __init__(self, message: str = "", *, code: str | None = None) -> None:
        super().__init__(message)
        self.code = code or self.default_code


class LinkError(InstrumentError):
    """No valid reply arrived, so the last command may or may not have executed. The next call reconnects."""

    default_code = InstrumentCode.LINK_ERROR


class DriverNotFoundError(LookupError):
    """A `model` name does not resolve to a usable driver class.

    Args:
        message: The cause and the remedy.
        code: A stable identifier of the cause.
    """

    def __init__(self, message: str, *, code: str = InstrumentCode.DRIVER_NOT_FOUND) -> None:
        super().__init__(message)
        self.code = code
