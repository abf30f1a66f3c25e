"""The Keysight E3631A, E3632A, E3634A, E36312A and N6705 DC supplies."""

import itertools
import math
import time
from operator import attrgetter
from typing import ClassVar, override

from labdpd_sim.devices.supply import (
    CURRENT_HEADER,
    VOLTAGE_HEADER,
    Supply,
    encode_regulation_mode,
    get_channel_list,
    parse_channel_list,
)
from labdpd_sim.physics.supply_output import Rating, SupplyOutput
from labdpd_sim.scpi.errors import ErrorCode, ScpiError
from labdpd_sim.scpi.parameters import Boolean, Choice, Number
from labdpd_sim.scpi.parser import Command
from labdpd_sim.supply_state import ChannelState, SupplyState

# The E3631A manual allows a disabled output up to 0.6 V of the opposite polarity.
_E3631A_OFF_VOLTAGE_V = 0.5
_N6705_SHUTDOWN_BIT = 2048  # the watchdog, or a coupled protection


class E3631A(Supply):
    """Three outputs with one common switch and no protection. The negative rail can track the positive one."""

    identity = "HEWLETT-PACKARD,E3631A,0,2.1-5.0-1.0"
    ratings = (Rating(6.18, 5.15), Rating(25.75, 1.03), Rating(-25.75, 1.03))
    channel_names = ("P6V", "P25V", "N25V")
    common_return_channels = frozenset({2, 3})
    protection_names = ()
    tracking_channels = (2, 3)

    @override
    def reset(self) -> None:
        super().reset()
        for output in self.outputs:
            output.off_voltage_v = -math.copysign(_E3631A_OFF_VOLTAGE_V, output.rating.voltage_v)

    @override
    def _register_model_commands(self) -> None:
        self._register_channel_selection()
        self._register_output_state()
        self._register_setting(
            "OUTPut:TRACk[:STATe]",
            "_is_tracking",
            Boolean(),
            get_targets=lambda _: [self],
            on_write=lambda _: self._apply_tracking(self.outputs[1]),
        )

    @override
    def _switch_outputs(self, outputs: list[SupplyOutput], *, enabled: bool) -> None:
        super()._switch_outputs(self.outputs, enabled=enabled)


class E3632A(Supply):
    """One output with a low and a high voltage range. It starts in the low range with both protections armed."""

    identity = "HEWLETT-PACKARD,E3632A,0,1.4-5.0-1.0"
    ratings = (Rating(30.9, 7.21),)
    ranges: ClassVar[dict[str, Rating]] = {"P15V": Rating(15.45, 7.21), "P30V": Rating(30.9, 4.12)}

    @override
    def reset(self) -> None:
        super().reset()
        self.outputs[0].overvoltage.is_armed = True
        self.outputs[0].overcurrent.is_armed = True
        self._select_range("LOW")

    @override
    def force_on(self, channel: int, voltage_v: float, current_limit_a: float) -> None:
        self._select_range("HIGH")
        super().force_on(channel, voltage_v, current_limit_a)

    @override
    def load_state(self, state: SupplyState) -> None:
        self._select_range("HIGH" if state.is_high_range else "LOW")
        super().load_state(state)

    @override
    def _register_model_commands(self) -> None:
        self._register_output_state()
        self._register_protection(f"{VOLTAGE_HEADER}:PROTection", "overvoltage")
        self._register_protection(f"{CURRENT_HEADER}:PROTection", "overcurrent")
        self._commands.register(
            f"{VOLTAGE_HEADER}:RANGe",
            lambda command: self._select_range(command.pop_token()),
            query=lambda _: self._range_name,
        )
        self._register_output_query(
            "STATus:QUEStionable:CONDition",
            lambda output: (
                encode_regulation_mode(output, off=0, constant_current=1, constant_voltage=2)
                | _encode_protection_status(output, overvoltage_bit=512, overcurrent_bit=1024)
            ),
        )

    def _select_range(self, token: str) -> None:
        low_name, high_name = self.ranges
        aliases = {"LOW": low_name, "HIGH": high_name}
        self._range_name = Choice(low_name, high_name).parse_token(aliases.get(token, token))
        output = self.outputs[0]
        output.rating = self.ranges[self._range_name]
        output.voltage_setpoint_v = min(output.voltage_setpoint_v, output.rating.voltage_v)
        output.current_limit_a = min(output.current_limit_a, output.rating.current_a)


class E3634A(E3632A):
    """An E3632A with 25 V and 50 V ranges."""

    identity = "HEWLETT-PACKARD,E3634A,0,1.4-5.0-1.0"
    ratings = (Rating(51.5, 7.21),)
    ranges: ClassVar[dict[str, Rating]] = {"P25V": Rating(25.75, 7.21), "P50V": Rating(51.5, 4.12)}


class _ChannelListSupply(Supply):
    """A newer Keysight supply, with channel lists and an overvoltage protection that is always armed."""

    accepts_channel_lists = True
    trips_on_current_limit = True

    @override
    def reset(self) -> None:
        super().reset()
        for output in self.outputs:
            output.overvoltage.is_armed = True
        self._coupled_channels: list[int] = []

    @override
    def force_on(self, channel: int, voltage_v: float, current_limit_a: float) -> None:
        coupled_channels, self._coupled_channels = self._coupled_channels, []
        super().force_on(channel, voltage_v, current_limit_a)
        self._coupled_channels = coupled_channels

    @override
    def load_state(self, state: SupplyState) -> None:
        super().load_state(state)
        self._coupled_channels = list(range(1, len(self.outputs) + 1)) if state.has_coupled_outputs else []

    def _add_coupled_outputs(self, outputs: list[SupplyOutput]) -> list[SupplyOutput]:
        coupled_outputs = [self._get_output(channel) for channel in self._coupled_channels]
        return outputs if set(outputs).isdisjoint(coupled_outputs) else [*outputs, *coupled_outputs]

    def _write_coupled_channels(self, command: Command) -> None:
        if channel_list := get_channel_list(command):
            command.parameters.pop()
            channels = parse_channel_list(channel_list)
        else:
            Choice("NONE").parse_token(command.pop_token())
            channels = []
        for channel in channels:
            self._get_output(channel)
        self._coupled_channels = channels

    @override
    def _register_model_commands(self) -> None:
        self._register_output_state()
        self._register_protection(f"{VOLTAGE_HEADER}:PROTection", "overvoltage", state_node=None)
        self._register_protection(f"{CURRENT_HEADER}:PROTection", "overcurrent", level_node=None)
        self._commands.register("OUTPut:PROTection:CLEar", self._clear_protections)
        self._commands.register(
            "OUTPut[:STATe]:COUPle:CHANnel",
            self._write_coupled_channels,
            query=lambda _: ",".join(map(str, self._coupled_channels)) or "NONE",
        )

    def _clear_protections(self, command: Command) -> None:
        for output in self._resolve_outputs(command):
            output.clear_protections()


class E36312A(_ChannelListSupply):
    """Three isolated positive outputs, addressed by channel list or by selection. Outputs 2 and 3 can be paired."""

    identity = "Keysight Technologies,E36312A,MY00000000,2.1.0-1.0.4-1.12"
    ratings = (Rating(6.18, 5.15), Rating(25.75, 1.03), Rating(25.75, 1.03))
    channel_names = ("CH1", "CH2", "CH3", "P6V", "P25V", "N25V")
    tracking_channels = (2, 3)

    @override
    def reset(self) -> None:
        super().reset()
        self._pair_mode = "OFF"

    @override
    def force_on(self, channel: int, voltage_v: float, current_limit_a: float) -> None:
        self._pair_mode = "OFF"  # paired outputs cannot have biased the amplifier
        super().force_on(channel, voltage_v, current_limit_a)

    @override
    def load_state(self, state: SupplyState) -> None:
        super().load_state(state)
        self._pair_mode = "PAR" if state.is_paired else "OFF"

    @override
    def _register_model_commands(self) -> None:
        super()._register_model_commands()
        self._register_channel_selection()
        self._register_device_setting("OUTPut:TRACk[:STATe]", "_is_tracking", Boolean())
        # Assumed: every `OUTP:PAIR` command switches the two outputs off, even if the mode does not change.
        self._register_setting(
            "OUTPut:PAIR",
            "_pair_mode",
            Choice("OFF", "PARallel", "SERies"),
            get_targets=lambda _: [self],
            on_write=lambda _: self._switch_outputs(self.outputs[1:], enabled=False),
        )

    @override
    def _list_tracking_outputs(self) -> list[SupplyOutput]:
        return super()._list_tracking_outputs() if self._pair_mode == "OFF" else self.outputs[1:]

    @override
    def _switch_outputs(self, outputs: list[SupplyOutput], *, enabled: bool) -> None:
        if self._pair_mode != "OFF" and not set(outputs).isdisjoint(self.outputs[1:]):
            outputs = [*outputs, *self.outputs[1:]]
        super()._switch_outputs(self._add_coupled_outputs(outputs), enabled=enabled)


class N6705(_ChannelListSupply):
    """Four 50 V, 10 A modules with output sequencing and an I/O watchdog. Output commands need a channel list."""

    identity = "Agilent Technologies,N6705B,MY00000000,D.02.08"
    ratings = (Rating(51.0, 10.2),) * 4

    @override
    def reset(self) -> None:
        super().reset()
        self._has_coupled_outputs = self._has_coupled_protection = self._is_watchdog_enabled = False
        self._watchdog_timeout_s = 60.0
        self._install_modules()

    @override
    def load_state(self, state: SupplyState) -> None:
        super().load_state(state)
        self._has_coupled_outputs = state.has_coupled_outputs
        self._has_coupled_protection = state.has_coupled_protection
        self._is_watchdog_enabled = state.watchdog_timeout_s is not None
        self._watchdog_timeout_s = state.watchdog_timeout_s or self._watchdog_timeout_s
        self._install_modules()
        self._couple_protections()

    @override
    def advance_time(self, time_s: float) -> None:
        # In wall time, because a client feeds the watchdog from a thread that no virtual clock schedules.
        if self._is_watchdog_enabled and time.monotonic() - self._last_message_wall_s > self._watchdog_timeout_s:
            for output in self.outputs:
                output.is_shut_down = True
        super().advance_time(time_s)

    @override
    def _load_channel_state(self, output: SupplyOutput, state: ChannelState) -> None:
        super()._load_channel_state(output, state)
        output.rise_delay_s = state.turn_on_delay_s

    def _install_modules(self) -> None:
        for channel, output in enumerate(self.outputs, start=1):
            output.is_bipolar = channel in self._state.bipolar_channels

    def _couple_protections(self) -> None:
        for output in self.outputs:
            output.protection_coupled_outputs = tuple(self.outputs) if self._has_coupled_protection else ()

    @override
    def _is_reported_on(self, output: SupplyOutput) -> bool:
        return output.is_enabled  # a trip does not change the programmed state

    @override
    def _register_model_commands(self) -> None:
        super()._register_model_commands()
        self._register_device_setting("OUTPut[:STATe]:COUPle[:STATe]", "_has_coupled_outputs", Boolean())
        self._register_setting(
            "OUTPut:PROTection:COUPle",
            "_has_coupled_protection",
            Boolean(),
            get_targets=lambda _: [self],
            on_write=lambda _: self._couple_protections(),
        )
        self._register_device_setting("OUTPut:PROTection:WDOG[:STATe]", "_is_watchdog_enabled", Boolean())
        self._register_device_setting("OUTPut:PROTection:WDOG:DELay", "_watchdog_timeout_s", Number(1, 3600, "S"))
        self._register_output_setting(
            f"{CURRENT_HEADER}:LIMit", "current_limit_a", lambda output: Number(0, output.rating.current_a, "A")
        )
        self._register_output_setting("OUTPut[:STATe]:DELay:RISE", "rise_delay_s", Number(0, 1023, "S"))
        self._register_output_setting("OUTPut[:STATe]:DELay:FALL", "fall_delay_s", Number(0, 1023, "S"))
        # The CC and CV bits are swapped relative to the other models.
        self._register_output_query(
            "STATus:OPERation:CONDition",
            lambda output: encode_regulation_mode(output, off=4, constant_current=2, constant_voltage=1),
        )
        self._register_output_query(
            "STATus:QUEStionable:CONDition",
            lambda output: (
                _encode_protection_status(output, overvoltage_bit=1, overcurrent_bit=2)
                | (_N6705_SHUTDOWN_BIT if output.is_shut_down else 0)
            ),
        )

    @override
    def _resolve_outputs(self, command: Command) -> list[SupplyOutput]:
        if not get_channel_list(command):
            raise ScpiError(ErrorCode.MISSING_PARAMETER)
        return super()._resolve_outputs(command)

    @override
    def _switch_outputs(self, outputs: list[SupplyOutput], *, enabled: bool) -> None:
        if self._has_coupled_outputs:
            outputs = self._add_coupled_outputs(outputs)
        get_delay_s = attrgetter("rise_delay_s" if enabled else "fall_delay_s")
        for _, simultaneous_outputs in itertools.groupby(sorted(outputs, key=get_delay_s), get_delay_s):
            super()._switch_outputs(list(simultaneous_outputs), enabled=enabled)
            self._on_change()


def _encode_protection_status(output: SupplyOutput, *, overvoltage_bit: int, overcurrent_bit: int) -> int:
    status = 0
    if output.overvoltage.is_tripped:
        status |= overvoltage_bit
    if output.overcurrent.is_tripped:
        status |= overcurrent_bit
    return status
