"""SCPI error numbers and the exceptions that command handlers raise."""

from enum import IntEnum


class ErrorCode(IntEnum):
    """The standard SCPI error numbers that the simulated instruments report."""

    SYNTAX_ERROR = -102
    DATA_TYPE_ERROR = -104
    PARAMETER_NOT_ALLOWED = -108
    MISSING_PARAMETER = -109
    UNDEFINED_HEADER = -113
    HEADER_SUFFIX_OUT_OF_RANGE = -114
    INVALID_SUFFIX = -131
    EXECUTION_ERROR = -200
    INIT_IGNORED = -213
    TRIGGER_DEADLOCK = -214
    SETTINGS_CONFLICT = -221
    DATA_OUT_OF_RANGE = -222
    ILLEGAL_PARAMETER_VALUE = -224
    DATA_CORRUPT_OR_STALE = -230
    DATA_QUESTIONABLE = -231
    HARDWARE_ERROR = -240
    HARDWARE_MISSING = -241
    MASS_STORAGE_ERROR = -250
    FILE_NAME_NOT_FOUND = -256
    FILE_NAME_ERROR = -257
    SYSTEM_ERROR = -310
    QUEUE_OVERFLOW = -350

    @property
    def description(self) -> str:
        """The standard error text, which each member's name spells out."""
        return self.name.replace("_", " ").capitalize()


class ScpiError(Exception):
    """An error for the instrument's error queue. `detail` is the device-dependent text after the description."""

    def __init__(self, code: ErrorCode, detail: str = "") -> None:
        super().__init__(f"{code.description};{detail}" if detail else code.description)
        self.code = code


class OperationPendingError(Exception):
    """A command waits for an operation that cannot complete, such as a missing trigger, so no reply is sent."""
