"""The base class of the built-in DC supply drivers. This layer programs the setpoints and the protections."""

from collections.abc import Mapping
from typing import override

from labdpd_instruments import replies
from labdpd_instruments.codes import InstrumentCode
from labdpd_instruments.drivers.channel_supply import run_exclusively
from labdpd_instruments.drivers.supply_dialect import Feature
from labdpd_instruments.drivers.supply_settings import is_disabled
from labdpd_instruments.drivers.switched_supply import SwitchedSupply
from labdpd_instruments.errors import InstrumentError, LinkError
from labdpd_instruments.interfaces import Connection

# Readback tolerances: the coarsest programming resolution of the supported supplies, 10 mV and 1 mA, plus 1 %.
_VOLTAGE_TOLERANCE_V = 0.0101
_CURRENT_TOLERANCE_A = 0.00101

# Design margins, not verified on hardware.
_OVP_TOLERANCE_V = 0.1
_TRACKING_TEST_V = 0.5  # programmed with the outputs off
_GATE_OVP_RATIO = 1.1  # of the gate's setpoint; used only if the supply rejects its highest level


class ScpiSupply(SwitchedSupply):
    """A supply driver that is configured by class attributes.

    A subclass defines `model_pattern`, `dialect` and `ratings`. The driver addresses the channel explicitly in every
    operation, and never sends `*RST`. Its methods are thread-safe.

    Args:
        connection: The address, timeout and traffic log.
    """

    def __init__(self, connection: Connection) -> None:
        super().__init__(connection)
        self._is_decoupled = False
        self._disarmed_channels: set[int] = set()
        self._prepared_voltages_v: dict[int, float] = {}

    @override
    def get_max_current_a(self, channel: int, voltage_v: float) -> float:
        dual_range = self.dialect.dual_range
        if dual_range and voltage_v > dual_range.low_max_v:
            return dual_range.high_max_a
        return self._get_rating(channel).max_a

    @override
    @run_exclusively
    def prepare_channels(self, voltages_v: Mapping[int, float]) -> None:
        dialect, settings = self.dialect, self._settings
        self._prepared_voltages_v = dict(voltages_v)
        self._expected_setpoints.clear()  # a change of range can change a setpoint
        self._decouple_channels()
        for feature in dialect.supply_features:
            settings.disable_feature(feature, None, is_critical=True)
        for channel, voltage_v in voltages_v.items():
            # The current limit protects the drain. A trip level that suited another device would only end the run.
            for feature in (*dialect.startup_features, *dialect.overload_protections):
                settings.disable_feature(feature, channel, is_critical=False)
            self._select_range(voltage_v)
        if len(voltages_v) > 1 and not any(self.output_is_on(channel) for channel in voltages_v):
            self._verify_independent_setpoints(list(voltages_v))

    @override
    @run_exclusively
    def restore_settings(self) -> None:
        self._is_decoupled = False  # the front panel may be used before the next power-up
        self._disarmed_channels.clear()
        self._expected_setpoints.clear()
        self._settings.restore_values()

    @override
    @run_exclusively
    def prepare_pinch_off(self, channel: int, voltage_v: float) -> None:
        dialect = self.dialect
        if dialect.ovp_level_header is None or channel in self._disarmed_channels or not self.output_is_on(channel):
            return
        self.disarm_protection(channel)
        if dialect.ovp_state_header:
            return
        self._select_channel(channel)
        level_v = self._query_ovp_level(channel)
        if level_v is not None and level_v <= abs(voltage_v):
            self._disarmed_channels.discard(channel)
            raise self._link.create_error(
                InstrumentCode.SUPPLY_SETTING_UNSAFE,
                f"would trip channel {channel} at {level_v:g} V, before the pinch-off setpoint of {voltage_v:g} V. "
                "Raise its overvoltage level on the front panel.",
            )

    @override
    @run_exclusively
    def set_voltage(self, channel: int, voltage_v: float) -> None:
        rating = self._get_rating(channel)
        self._check_setpoint(channel, voltage_v, rating.min_v, rating.max_v, "V")
        self._decouple_channels()
        try:
            self._write_setpoint(channel, "VOLT", voltage_v, _VOLTAGE_TOLERANCE_V)
        except LinkError:
            raise
        except InstrumentError:
            if not self._try_high_range(channel, voltage_v):
                raise
            self._write_setpoint(channel, "VOLT", voltage_v, _VOLTAGE_TOLERANCE_V)

    @override
    @run_exclusively
    def set_current_limit(self, channel: int, current_a: float) -> None:
        self._check_setpoint(channel, current_a, 0, self._get_rating(channel).max_a, "A")
        self._write_setpoint(channel, "CURR", current_a, _CURRENT_TOLERANCE_A)

    @override
    @run_exclusively
    def arm_protection(self, channel: int, max_v: float) -> bool:
        dialect = self.dialect
        if dialect.ovp_level_header is None:
            return False
        level_v = round(min(max_v, dialect.max_ovp_ratio * self._get_rating(channel).max_v), 2)
        settings, header = self._settings, dialect.ovp_level_header
        settings.save_value(header, channel)
        if not settings.try_write(header, f"{level_v:g}", channel):
            return False
        if dialect.ovp_state_header:
            settings.save_value(dialect.ovp_state_header, channel)
            if not settings.try_write(dialect.ovp_state_header, "ON", channel):
                return False
        readback_v = self._query_ovp_level(channel)
        return readback_v is None or readback_v <= level_v + _OVP_TOLERANCE_V

    @override
    @run_exclusively
    def disarm_protection(self, channel: int) -> None:
        dialect = self.dialect
        self._check_channel(channel)
        if dialect.ovp_state_header:
            self._settings.disable_feature(Feature(dialect.ovp_state_header), channel, is_critical=True)
        elif dialect.ovp_level_header:
            self._raise_ovp_level(dialect.ovp_level_header, channel)
        for feature in dialect.overload_protections:
            self._settings.disable_feature(feature, channel, is_critical=True)
        if dialect.has_fuse_links:
            for other_channel in sorted(self.ratings.keys() - {channel}):
                self._unlink_fuse(other_channel, channel)
        self._disarmed_channels.add(channel)

    def _query_ovp_level(self, channel: int) -> float | None:
        """Return the overvoltage level of `channel`, which must be selected, or None if the query is unsupported."""
        query = f"{self.dialect.ovp_level_header}? {self.dialect.channel_list.format(channel=channel)}"
        return self._link.query_optional(query.rstrip(), replies.number)

    def _raise_ovp_level(self, header: str, channel: int) -> None:
        """Move an overvoltage protection that cannot be disabled out of the gate's range."""
        self._settings.save_value(header, channel)
        levels = ["MAX" if self.dialect.has_module_ratings else f"{self._get_rating(channel).max_v:g}"]
        if channel in self._prepared_voltages_v:
            levels.append(f"{_GATE_OVP_RATIO * abs(self._prepared_voltages_v[channel]) + 1:.2f}")
        if not any(self._settings.try_write(header, level, channel) for level in levels):
            self._settings.report_rejection(f"{header} {levels[0]}", channel)

    def _unlink_fuse(self, source_channel: int, gate_channel: int) -> None:
        """Keep the fuse of `source_channel` from tripping `gate_channel`."""
        settings, target = self._settings, str(gate_channel)
        if is_disabled(settings.query_value("FUSE", source_channel)):
            return
        previous_link = settings.query_value("FUSE:LINK", source_channel, target)
        if is_disabled(previous_link):
            return
        is_accepted = settings.try_write("FUSE:UNL", target, source_channel)
        if previous_link is None:
            if not is_accepted:
                settings.report_rejection(f"FUSE:UNL {target}", source_channel)
            return
        settings.record_restore_command("FUSE:LINK", target, source_channel)
        if not is_disabled(settings.query_value("FUSE:LINK", source_channel, target)):
            raise self._link.create_error(
                InstrumentCode.SUPPLY_SETTING_UNSAFE,
                f"keeps the fuse of channel {source_channel} linked to the gate's channel {target}. Unlink it on the "
                "front panel.",
            )

    def _check_setpoint(self, channel: int, value: float, minimum: float, maximum: float, unit: str) -> None:
        if not minimum <= value <= maximum:
            raise self._link.create_error(
                InstrumentCode.SUPPLY_SETPOINT_OUT_OF_RANGE,
                f"cannot set {value:g} {unit} on channel {channel}, which is rated for {minimum:g} to {maximum:g} "
                f"{unit}. Use another channel or supply.",
            )

    def _decouple_channels(self) -> None:
        """Disable tracking and output coupling. Neither changes an output, so this is safe on a live bench."""
        if self._is_decoupled:
            return
        for feature in self.dialect.tracking_features:
            self._settings.disable_feature_without_query(feature, is_critical=True)
        for feature in self.dialect.output_coupling_features:
            self._settings.disable_feature_without_query(feature, is_critical=False)
        self._is_decoupled = True

    def _verify_independent_setpoints(self, channels: list[int]) -> None:
        """Detect tracking that no command of the dialect disables, and leave the setpoints at 0 V."""
        for channel in channels:
            self.set_voltage(channel, 0.0)
        for channel in channels:
            self.set_voltage(channel, _TRACKING_TEST_V if self.ratings[channel].max_v > 0 else -_TRACKING_TEST_V)
            readbacks_v = {other: self._query_number(other, "VOLT?") for other in channels if other != channel}
            self.set_voltage(channel, 0.0)
            for other_channel, readback_v in readbacks_v.items():
                if abs(readback_v) > _TRACKING_TEST_V / 2:
                    raise self._link.create_error(
                        InstrumentCode.SUPPLY_SETTING_UNSAFE,
                        f"changes the voltage of channel {other_channel} together with that of channel {channel}. "
                        "Disable tracking and pairing on its front panel.",
                    )

    def _select_range(self, voltage_v: float) -> None:
        """Select the range for `voltage_v` before the current limit is set, because a range change can reduce it."""
        if dual_range := self.dialect.dual_range:
            self._settings.save_value("VOLT:RANG", None)
            name = "HIGH" if voltage_v > dual_range.low_max_v else "LOW"
            if not self._settings.try_write("VOLT:RANG", name, None):
                self._settings.report_rejection(f"VOLT:RANG {name}", None)

    def _try_high_range(self, channel: int, voltage_v: float) -> bool:
        """Select the high range for a caller that has not called `prepare_channels`, and return whether it did."""
        dual_range = self.dialect.dual_range
        if dual_range is None or voltage_v <= dual_range.low_max_v or channel in self._prepared_voltages_v:
            return False
        return self._link.try_command("VOLT:RANG HIGH")
