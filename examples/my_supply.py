"""A template for a DC supply driver. With this module importable, a setup selects it as `model: my_supply:MySupply`.

It uses the HMP4040's commands so that it runs against the simulator. Replace them with those of your supply.
`labdpd_instruments.interfaces.Supply` documents what each method must do.
"""

from typing import override

from labdpd_instruments import replies
from labdpd_instruments.interfaces import ChannelState, Connection, Identity, Rating, Supply
from labdpd_instruments.link import Link

CONSTANT_CURRENT_MASK = 1  # bit 0 of the channel's status register


class MySupply(Supply):
    """A supply with two 32 V, 5 A channels."""

    ratings = dict.fromkeys((1, 2), Rating(min_v=0, max_v=32, max_a=5))

    def __init__(self, connection: Connection) -> None:
        super().__init__(connection)
        # The link connects on demand, verifies the model, checks the error queue and logs all traffic.
        self.link = Link(connection, model="HMP4040")

    @override
    def connect(self) -> Identity:
        return self.link.open()

    @override
    def close(self) -> None:
        self.link.close()

    @override
    def set_voltage(self, channel: int, voltage_v: float) -> None:
        self._select_channel(channel)
        self.link.set_number("VOLT", voltage_v, tolerance=0.01)

    @override
    def set_current_limit(self, channel: int, current_a: float) -> None:
        self._select_channel(channel)
        self.link.set_number("CURR", current_a, tolerance=0.001)

    @override
    def set_output(self, channel: int, on: bool) -> None:
        self._select_channel(channel)
        self.link.switch(f"OUTP {'ON' if on else 'OFF'}", on, lambda: self.output_is_on(channel))

    @override
    def output_is_on(self, channel: int) -> bool:
        self._select_channel(channel)
        return self.link.ask("OUTP?", replies.flag)

    @override
    def measure_voltage(self, channel: int) -> float:
        self._select_channel(channel)
        return self.link.ask("MEAS:VOLT?", replies.number)

    @override
    def measure_current(self, channel: int) -> float:
        self._select_channel(channel)
        return abs(self.link.ask("MEAS:CURR?", replies.number))

    @override
    def state(self, channel: int) -> ChannelState:
        status = self.link.ask(f"STAT:QUES:INST:ISUM{channel}:COND?", replies.integer)
        return "current limit" if status & CONSTANT_CURRENT_MASK else "ok"

    def _select_channel(self, channel: int) -> None:
        self.link.command(f"INST:NSEL {channel}")
