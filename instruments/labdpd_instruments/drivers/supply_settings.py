"""Changes to a supply's settings that are verified, never fail silently, and can be undone."""

import logging
from collections.abc import Callable

from labdpd_instruments import replies
from labdpd_instruments.codes import InstrumentCode
from labdpd_instruments.drivers.supply_dialect import Feature
from labdpd_instruments.errors import InstrumentError
from labdpd_instruments.link import Link

_logger = logging.getLogger(__name__)

_DISABLED_KEYWORDS = frozenset({"OFF", "NO", "NONE"})


class SupplySettings:
    """Changes settings, and records the commands that restore them. `channel` is None for a setting of the supply.

    Args:
        link: The supply's link.
        select_channel: Makes a channel the target of subsequent commands.
        channel_list: As `SupplyDialect.channel_list`.
    """

    def __init__(self, link: Link, select_channel: Callable[[int], None], channel_list: str) -> None:
        self._warnings: list[InstrumentError] = []
        self._is_restore_incomplete = False
        self._link = link
        self._select_channel = select_channel
        self._channel_list = channel_list
        self._restore_commands: dict[tuple[int | None, str], str] = {}

    def query_value(self, header: str, channel: int | None, parameter: str = "") -> str | None:
        """Return a setting in upper case, or None if the supply does not support its query."""
        channel_list = self._address_channel(channel)
        return self._link.query_optional(f"{header}? {parameter or channel_list}".rstrip(), replies.parse_keyword)

    def try_write(self, header: str, value: str, channel: int | None) -> bool:
        """Write a setting, and return whether the supply accepted it. The caller reports a rejection."""
        command = f"{header} {value},{self._address_channel(channel)}".removesuffix(",")
        return self._link.try_command(command, log_level=logging.INFO)

    def save_value(self, header: str, channel: int | None) -> str | None:
        """Return a setting as `query_value` does, and record it for `restore_values`."""
        value = self.query_value(header, channel)
        if value is not None:
            self.record_restore_command(header, value, channel)
        return value

    def record_restore_command(self, header: str, value: str, channel: int | None) -> None:
        """Record a command for `restore_values`, unless an earlier value of the setting is already recorded."""
        self._restore_commands.setdefault((channel, header), value)

    def disable_feature(self, feature: Feature, channel: int | None, *, is_critical: bool) -> None:
        """Disable a feature unless it reads as disabled, and verify the result.

        Raises:
            InstrumentError: If `is_critical`, and the feature still reads as enabled.
        """
        previous_value = self.query_value(feature.header, channel)
        if is_disabled(previous_value):
            return
        if previous_value is not None and feature.is_restored:
            self.record_restore_command(feature.header, previous_value, channel)
        is_accepted = self.try_write(feature.header, feature.disabled_value, channel)
        if previous_value is not None or not is_accepted:
            self._verify_disabled(feature, channel, is_critical=is_critical)

    def disable_feature_without_query(self, feature: Feature, *, is_critical: bool) -> None:
        """As `disable_feature`, but query only after a rejection: an unknown query would delay a shutdown."""
        value = f"{feature.parameter},{feature.disabled_value}".removeprefix(",")
        if not self.try_write(feature.header, value, None):
            self._verify_disabled(feature, None, is_critical=is_critical)

    def restore_values(self) -> None:
        """Undo the recorded changes, latest first. After a `LinkError`, the next call continues."""
        self._is_restore_incomplete = True
        for channel, header in reversed(list(self._restore_commands)):
            value = self._restore_commands[channel, header]
            if not self.try_write(header, value, channel):
                description = f"rejected {header} {value}{_describe_channel(channel)}. Restore it on the front panel."
                self.add_warning(InstrumentCode.SUPPLY_SETTING_NOT_RESTORED, description)
            del self._restore_commands[channel, header]
        self._is_restore_incomplete = False

    def pop_warnings(self) -> list[InstrumentError]:
        """Return and forget the warnings."""
        if self._is_restore_incomplete:
            self._is_restore_incomplete = False
            headers = ", ".join(sorted({header for _, header in self._restore_commands}))
            description = f"became unreachable before {headers} could be restored. Check them on the front panel."
            self.add_warning(InstrumentCode.SUPPLY_SETTING_NOT_RESTORED, description)
        warnings, self._warnings = self._warnings, []
        return warnings

    def add_warning(self, code: InstrumentCode, description: str) -> None:
        """Record and log a warning, with the arguments of `Link.create_error`."""
        self._warnings.append(self._link.create_error(code, description))
        _logger.warning("%s", self._warnings[-1], extra={"code": code})

    def report_rejection(self, command: str, channel: int | None) -> None:
        """Record a warning that a safety command had no confirmed effect."""
        self.add_warning(
            InstrumentCode.SUPPLY_COMMAND_REJECTED,
            f"did not apply {command}{_describe_channel(channel)}. Check that setting on its front panel.",
        )

    def _verify_disabled(self, feature: Feature, channel: int | None, *, is_critical: bool) -> None:
        value = self.query_value(feature.header, channel, feature.parameter)
        if is_disabled(value):
            return
        name = f"{feature.header} {feature.parameter}".rstrip()
        if value is not None and is_critical:
            raise self._link.create_error(
                InstrumentCode.SUPPLY_SETTING_UNSAFE,
                f"does not disable {name}{_describe_channel(channel)}, which could remove the gate bias while the "
                "drain is on. Disable it on the front panel.",
            )
        self.report_rejection(f"{name} {feature.disabled_value}", channel)

    def _address_channel(self, channel: int | None) -> str:
        """Select `channel`, and return its channel list, which is empty if the family has none."""
        if channel is None:
            return ""
        self._select_channel(channel)
        return self._channel_list.format(channel=channel)


def is_disabled(value: str | None) -> bool:
    """Return whether the result of `SupplySettings.query_value` is a negative keyword or zero."""
    if value is None or value in _DISABLED_KEYWORDS:
        return value is not None
    try:
        return replies.number(value) == 0
    except ValueError:
        return False


def _describe_channel(channel: int | None) -> str:
    return "" if channel is None else f" on channel {channel}"
