"""The Rohde & Schwarz (formerly Hameg) HMP4040 DC supply."""

from labdpd_instruments.drivers.scpi_supply import ScpiSupply
from labdpd_instruments.drivers.supply_dialect import Feature, SupplyDialect, TripQuery
from labdpd_instruments.interfaces import Rating


class Hmp4040(ScpiSupply):
    """The HMP4040: four 32 V, 10 A channels behind a master output switch.

    Before it turns the master switch on, the driver switches off all channels but the requested one.
    """

    model_pattern = "HMP4040"
    dialect = SupplyDialect(
        message_pause_s=0.06,  # a public driver pauses for 50 ms; the remainder covers network jitter
        output_command="OUTP:SEL {state}",
        output_query="OUTP:SEL?",
        master_output_header="OUTP:GEN",
        has_optional_output_queries=True,
        trip_queries=(TripQuery("VOLT:PROT:TRIP?"), TripQuery("FUSE:TRIP?")),
        ovp_level_header="VOLT:PROT:LEV",
        max_ovp_ratio=32.5 / 32,
        overload_protections=(Feature("FUSE"),),
        has_fuse_links=True,
    )
    ratings = frozendict.fromkeys((1, 2, 3, 4), Rating(min_v=0, max_v=32, max_a=10, max_w=160))
