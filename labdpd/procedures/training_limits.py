"""A setup's limits in the form that predistorter training takes."""

from labdpd.config.schema.setup import Setup
from labdpd.core.decibels import convert_power_to_db
from labdpd.dpd.limits import TrainingLimits
from labdpd.results.limit_presets import get_evm_limit_percent, get_leakage_limit
from labdpd.results.row_emissions import select_mask
from labdpd.signals.stimulus import Stimulus


def build_training_limits(setup: Setup, stimulus: Stimulus) -> TrainingLimits:
    """Return the limits of the verdict, with a preset's absolute levels converted for carriers of equal power."""
    limits, channel_plan, power_dbm = setup.limits, stimulus.channel_plan, setup.amplifier.output_power_dbm
    carrier_dbm = power_dbm - convert_power_to_db(len(channel_plan.carrier_offsets_hz))

    def compute_leakage_limit_dbc(order: int) -> float | None:
        if not (limit := get_leakage_limit(limits, order)):
            return None
        limit_dbc = limit.compute_limit_dbc(channel_plan.adjacent_hz, carrier_dbm)
        return limit_dbc if limit_dbc < 0 else None  # an absolute level can exceed a small amplifier's carrier

    return TrainingLimits(
        acpr_dbc=compute_leakage_limit_dbc(1),
        acpr2_dbc=compute_leakage_limit_dbc(2),
        evm_percent=get_evm_limit_percent(limits, stimulus.modulation, setup.carrier_hz),
        nmse_db=limits.nmse_db,
        mask=select_mask(setup, stimulus) if limits.preset else None,
        output_power_dbm=power_dbm,
    )
