"""The description of a DC supply family's SCPI command set."""

from dataclasses import dataclass


@dataclass(frozen=True)
class TripQuery:
    """A query that reports whether a protection has tripped.

    Attributes:
        query: The query. `{channel}` is replaced with the channel number.
        mask: The bits of the reply that indicate a trip. A Boolean reply is read as bit 0.
        current_limit_mask: The bits of the reply that indicate a current limit.
    """

    query: str
    mask: int = 1
    current_limit_mask: int = 0


@dataclass(frozen=True)
class Feature:
    """A setting that the driver disables.

    Attributes:
        header: The header of its command and of its query.
        disabled_value: The parameter that disables it.
        parameter: A channel name that precedes the value, as in `OUTP:TRAC CH1,OFF`.
        is_restored: Whether the previous value is restored after the shutdown.
    """

    header: str
    disabled_value: str = "OFF"
    parameter: str = ""
    is_restored: bool = True


@dataclass(frozen=True, kw_only=True)
class DualRange:
    """The two ranges of `VOLT:RANG`. The low range has the rated current, and the high range the rated voltage.

    Attributes:
        low_max_v: The highest voltage of the low range.
        high_max_a: The highest current limit of the high range.
    """

    low_max_v: float
    high_max_a: float


@dataclass(frozen=True, kw_only=True)
class SupplyDialect:
    """The commands that differ between supply families.

    `VOLT`, `CURR`, `MEAS:VOLT?` and `MEAS:CURR?` are common to all. In a template, `{channel}` is replaced with the
    channel number and `{state}` with `ON` or `OFF`. None means that the driver sends no such command.

    Attributes:
        select_header: Selects the channel for subsequent commands.
        channel_list: A template appended to the common commands, for a family without channel selection.
        dual_range: The ranges of a supply that has two.
        message_pause_s: The pause between messages that a unit needs if it loses messages. 0 if none does.
        legacy_serial: Whether RS-232 needs the framing of the E363x supplies. See `Link`.
        tracking_features: Couple the voltage setpoints. Disabled before the first setpoint, even on a live bench.
        output_coupling_features: Couple the output switches. Disabled together with `tracking_features`.
        supply_features: Other settings of the whole supply that endanger the gate. Disabled with the outputs off.
        startup_features: A channel's delays and ramps.
        output_command: A template that switches one output.
        output_query: A template that queries that switch.
        master_output_header: A second switch, in series with those of all channels.
        has_optional_output_queries: Whether a unit may lack `output_query` and the master switch's query.
        status_query: A template that queries the regulation mode.
        status_is_keyword: Whether `status_query` returns `CV`, `CC` or `UR` instead of a register.
        constant_current_mask: The status bit of constant-current mode.
        constant_voltage_mask: The status bit of constant-voltage mode.
        trip_mask: The status bits that indicate a trip.
        trip_queries: Sent if the status shows neither regulation mode.
        ovp_level_header: Sets the overvoltage protection (OVP) level.
        max_ovp_ratio: The highest OVP level that the driver requests, relative to the channel's rated voltage.
        ovp_state_header: Enables OVP. None if OVP is always enabled.
        has_module_ratings: Whether the ratings depend on the installed modules, so that only `MAX` names a limit.
        overload_protections: A channel's overcurrent and overpower protections.
        has_fuse_links: Whether the `FUSE` of one channel can trip another.
    """

    select_header: str | None = "INST:NSEL"
    channel_list: str = ""
    dual_range: DualRange | None = None
    message_pause_s: float = 0.0
    legacy_serial: bool = False

    tracking_features: tuple[Feature, ...] = ()
    output_coupling_features: tuple[Feature, ...] = ()
    supply_features: tuple[Feature, ...] = ()
    startup_features: tuple[Feature, ...] = ()

    output_command: str = "OUTP {state}"
    output_query: str = "OUTP?"
    master_output_header: str | None = None
    has_optional_output_queries: bool = False

    status_query: str = "STAT:QUES:INST:ISUM{channel}:COND?"
    status_is_keyword: bool = False
    constant_current_mask: int = 1
    constant_voltage_mask: int = 2
    trip_mask: int = 0
    trip_queries: tuple[TripQuery, ...] = ()

    ovp_level_header: str | None = None
    max_ovp_ratio: float = 1.0
    ovp_state_header: str | None = None
    has_module_ratings: bool = False
    overload_protections: tuple[Feature, ...] = ()
    has_fuse_links: bool = False
