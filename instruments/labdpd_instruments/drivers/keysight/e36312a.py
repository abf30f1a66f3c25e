"""The Keysight E36312A DC supply."""

from labdpd_instruments.drivers.scpi_supply import ScpiSupply
from labdpd_instruments.drivers.supply_dialect import Feature, SupplyDialect, TripQuery
from labdpd_instruments.interfaces import Rating


class E36312a(ScpiSupply):
    """The E36312A: one 6 V output and two 25 V outputs, each with its own switch."""

    model_pattern = "E36312"
    dialect = SupplyDialect(
        tracking_features=(Feature("OUTP:TRAC"),),
        output_coupling_features=(Feature("OUTP:COUP:CHAN", "NONE"),),
        supply_features=(Feature("OUTP:PAIR", is_restored=False),),
        output_command="OUTP {state},(@{channel})",
        output_query="OUTP? (@{channel})",
        trip_queries=(TripQuery("VOLT:PROT:TRIP?"), TripQuery("CURR:PROT:TRIP?")),
        ovp_level_header="VOLT:PROT",
        max_ovp_ratio=1.1,
        overload_protections=(Feature("CURR:PROT:STAT"),),
    )
    ratings = frozendict(
        {
            1: Rating(min_v=0, max_v=6, max_a=5),
            2: Rating(min_v=0, max_v=25, max_a=1),
            3: Rating(min_v=0, max_v=25, max_a=1),
        }
    )
