"""The base of the simulated DC supplies, and the command groups that several models share."""

import math
import re
import time
from abc import abstractmethod
from collections.abc import Callable
from operator import attrgetter
from typing import ClassVar, Literal, override

import numpy as np

from labdpd_sim.impairments import SupplyMeters
from labdpd_sim.physics.supply_output import Protection, Rating, SupplyOutput
from labdpd_sim.scpi.device import ScpiDevice
from labdpd_sim.scpi.errors import ErrorCode, ScpiError
from labdpd_sim.scpi.parameters import Boolean, Integer, Number, ParameterType
from labdpd_sim.scpi.parser import Command
from labdpd_sim.supply_state import ChannelState, SupplyState

type ProtectionName = Literal["overvoltage", "overcurrent", "overpower"]

VOLTAGE_HEADER = "[SOURce#]:VOLTage"
CURRENT_HEADER = "[SOURce#]:CURRent"

_PROTECTION_UNITS = {"overvoltage": "V", "overcurrent": "A", "overpower": "W"}
_CHANNEL_RANGE = re.compile(r"\s*(?P<first>\d)(?::(?P<last>\d))?\s*")
# Assumed for all models: the highest protection level over the rating.
_PROTECTION_RANGE_RATIO = 1.1


class Supply(ScpiDevice):
    """A DC supply. A model sets the class attributes and implements `_register_model_commands`.

    Args:
        rng: The source of the meter noise.
        on_change: Called after each command that is not a query.
        meters: The refresh rate and the noise of the meters. None uses the defaults.

    Attributes:
        identity: The response to `*IDN?`.
        ratings: The limits of each channel.
        channel_names: The parameters of `INST:SEL`: one or more complete sets of names, each in channel order. The
            query returns the first set.
        accepts_channel_lists: Whether commands accept a final parameter such as `(@1,3:4)`.
        common_return_channels: The channels that are not isolated from each other.
        state_type: The format of on/off states.
        trips_on_current_limit: Whether the overcurrent protection trips on entering constant-current mode.
        protection_names: The protections of each output.
        tracking_channels: The channels that share one voltage magnitude while tracking is on.
        outputs: The outputs in channel order. A reset replaces them.
    """

    identity: ClassVar[str]
    ratings: ClassVar[tuple[Rating, ...]]
    channel_names: ClassVar[tuple[str, ...]] = ()
    accepts_channel_lists: ClassVar[bool] = False
    common_return_channels: ClassVar[frozenset[int]] = frozenset()
    state_type: ClassVar[Boolean] = Boolean()
    trips_on_current_limit: ClassVar[bool] = False
    protection_names: ClassVar[tuple[ProtectionName, ...]] = ("overvoltage", "overcurrent")
    tracking_channels: ClassVar[tuple[int, ...]] = ()

    def __init__(
        self, rng: np.random.Generator, on_change: Callable[[], None], meters: SupplyMeters | None = None
    ) -> None:
        super().__init__(self.identity, "0", on_change)
        self._rng = rng
        self._meters = meters or SupplyMeters()
        self._conversion_index: int | None = None
        self._held_voltages: list[str] = []
        self._held_currents: list[str] = []
        self._state = SupplyState()
        self._time_s = 0.0
        self._last_message_wall_s = time.monotonic()
        self.reset()
        self._register_base_commands()
        self._register_model_commands()

    def reset(self) -> None:
        """Turn all outputs off, and set the current limits and protection levels to their maximum."""
        self._selected_channel = 1
        self._is_tracking = False
        self.outputs = [
            SupplyOutput(
                rating=rating,
                current_limit_a=rating.current_a,
                overvoltage=Protection(_PROTECTION_RANGE_RATIO * abs(rating.voltage_v)),
                overcurrent=Protection(_PROTECTION_RANGE_RATIO * rating.current_a),
                overpower=Protection(abs(rating.voltage_v) * rating.current_a),
                trips_on_current_limit=self.trips_on_current_limit,
            )
            for rating in self.ratings
        ]

    def force_on(self, channel: int, voltage_v: float, current_limit_a: float) -> None:
        """Turn a channel on without a command. The voltage and the current limit are clamped to its rating."""
        output = self.outputs[channel - 1]
        voltage_range = _get_voltage_range(output)
        output.voltage_setpoint_v = min(max(voltage_v, voltage_range.minimum), voltage_range.maximum)
        output.current_limit_a = min(current_limit_a, output.rating.current_a)
        # An output that is on has not tripped, and has finished its delay and its ramp.
        output.clear_protections()
        output.on_duration_s = math.inf
        output.overvoltage.level = max(
            output.overvoltage.level, _PROTECTION_RANGE_RATIO * abs(output.voltage_setpoint_v)
        )
        for protection in (output.overcurrent, output.overpower):
            protection.level = protection.max_level
        self._switch_outputs([output], enabled=True)

    def load_state(self, state: SupplyState) -> None:
        """Adopt the settings that a previous user left. All outputs are off."""
        self._state = state
        self._is_tracking = state.is_tracking
        self._selected_channel = min(state.selected_channel, len(self.outputs))
        for channel, output in enumerate(self.outputs, start=1):
            if channel in state.channels:
                self._load_channel_state(output, state.channels[channel])

    def advance_time(self, time_s: float) -> None:
        """Advance the turn-on delays and the ramps to the bench's time `time_s`."""
        for output in self.outputs:
            output.on_duration_s = output.on_duration_s + time_s - self._time_s if output.is_on else 0.0
        self._time_s = time_s

    @override
    def execute_message(self, commands: list[Command]) -> bytes:
        wall_time_s = time.monotonic()
        if wall_time_s - self._last_message_wall_s < self._state.min_message_interval_s:
            return b""
        self._last_message_wall_s = wall_time_s
        return super().execute_message(commands)

    @override
    def _execute_command(self, command: Command) -> str | bytes | None:
        if command.header.upper() in self._state.unsupported_headers:
            raise ScpiError(ErrorCode.UNDEFINED_HEADER)
        return super()._execute_command(command)

    def _load_channel_state(self, output: SupplyOutput, state: ChannelState) -> None:
        output.voltage_setpoint_v = state.voltage_ratio * output.rating.voltage_v
        output.current_limit_a = state.current_ratio * output.rating.current_a
        for name in self.protection_names:
            protection: Protection = getattr(output, name)
            if state.protection_ratio is not None:
                protection.is_armed = True
                protection.level = state.protection_ratio * protection.max_level
        output.overvoltage.is_tripped = state.is_tripped and "overvoltage" in self.protection_names

    def refresh_meters(self, time_s: float) -> None:
        """Convert and hold all readings if a refresh is due. The outputs are unchanged since the previous call."""
        if self._meters.refresh_rate_hz is None:
            return
        conversion_index = math.floor(time_s * self._meters.refresh_rate_hz)
        if conversion_index != self._conversion_index:
            self._conversion_index = conversion_index
            self._held_voltages = [self._convert_voltage(output) for output in self.outputs]
            self._held_currents = [self._convert_current(output) for output in self.outputs]

    @abstractmethod
    def _register_model_commands(self) -> None:
        """Register the commands that differ between models."""

    def _apply_tracking(self, output: SupplyOutput) -> None:
        """Update any output that tracks `output`, whose voltage was just set."""
        tracking_outputs = self._list_tracking_outputs()
        if output in tracking_outputs:
            for follower in tracking_outputs:
                follower.voltage_setpoint_v = math.copysign(output.voltage_setpoint_v, follower.rating.voltage_v)

    def _list_tracking_outputs(self) -> list[SupplyOutput]:
        return [self.outputs[channel - 1] for channel in self.tracking_channels if self._is_tracking]

    def _switch_outputs(self, outputs: list[SupplyOutput], *, enabled: bool) -> None:
        for output in outputs:
            output.is_enabled = enabled

    def _is_reported_on(self, output: SupplyOutput) -> bool:
        return output.is_on

    def _get_output(self, channel: int) -> SupplyOutput:
        if not 1 <= channel <= len(self.outputs):
            raise ScpiError(ErrorCode.DATA_OUT_OF_RANGE)
        return self.outputs[channel - 1]

    def _resolve_outputs(self, command: Command) -> list[SupplyOutput]:
        """Consume the command's channel list and return its outputs, or else return the selected output."""
        if self.accepts_channel_lists and (channel_list := get_channel_list(command)):
            command.parameters.pop()
            return [self._get_output(channel) for channel in parse_channel_list(channel_list)]
        if "SOUR" in command.suffixes:
            raise ScpiError(ErrorCode.HEADER_SUFFIX_OUT_OF_RANGE)
        return [self._get_output(self._selected_channel)]

    def _register_output_setting[Value](
        self,
        pattern: str,
        attribute: str,
        parameter_type: ParameterType[Value] | Callable[[SupplyOutput], ParameterType[Value]],
        on_write: Callable[[SupplyOutput], None] | None = None,
    ) -> None:
        self._register_setting(pattern, attribute, parameter_type, self._resolve_outputs, on_write)

    def _register_output_query(self, pattern: str, get_value: Callable[[SupplyOutput], int | str]) -> None:
        self._commands.register(pattern, query=lambda command: self._query_outputs(command, get_value))

    def _query_outputs(self, command: Command, get_value: Callable[[SupplyOutput], int | str]) -> str:
        return ",".join(str(get_value(output)) for output in self._resolve_outputs(command))

    def _register_base_commands(self) -> None:
        level = "[:LEVel][:IMMediate][:AMPLitude]"
        self._register_output_setting(
            VOLTAGE_HEADER + level, "voltage_setpoint_v", _get_voltage_range, self._apply_tracking
        )
        self._register_output_setting(CURRENT_HEADER + level, "current_limit_a", _get_current_range)
        self._register_output_query("MEASure[:SCALar]:VOLTage[:DC]", self._read_voltmeter)
        self._register_output_query("MEASure[:SCALar]:CURRent[:DC]", self._read_ammeter)
        for mode in ("REMote", "LOCal", "RWLock"):
            self._commands.register(f"SYSTem:{mode}", lambda _: None)

    def _register_channel_selection(self) -> None:
        """Register `INST:NSEL`, `INST:SEL` and the status register of each channel."""

        def select_channel(command: Command) -> None:
            name = command.pop_token()
            if name not in self.channel_names:
                raise ScpiError(ErrorCode.ILLEGAL_PARAMETER_VALUE)
            self._selected_channel = self.channel_names.index(name) % len(self.outputs) + 1

        def query_condition(command: Command) -> str:
            output = self._get_output(command.suffixes.get("ISUM", 1))
            return str(encode_regulation_mode(output, off=0, constant_current=1, constant_voltage=2))

        register = self._commands.register
        self._register_device_setting("INSTrument:NSELect", "_selected_channel", Integer(1, len(self.outputs), step=1))
        register("INSTrument[:SELect]", select_channel, query=lambda _: self.channel_names[self._selected_channel - 1])
        register("STATus:QUEStionable:INSTrument:ISUMmary#:CONDition", query=query_condition)

    def _register_output_state(self) -> None:
        """Register `OUTP`. The query returns `_is_reported_on`."""

        def write_state(command: Command) -> None:
            outputs = self._resolve_outputs(command)
            enabled = self.state_type.parse_token(command.pop_token())
            command.reject_extra_parameters()
            self._switch_outputs(outputs, enabled=enabled)

        def query_state(command: Command) -> str:
            return self._query_outputs(
                command, lambda output: self.state_type.format_value(self._is_reported_on(output))
            )

        self._commands.register("OUTPut[:STATe]", write_state, query=query_state)

    def _register_protection(
        self,
        header: str,
        name: ProtectionName,
        *,
        level_node: str | None = "[:LEVel]",
        state_node: str | None = ":STATe",
    ) -> None:
        """Register a protection's level, state, `:TRIP?` and `:CLE`. A node is None if the model lacks it."""
        get_protection: Callable[[SupplyOutput], Protection] = attrgetter(name)

        def resolve_protections(command: Command) -> list[Protection]:
            return [get_protection(output) for output in self._resolve_outputs(command)]

        def get_level_range(protection: Protection) -> Number:
            return Number(0, protection.max_level, _PROTECTION_UNITS[name])

        def clear_protections(command: Command) -> None:
            for protection in resolve_protections(command):
                protection.is_tripped = False

        if level_node:
            self._register_setting(header + level_node, "level", get_level_range, resolve_protections)
        if state_node:
            self._register_setting(header + state_node, "is_armed", self.state_type, resolve_protections)
        self._register_output_query(f"{header}:TRIPped", lambda output: int(get_protection(output).is_tripped))
        self._commands.register(f"{header}:CLEar", clear_protections)

    def _read_voltmeter(self, output: SupplyOutput) -> str:
        return self._held_voltages[self.outputs.index(output)] if self._held_voltages else self._convert_voltage(output)

    def _read_ammeter(self, output: SupplyOutput) -> str:
        return self._held_currents[self.outputs.index(output)] if self._held_currents else self._convert_current(output)

    def _convert_voltage(self, output: SupplyOutput) -> str:
        return self._format_reading(output.voltage_v, self._meters.voltage_noise_v)

    def _convert_current(self, output: SupplyOutput) -> str:
        return self._format_reading(output.current_a, self._meters.current_noise_a)

    def _format_reading(self, true_value: float, noise_rms: float) -> str:
        return f"{true_value + noise_rms * self._rng.standard_normal():.6E}"


def encode_regulation_mode[T](output: SupplyOutput, *, off: T, constant_current: T, constant_voltage: T) -> T:
    """Return the argument that matches the output's mode. Each model has its own encoding."""
    if not output.is_on:
        return off
    return constant_current if output.is_current_limited else constant_voltage


def get_channel_list(command: Command) -> str | None:
    """Return the command's last parameter if it is a channel list, without consuming it."""
    parameter = command.parameters[-1] if command.parameters else None
    return parameter if isinstance(parameter, str) and parameter.startswith("(@") else None


def parse_channel_list(channel_list: str) -> list[int]:
    """Return the channel numbers of a list such as `(@1,3:4)`."""
    channels: list[int] = []
    for entry in channel_list[2:-1].split(","):
        match = _CHANNEL_RANGE.fullmatch(entry)
        if not match:
            raise ScpiError(ErrorCode.SYNTAX_ERROR)
        channels += range(int(match["first"]), int(match["last"] or match["first"]) + 1)
    if not channels:
        raise ScpiError(ErrorCode.SYNTAX_ERROR)
    return channels


def _get_voltage_range(output: SupplyOutput) -> Number:
    if output.is_bipolar:
        return Number(-output.rating.voltage_v, output.rating.voltage_v, "V")
    return Number(min(0, output.rating.voltage_v), max(0, output.rating.voltage_v), "V")


def _get_current_range(output: SupplyOutput) -> Number:
    return Number(0, output.rating.current_a, "A")
