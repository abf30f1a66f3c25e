"""The Rohde & Schwarz NGP800 series of DC supplies."""

from dataclasses import replace

from labdpd_instruments.drivers.scpi_supply import ScpiSupply
from labdpd_instruments.drivers.supply_dialect import Feature, SupplyDialect, TripQuery
from labdpd_instruments.interfaces import Rating

_RATING_32_V = Rating(min_v=0, max_v=32, max_a=20, max_w=200)
_RATING_64_V = Rating(min_v=0, max_v=64, max_a=10, max_w=200)


class Ngp(ScpiSupply):
    """Any NGP800 supply, assumed to have four 32 V channels. The subclasses have the ratings of each model.

    Before it turns the master switch on, the driver switches off all channels but the requested one.
    """

    model_pattern = "NGP"
    dialect = SupplyDialect(
        select_header="INST:SEL",
        tracking_features=(Feature("TRAC:GEN", "0"), *(Feature(f"TRAC:CH{channel}", "0") for channel in (1, 2, 3, 4))),
        startup_features=(Feature("OUTP:DEL"), Feature("VOLT:RAMP")),
        output_command="OUTP:SEL {state}",
        output_query="OUTP:SEL?",
        master_output_header="OUTP:GEN",
        trip_queries=(TripQuery("VOLT:PROT:TRIP?"), TripQuery("POW:PROT:TRIP?"), TripQuery("FUSE:TRIP?")),
        ovp_level_header="VOLT:PROT:LEV",
        max_ovp_ratio=64.05 / 64,
        ovp_state_header="VOLT:PROT:STAT",
        overload_protections=(Feature("POW:PROT:STAT"), Feature("FUSE")),
        has_fuse_links=True,
    )
    ratings = frozendict.fromkeys((1, 2, 3, 4), _RATING_32_V)


_TWO_CHANNEL_DIALECT = replace(Ngp.dialect, tracking_features=Ngp.dialect.tracking_features[:3])


class Ngp802(Ngp):
    """The NGP802: two 32 V, 20 A channels."""

    model_pattern = "NGP802"
    dialect = _TWO_CHANNEL_DIALECT
    ratings = frozendict.fromkeys((1, 2), _RATING_32_V)


class Ngp804(Ngp):
    """The NGP804: four 32 V, 20 A channels."""

    model_pattern = "NGP804"


class Ngp814(Ngp):
    """The NGP814: two 32 V, 20 A channels and two 64 V, 10 A channels."""

    model_pattern = "NGP814"
    ratings = frozendict({1: _RATING_32_V, 2: _RATING_32_V, 3: _RATING_64_V, 4: _RATING_64_V})


class Ngp822(Ngp):
    """The NGP822: two 64 V, 10 A channels."""

    model_pattern = "NGP822"
    dialect = _TWO_CHANNEL_DIALECT
    ratings = frozendict.fromkeys((1, 2), _RATING_64_V)


class Ngp824(Ngp):
    """The NGP824: four 64 V, 10 A channels."""

    model_pattern = "NGP824"
    ratings = frozendict.fromkeys((1, 2, 3, 4), _RATING_64_V)
