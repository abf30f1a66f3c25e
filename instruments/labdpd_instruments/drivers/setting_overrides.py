"""Overrides of the settings that a previous user left on a generator or an analyzer, and their restoration."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass

from labdpd_instruments import replies
from labdpd_instruments.codes import InstrumentCode
from labdpd_instruments.errors import InstrumentError
from labdpd_instruments.link import Link

_logger = logging.getLogger(__name__)

# SCPI errors "Undefined header", "Header suffix out of range" and "Hardware missing".
_ABSENT_FEATURE_ERRORS = frozenset({-113, -114, -241})
_BOOLEAN_REPLIES = {"OFF": "0", "ON": "1"}
_EQUIVALENT_REPLIES = {**_BOOLEAN_REPLIES, "CW": "FIX", "FIX": "CW"}


@dataclass(frozen=True)
class Setting:
    """The value that a driver needs for one setting.

    Attributes:
        header: The command header. The query is the header followed by `?`.
        value: A number, or the short form of a keyword.
        is_required: Whether another value is an error instead of a warning.
        is_verified: Whether the value is read back even if the command was accepted.
        is_optional: Whether some units lack the feature, so that an unknown header needs no warning.
        is_restored: Whether the previous value is read first, for `SettingOverrides.restore_values`.
    """

    header: str
    value: str
    is_required: bool = False
    is_verified: bool = False
    is_optional: bool = False
    is_restored: bool = False

    def matches_reply(self, reply: str) -> bool:
        """Return whether the upper-case `reply` to the query denotes `value`."""
        for expected in (self.value, _EQUIVALENT_REPLIES.get(self.value, self.value)):
            try:
                if replies.number(reply) == float(expected):
                    return True
            except ValueError:
                # A Boolean has no long form: `ONCE` and `OFFT` are other values.
                has_long_form = len(expected) > 1 and expected.isalpha() and expected not in _BOOLEAN_REPLIES
                if reply == expected or (has_long_form and reply.startswith(expected)):
                    return True
        return False


class SettingOverrides:
    """Applies settings, and records previous values and warnings.

    A setting is written before it is queried unless it is restored, because an unknown query costs a timeout.

    Args:
        link: The instrument's link.
    """

    def __init__(self, link: Link) -> None:
        self._link = link
        self._previous_values: dict[str, str] = {}
        self._warnings: dict[str, InstrumentError] = {}

    @property
    def has_saved_values(self) -> bool:
        """Whether `restore_values` would send a command."""
        return bool(self._previous_values)

    def apply_setting(self, setting: Setting, prefix: str = "") -> bool:
        """Apply `setting` under the header `prefix`, and return whether the instrument has its value.

        Raises:
            InstrumentError: If a required setting exists and keeps another value.
        """
        link, header = self._link, prefix + setting.header
        previous = link.query_optional(f"{header}?", replies.parse_keyword) if setting.is_restored else None
        if previous:
            if setting.matches_reply(previous):
                return True
            self.save_value(header, previous)
        command = f"{header} {setting.value}"
        link.write(command)
        errors = link.read_error_queue()
        if not (errors or setting.is_verified):
            return True
        is_absent = bool(errors) and not previous and all(error.number in _ABSENT_FEATURE_ERRORS for error in errors)
        actual = None if is_absent else link.query_optional(f"{header}?", replies.parse_keyword)
        is_applied = setting.matches_reply(actual) if actual else not errors
        if is_applied and not errors:
            return True
        cause = f"rejected {command} with {errors[0]}" if errors else f"reads back {actual} after {command}"
        may_be_absent = is_absent or (setting.is_optional and not actual)
        if setting.is_required and not (is_applied or may_be_absent):
            raise link.create_error(
                InstrumentCode.RF_SETTING_UNSAFE,
                f"{cause}, so its level, frequency or signal would be wrong. Change that setting on its front panel.",
            )
        if not (setting.is_optional and (is_absent or is_applied)):
            self.add_warning(InstrumentCode.RF_COMMAND_REJECTED, f"{cause}. Check that setting on its front panel.")
        return is_applied

    def save_value(self, header: str, value: str) -> None:
        """Record `value` for `restore_values`, unless `header` has an earlier one."""
        self._previous_values.setdefault(header, value)

    def restore_values(self) -> None:
        """Write the saved values in reverse order. Any that fails is a warning, and a link failure also raises."""
        remaining = self.discard_values()
        try:
            for header, value in reversed(list(remaining.items())):
                if self._link.try_command(f"{header} {value}", log_level=logging.INFO):
                    del remaining[header]
        finally:
            self.report_unrestored(remaining)

    def report_unrestored(self, values: Mapping[str, str]) -> None:
        """Record a warning that names `values`, the previous values by header, unless there are none."""
        if values:
            commands = ", ".join(f"{header} {value}" for header, value in values.items())
            description = f"was not restored to {commands}. Restore that on its front panel."
            self.add_warning(InstrumentCode.RF_SETTING_NOT_RESTORED, description)

    def discard_values(self) -> dict[str, str]:
        """Return and forget the saved values, by header."""
        values, self._previous_values = self._previous_values, {}
        return values

    def add_warning(self, code: str, description: str) -> None:
        """Record a warning for `pop_warnings`. The arguments are those of `Link.create_error`."""
        if description not in self._warnings:
            self._warnings[description] = self._link.create_error(code, description)
            _logger.info("%s", self._warnings[description])

    def pop_warnings(self) -> list[InstrumentError]:
        """Return and forget the warnings, oldest first."""
        warnings, self._warnings = self._warnings, {}
        return list(warnings.values())
