"""The Rigol DP832 DC supply."""

from labdpd_instruments.drivers.scpi_supply import ScpiSupply
from labdpd_instruments.drivers.supply_dialect import Feature, SupplyDialect, TripQuery
from labdpd_instruments.interfaces import Rating


class Dp832(ScpiSupply):
    """The DP832: two 30 V outputs and one 5 V output, of 3 A each.

    Channels 2 and 3 share a return, so only channel 1 can be wired in reverse for a negative gate voltage.
    """

    model_pattern = "DP832"
    dialect = SupplyDialect(
        tracking_features=(Feature("OUTP:TRAC", parameter="CH1"), Feature("OUTP:TRAC", parameter="CH2")),
        output_command="OUTP CH{channel},{state}",
        output_query="OUTP? CH{channel}",
        status_query="OUTP:MODE?",
        status_is_keyword=True,
        trip_queries=(TripQuery("OUTP:OVP:QUES?"), TripQuery("OUTP:OCP:QUES?")),
        ovp_level_header="OUTP:OVP:VAL",
        max_ovp_ratio=1.1,
        ovp_state_header="OUTP:OVP",
        overload_protections=(Feature("OUTP:OCP"),),
    )
    ratings = frozendict(
        {
            1: Rating(min_v=0, max_v=30, max_a=3),
            2: Rating(min_v=0, max_v=30, max_a=3),
            3: Rating(min_v=0, max_v=5, max_a=3),
        }
    )
