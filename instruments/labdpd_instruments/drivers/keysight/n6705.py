"""The Keysight N6705 DC power analyzer."""

import math
from collections.abc import Mapping
from typing import override

from labdpd_instruments import replies
from labdpd_instruments.codes import InstrumentCode
from labdpd_instruments.drivers.channel_supply import run_exclusively
from labdpd_instruments.drivers.scpi_supply import ScpiSupply
from labdpd_instruments.drivers.supply_dialect import Feature, SupplyDialect, TripQuery
from labdpd_instruments.drivers.watchdog_feeder import WatchdogFeeder
from labdpd_instruments.errors import LinkError
from labdpd_instruments.interfaces import Connection, Rating

_WATCHDOG = Feature("OUTP:PROT:WDOG", is_restored=False)
_WATCHDOG_BIT = 2048
_CURRENT_LIMIT_BIT = 128  # of the questionable status register

# The bits of the questionable status register that report a disabled output, from the N6705C manual.
_TRIP_MASK = (
    1  # overvoltage
    | 2  # overcurrent
    | 4  # power failure
    | 8  # power limit
    | 16  # overtemperature
    | 64  # negative overvoltage
    | 512  # inhibit input
    | _WATCHDOG_BIT  # coupled protection or watchdog
    | 4096  # oscillation
)


class N6705(ScpiSupply):
    """The N6705: a mainframe with up to four power modules, addressed by channel lists.

    The actual ratings depend on the installed modules. `ratings` is an upper bound, and the instrument rejects a
    setpoint that a module does not support. Only a four-quadrant module, such as the N6784A, accepts
    a negative setpoint.
    """

    model_pattern = "N6705"
    dialect = SupplyDialect(
        select_header=None,
        channel_list="(@{channel})",
        output_coupling_features=(Feature("OUTP:COUP"),),
        supply_features=(_WATCHDOG, Feature("OUTP:PROT:COUP")),
        startup_features=(Feature("OUTP:DEL:RISE", "0"), Feature("OUTP:DEL:FALL", "0")),
        output_command="OUTP {state},(@{channel})",
        output_query="OUTP? (@{channel})",
        status_query="STAT:OPER:COND? (@{channel})",
        constant_current_mask=2,
        constant_voltage_mask=1,
        trip_queries=(TripQuery("STAT:QUES:COND? (@{channel})", _TRIP_MASK, _CURRENT_LIMIT_BIT),),
        ovp_level_header="VOLT:PROT",
        max_ovp_ratio=1.1,
        has_module_ratings=True,
        overload_protections=(Feature("CURR:PROT:STAT"),),
    )
    ratings = frozendict.fromkeys((1, 2, 3, 4), Rating(min_v=-20, max_v=150, max_a=50, max_w=500))

    def __init__(self, connection: Connection) -> None:
        super().__init__(connection)
        self._feeder: WatchdogFeeder | None = None
        self._module_count = len(self.ratings)

    @override
    def close(self) -> None:
        self.release_watchdog()
        super().close()

    @override
    @run_exclusively
    def prepare_channels(self, voltages_v: Mapping[int, float]) -> None:
        super().prepare_channels(voltages_v)
        for channel in voltages_v:
            # The watchdog of a killed run leaves this latch. Clearing it would restore an output that is programmed on.
            status = self._link.query_optional(f"STAT:QUES:COND? (@{channel})", replies.integer)
            if status == _WATCHDOG_BIT and not self.output_is_on(channel):
                self._link.command(f"OUTP:PROT:CLE (@{channel})")

    @override
    @run_exclusively
    def set_current_limit(self, channel: int, current_a: float) -> None:
        super().set_current_limit(channel, current_a)
        # On a four-quadrant module, `CURR` applies only in current priority mode.
        is_four_quadrant = self._prepared_voltages_v.get(channel, 0.0) < 0
        if is_four_quadrant and not self._settings.try_write("CURR:LIM", f"{current_a:g}", channel):
            self._settings.report_rejection("CURR:LIM", channel)

    @override
    @run_exclusively
    def arm_watchdog(self, channel: int, timeout_s: float) -> None:
        self.release_watchdog()
        if self._is_other_output_on(channel):
            return  # the watchdog would also disable that output, which may be the gate of a driver stage
        settings = self._settings
        settings.save_value(f"{_WATCHDOG.header}:DEL", None)
        self._feeder = WatchdogFeeder(self._link, self._lock, timeout_s)
        for header, value in ((f"{_WATCHDOG.header}:DEL", str(math.ceil(timeout_s))), (_WATCHDOG.header, "ON")):
            if not settings.try_write(header, value, None):
                settings.report_rejection(f"{header} {value}", None)
                return

    @override
    def release_watchdog(self) -> None:
        feeder, self._feeder = self._feeder, None
        if feeder:
            feeder.stop_feeding()

    @override
    @run_exclusively
    def disarm_watchdog(self) -> None:
        self._settings.disable_feature_without_query(_WATCHDOG, is_critical=False)

    def _is_other_output_on(self, channel: int) -> bool:
        for other_channel in range(1, self._module_count + 1):
            try:
                if other_channel != channel and self.output_is_on(other_channel):
                    return True
            except LinkError as error:
                if error.code != InstrumentCode.LINK_TIMEOUT or other_channel < channel:
                    raise
                # A query of an empty slot has no reply, and the modules are numbered without gaps.
                self._module_count = other_channel - 1
                break
        return False
