"""The middle layer of `ScpiSupply`: the output switches, the meters and the status of each channel."""

from typing import override

from labdpd_instruments import replies
from labdpd_instruments.codes import InstrumentCode
from labdpd_instruments.drivers.channel_supply import ChannelSupply, run_exclusively
from labdpd_instruments.interfaces import ChannelState, Connection

# A design margin, not verified on hardware.
_CONSTANT_CURRENT_RATIO = 0.98  # of the current limit; used only if the supply has no status register


class SwitchedSupply(ChannelSupply):
    """A `ChannelSupply` that switches and observes its outputs. `ScpiSupply` documents its arguments."""

    def __init__(self, connection: Connection) -> None:
        super().__init__(connection)
        self._has_output_queries: bool | None = None if self.dialect.has_optional_output_queries else True

    @override
    @run_exclusively
    def set_output(self, channel: int, on: bool) -> None:
        self._check_channel(channel)
        if self.shared_output:
            self._expected_outputs.clear()
        self._expected_outputs.pop(channel, None)  # either state is possible after a fault
        # The first attempt may have tripped a protection, which some supplies clear when the output is switched on.
        if on and self._link.is_repeating and self.state(channel) == "tripped":
            raise self._link.create_error(
                InstrumentCode.OUTPUT_SWITCH_FAILED, f"has tripped channel {channel}. Check its front panel."
            )
        command = self.dialect.output_command.format(channel=channel, state="ON" if on else "OFF")
        if not self._supports_output_queries():
            self._set_output_without_master_switch(channel, on=on)
        elif on and not self._query_master_switch():
            # The master switch also enables any channel that a previous user left selected, such as the drain.
            for other_channel in sorted(self.ratings.keys() - {channel}):
                self.set_output(other_channel, on=False)
            self._select_output(channel)
            self._link.command(command)
            self._link.switch(f"{self.dialect.master_output_header} ON", on, lambda: self.output_is_on(channel))
        else:
            self._select_output(channel)
            self._link.switch(command, on, lambda: self._query_channel_switch(channel))
        self._expected_outputs[channel] = on

    @override
    @run_exclusively
    def output_is_on(self, channel: int) -> bool:
        self._check_channel(channel)
        has_output_queries = self._supports_output_queries()
        self._select_output(channel)
        if not has_output_queries:
            return self._link.ask("OUTP?", replies.flag)
        return self._query_channel_switch(channel) and self._query_master_switch()

    @override
    @run_exclusively
    def measure_voltage(self, channel: int) -> float:
        return self._query_number(channel, "MEAS:VOLT?")

    @override
    @run_exclusively
    def measure_current(self, channel: int) -> float:
        return abs(self._query_number(channel, "MEAS:CURR?"))

    @override
    @run_exclusively
    def state(self, channel: int) -> ChannelState:
        status = self._query_status(channel)
        is_constant_current = status & self.dialect.constant_current_mask
        is_constant_voltage = status & self.dialect.constant_voltage_mask
        # The E36xx supplies set both mode bits to report a failed output.
        if status & self.dialect.trip_mask or (is_constant_current and is_constant_voltage):
            return "tripped"
        if is_constant_current:
            return "current limit"
        if is_constant_voltage:
            return "ok"
        return self._query_unregulated_state(channel)

    def _supports_output_queries(self) -> bool:
        """Return whether the unit replies to the dialect's two output queries. It is tested once."""
        if self._has_output_queries is None:
            queries = (f"{self.dialect.master_output_header}?", self.dialect.output_query)
            self._has_output_queries = all(
                self._link.query_optional(query, replies.flag) is not None for query in queries
            )
        return self._has_output_queries

    def _set_output_without_master_switch(self, channel: int, *, on: bool) -> None:
        """Switch with `OUTP`, which also closes the master switch, and thereby enables every selected channel."""
        if on:
            for other_channel in sorted(self.ratings.keys() - {channel}):
                if not self.output_is_on(other_channel):
                    self._set_output_without_master_switch(other_channel, on=False)
        self._select_channel(channel)
        self._link.switch(f"OUTP {'ON' if on else 'OFF'}", on, lambda: self.output_is_on(channel))

    def _select_output(self, channel: int) -> None:
        """Select `channel` if the output commands act on the selected channel."""
        if not self.shared_output and "{channel}" not in self.dialect.output_command:
            self._select_channel(channel)

    def _query_channel_switch(self, channel: int) -> bool:
        return self._link.ask(self.dialect.output_query.format(channel=channel), replies.flag)

    def _query_master_switch(self) -> bool:
        """Return whether the master switch is on, or True if the family has none."""
        header = self.dialect.master_output_header
        return header is None or self._link.ask(f"{header}?", replies.flag)

    def _query_status(self, channel: int) -> int:
        """Return the status register, or equivalent bits derived from other readings if the supply has none."""
        dialect = self.dialect
        query = dialect.status_query.format(channel=channel)
        self._select_channel(channel)
        if dialect.status_is_keyword:
            mode = self._link.ask(query, replies.parse_keyword)
            if not self.output_is_on(channel):
                return 0
            return dialect.constant_voltage_mask if mode == "CV" else dialect.constant_current_mask
        status = self._link.query_optional(query, replies.integer)
        if status is not None:
            return status
        current_a = self.measure_current(channel)
        current_limit_a = self._query_number(channel, "CURR?")
        return dialect.constant_current_mask if current_a > _CONSTANT_CURRENT_RATIO * current_limit_a else 0

    def _query_unregulated_state(self, channel: int) -> ChannelState:
        """Return the state of a channel whose status shows neither regulation mode."""
        for trip_query in self.dialect.trip_queries:
            register = self._link.query_optional(trip_query.query.format(channel=channel), _parse_register) or 0
            if register & trip_query.mask:
                return "tripped"
            if register & trip_query.current_limit_mask:
                return "current limit"
        return "ok"


def _parse_register(reply: str) -> int:
    """Parse an integer, or a Boolean keyword as 0 or 1."""
    if replies.parse_keyword(reply).isalpha():
        return int(replies.flag(reply))
    return replies.integer(reply)
