"""The Keysight (formerly Agilent and HP) E363xA DC supplies, on GPIB or RS-232."""

from dataclasses import replace

from labdpd_instruments.drivers.scpi_supply import ScpiSupply
from labdpd_instruments.drivers.supply_dialect import DualRange, Feature, SupplyDialect
from labdpd_instruments.interfaces import Rating

_OVERVOLTAGE_MASK = 1 << 9
_OVERCURRENT_MASK = 1 << 10

_SINGLE_OUTPUT_DIALECT = SupplyDialect(
    select_header=None,
    legacy_serial=True,
    status_query="STAT:QUES:COND?",
    trip_mask=_OVERVOLTAGE_MASK | _OVERCURRENT_MASK,
    ovp_level_header="VOLT:PROT",
    max_ovp_ratio=32 / 30,
    ovp_state_header="VOLT:PROT:STAT",
    overload_protections=(Feature("CURR:PROT:STAT"),),
)


class E3631a(ScpiSupply):
    """The E3631A: +6 V, +25 V and -25 V outputs with one shared switch and no overvoltage protection.

    Channel 3 takes negative setpoints. The driver disables tracking, which would couple the gate voltage to the
    drain voltage.
    """

    model_pattern = "E3631"
    dialect = SupplyDialect(tracking_features=(Feature("OUTP:TRAC"),), legacy_serial=True)
    ratings = frozendict(
        {
            1: Rating(min_v=0, max_v=6, max_a=5),
            2: Rating(min_v=0, max_v=25, max_a=1),
            3: Rating(min_v=-25, max_v=0, max_a=1),
        }
    )
    shared_output = True


class E3632a(ScpiSupply):
    """The E3632A: one output with the ranges 15 V, 7 A and 30 V, 4 A."""

    model_pattern = "E3632"
    dialect = replace(_SINGLE_OUTPUT_DIALECT, dual_range=DualRange(low_max_v=15, high_max_a=4))
    ratings = frozendict({1: Rating(min_v=0, max_v=30, max_a=7, max_w=120)})


class E3634a(ScpiSupply):
    """The E3634A: one output with the ranges 25 V, 7 A and 50 V, 4 A."""

    model_pattern = "E3634"
    dialect = replace(_SINGLE_OUTPUT_DIALECT, dual_range=DualRange(low_max_v=25, high_max_a=4))
    ratings = frozendict({1: Rating(min_v=0, max_v=50, max_a=7, max_w=200)})
