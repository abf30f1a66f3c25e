"""The R&S HMP4040 and NGP800 DC supplies."""

from typing import ClassVar, override

from labdpd_sim.devices.supply import VOLTAGE_HEADER, Supply
from labdpd_sim.physics.supply_output import Rating, SupplyOutput
from labdpd_sim.scpi.parameters import Boolean, Integer, Number
from labdpd_sim.scpi.parser import Command
from labdpd_sim.supply_state import ChannelState, SupplyState


class HMP4040(Supply):
    """Four outputs with linkable electronic fuses. An output is on if it is selected and the general switch is on."""

    identity = "ROHDE&SCHWARZ,HMP4040,000000,HW50020003/SW2.70"
    ratings = (Rating(32.05, 10.01),) * 4
    channel_names = tuple(f"{prefix}{channel}" for prefix in ("OUTP", "OUT", "OUTPUT", "") for channel in (1, 2, 3, 4))
    trips_on_current_limit = True
    is_overvoltage_always_armed: ClassVar[bool] = True

    @override
    def reset(self) -> None:
        super().reset()
        for output in self.outputs:
            output.is_master_enabled = False
            output.overvoltage.is_armed = self.is_overvoltage_always_armed

    @override
    def _load_channel_state(self, output: SupplyOutput, state: ChannelState) -> None:
        super()._load_channel_state(output, state)
        output.is_enabled = state.is_preselected
        output.linked_outputs = {other for channel, other in enumerate(self.outputs, 1) if channel in state.fuse_links}

    @override
    def force_on(self, channel: int, voltage_v: float, current_limit_a: float) -> None:
        if not self.outputs[0].is_master_enabled:
            for output in self.outputs:
                output.is_enabled = False  # the master switch must not turn on a preselected output
        super().force_on(channel, voltage_v, current_limit_a)

    @override
    def _register_model_commands(self) -> None:
        self._register_channel_selection()
        self._register_output_state()
        self._register_output_setting("OUTPut:SELect", "is_enabled", Boolean(), _clear_fuse_if_enabled)
        self._commands.register(
            "OUTPut:GENeral[:STATe]",
            lambda command: self._set_master_switch(enabled=Boolean().parse_token(command.pop_token())),
            query=lambda _: Boolean().format_value(self.outputs[0].is_master_enabled),
        )
        state_node = None if self.is_overvoltage_always_armed else ":STATe"
        self._register_protection(f"{VOLTAGE_HEADER}:PROTection", "overvoltage", state_node=state_node)
        self._register_fuse_commands()

    @override
    def _switch_outputs(self, outputs: list[SupplyOutput], *, enabled: bool) -> None:
        super()._switch_outputs(outputs, enabled=enabled)
        for output in outputs:
            _clear_fuse_if_enabled(output)
        if enabled:
            self._set_master_switch(enabled=True)

    def _set_master_switch(self, *, enabled: bool) -> None:
        for output in self.outputs:
            output.is_master_enabled = enabled

    def _register_fuse_commands(self) -> None:
        def get_linked_outputs() -> set[SupplyOutput]:
            return self._get_output(self._selected_channel).linked_outputs

        def pop_output(command: Command) -> SupplyOutput:
            return self._get_output(Integer(1, len(self.outputs)).parse_token(command.pop_token()))

        self._register_setting(
            "FUSE[:STATe]",
            "is_armed",
            Boolean(),
            lambda command: [output.overcurrent for output in self._resolve_outputs(command)],
        )
        self._register_output_query("FUSE:TRIPped", lambda output: int(output.overcurrent.is_tripped))
        self._commands.register(
            "FUSE:LINK",
            lambda command: get_linked_outputs().add(pop_output(command)),
            query=lambda command: Boolean().format_value(pop_output(command) in get_linked_outputs()),
        )
        self._commands.register("FUSE:UNLink", lambda command: get_linked_outputs().discard(pop_output(command)))


class NGP(HMP4040):
    """The NGP804: the HMP4040 command set, with switchable protections, tracking, output delays and ramps."""

    identity = "Rohde&Schwarz,NGP804,5601.4007k04/000000,02.015"
    ratings = (Rating(32.05, 20.01),) * 4
    channel_names = tuple(f"{prefix}{channel}" for prefix in ("", "OUTP", "OUT", "OUTPUT") for channel in (1, 2, 3, 4))
    is_overvoltage_always_armed = False
    protection_names = ("overvoltage", "overcurrent", "overpower")

    @override
    def reset(self) -> None:
        super().reset()
        self._tracking_outputs: set[SupplyOutput] = set()
        for output in self.outputs:
            output.has_rise_delay = False

    @override
    def load_state(self, state: SupplyState) -> None:
        super().load_state(state)
        self._tracking_outputs = set(self.outputs) if state.is_tracking else set()

    @override
    def _load_channel_state(self, output: SupplyOutput, state: ChannelState) -> None:
        super()._load_channel_state(output, state)
        output.rise_delay_s, output.has_rise_delay = state.turn_on_delay_s, state.turn_on_delay_s > 0
        output.ramp_duration_s, output.has_ramp = state.ramp_duration_s, state.ramp_duration_s > 0

    @override
    def _list_tracking_outputs(self) -> list[SupplyOutput]:
        return list(self._tracking_outputs) if self._is_tracking else []

    def _write_channel_tracking(self, command: Command) -> None:
        output = self._get_output(command.suffixes.get("CH", 1))
        if Boolean().parse_token(command.pop_token()):
            self._tracking_outputs.add(output)
        else:
            self._tracking_outputs.discard(output)

    def _query_channel_tracking(self, command: Command) -> str:
        return Boolean().format_value(self._get_output(command.suffixes.get("CH", 1)) in self._tracking_outputs)

    @override
    def _register_model_commands(self) -> None:
        super()._register_model_commands()
        self._register_protection("[SOURce#]:POWer:PROTection", "overpower")
        self._register_device_setting("TRACking[:ENABle]:GENeral", "_is_tracking", Boolean())
        self._commands.register(
            "TRACking[:ENABle]:CH#", self._write_channel_tracking, query=self._query_channel_tracking
        )
        self._register_output_setting("OUTPut:DELay[:STATe]", "has_rise_delay", Boolean())
        self._register_output_setting("OUTPut:DELay:DURation", "rise_delay_s", Number(0, 10, "S"))
        self._register_output_setting(f"{VOLTAGE_HEADER}:RAMP[:STATe]", "has_ramp", Boolean())
        self._register_output_setting(f"{VOLTAGE_HEADER}:RAMP:DURation", "ramp_duration_s", Number(0, 10, "S"))


def _clear_fuse_if_enabled(output: SupplyOutput) -> None:
    if output.is_enabled:
        output.overcurrent.is_tripped = False
