"""The Rigol DP832 DC supply."""

from typing import override

from labdpd_sim.devices.supply import CURRENT_HEADER, VOLTAGE_HEADER, ProtectionName, Supply, encode_regulation_mode
from labdpd_sim.physics.supply_output import Rating, SupplyOutput
from labdpd_sim.scpi.errors import ErrorCode, ScpiError
from labdpd_sim.scpi.parameters import Boolean
from labdpd_sim.scpi.parser import Command
from labdpd_sim.supply_state import SupplyState


class DP832(Supply):
    """Three outputs, addressed by a first parameter such as `CH2` or by a `SOUR` suffix. States are words."""

    identity = "RIGOL TECHNOLOGIES,DP832,DP8C000000000,00.01.16"
    ratings = (Rating(32.0, 3.2), Rating(32.0, 3.2), Rating(5.3, 3.2))
    channel_names = ("CH1", "CH2", "CH3")
    common_return_channels = frozenset({2, 3})
    state_type = Boolean(off_text="OFF", on_text="ON")
    no_error_response = '0,"No error"'

    @override
    def reset(self) -> None:
        super().reset()
        self._leading_outputs: set[SupplyOutput] = set()

    @override
    def load_state(self, state: SupplyState) -> None:
        super().load_state(state)
        self._leading_outputs = set(self.outputs[:2]) if state.is_tracking else set()

    @override
    def _apply_tracking(self, output: SupplyOutput) -> None:
        # Tracking is enabled per channel: the other channel follows each one that has it on.
        if output in self._leading_outputs:
            for follower in self.outputs[:2]:
                follower.voltage_setpoint_v = output.voltage_setpoint_v

    def _write_tracking(self, command: Command) -> None:
        (output,) = self._resolve_outputs(command)
        if output is self.outputs[2]:
            raise ScpiError(ErrorCode.SETTINGS_CONFLICT)
        if self.state_type.parse_token(command.pop_token()):
            self._leading_outputs.add(output)
        else:
            self._leading_outputs.discard(output)

    def _query_tracking(self, command: Command) -> str:
        (output,) = self._resolve_outputs(command)
        return "NONE" if output is self.outputs[2] else self.state_type.format_value(output in self._leading_outputs)

    @override
    def _register_model_commands(self) -> None:
        self._register_channel_selection()
        self._register_output_state()
        self._commands.register("OUTPut:TRACk", self._write_tracking, query=self._query_tracking)
        for pattern in ("OUTPut:MODE", "OUTPut:CVCC"):
            self._register_output_query(
                pattern,
                lambda output: encode_regulation_mode(output, off="UR", constant_current="CC", constant_voltage="CV"),
            )
        self._register_protection_aliases(f"{VOLTAGE_HEADER}:PROTection", "OUTPut:OVP", "overvoltage")
        self._register_protection_aliases(f"{CURRENT_HEADER}:PROTection", "OUTPut:OCP", "overcurrent")

    @override
    def _resolve_outputs(self, command: Command) -> list[SupplyOutput]:
        first_parameter = command.parameters[0].upper() if command.parameters else ""
        if first_parameter in self.channel_names and command.header.upper().startswith(("OUTP", "MEAS")):
            return [self.outputs[self.channel_names.index(command.pop_token())]]
        return [self._get_output(command.suffixes.get("SOUR", self._selected_channel))]

    def _register_protection_aliases(self, source_header: str, output_header: str, name: ProtectionName) -> None:
        """Register one protection in both the `SOURce` and the `OUTPut` subsystem."""
        self._register_protection(source_header, name)
        self._register_protection(output_header, name, level_node=":VALue", state_node="[:STATe]")
        for pattern in (f"{source_header}:TRIPped", f"{output_header}:QUEStion", f"{output_header}:ALARm"):
            self._register_output_query(pattern, lambda output: "YES" if getattr(output, name).is_tripped else "NO")
