"""Cheap synthetic amplifiers for the search. Their formulas differ from those of its surrogate model."""

import math
from dataclasses import dataclass

import numpy as np

from labdpd.config.schema.optimize import OptimizeSettings
from labdpd.config.search_bounds import Bounds
from labdpd.procedures.optimization.point_source import build_problem
from labdpd.procedures.optimization.problem import Trial
from labdpd.procedures.optimization.search import propose_next

POWER = "amplifier.output_power"
VOLTAGE = "amplifier.drain.voltage"
CURRENT = "amplifier.drain.quiescent_current"
CREST_FACTOR = "signal.crest_factor"
COEFFICIENTS = "dpd.max_coefficients"
BOUNDS = {
    POWER: Bounds(27.0, 38.0, 31.0),
    VOLTAGE: Bounds(20.0, 28.0, 28.0),
    CURRENT: Bounds(0.02, 0.1, 0.05),
    CREST_FACTOR: Bounds(5.0, 9.0, 7.0),
}
DEFAULTS = {key: bounds.start for key, bounds in BOUNDS.items()} | {COEFFICIENTS: 30}


@dataclass(frozen=True, kw_only=True)
class SyntheticAmplifier:
    saturated_dbm: float = 42.3  # at 28 V
    floor_dbc: float = -60.0  # at 31 dBm
    floor_slope: float = 0.3
    acpr_limit_dbc: float = -50.0
    evm_limit_percent: float = 4.0
    max_reachable_dbm: float = math.inf
    has_shortfall: bool = True
    noise_db: float = 0.1
    payload_penalty_db: float = 0.0  # of the confirmation's peaks

    def compute_figures(self, values, extra_peak_db=0.0):
        """Return the efficiency in percent, the overdrive and the margins. The values may be arrays."""
        values = DEFAULTS | values
        power_dbm, voltage_v, current_a, crest_db = (values[key] for key in BOUNDS)
        overdrive_db = power_dbm + crest_db + extra_peak_db - self.saturated_dbm - 17 * np.log10(voltage_v / 28)
        clipped = np.maximum(1 - 10 ** (-overdrive_db / 20), 0)
        clipping = 0.006 * clipped**2 * (1 + 8 * clipped)
        floor_dbc = self.floor_dbc + self.floor_slope * (power_dbm - 31) + 3 * np.log(current_a / 0.05) ** 2
        acpr_dbc = 10 * np.log10(10 ** (floor_dbc / 10) * 30 / values[COEFFICIENTS] + clipping)
        evm_percent = 100 * (0.9 * np.exp(-0.72 * 10 ** (crest_db / 10)) + np.sqrt(1e-6 + 3 * clipping))
        output_w = 10 ** (power_dbm / 10) / 1e3
        efficiency = 100 * output_w / (voltage_v * np.hypot(0.24 * np.sqrt(output_w), 2 * current_a))
        margins_db = {
            "acpr": self.acpr_limit_dbc - acpr_dbc,
            "evm": 20 * np.log10(self.evm_limit_percent / evm_percent),
        }
        return efficiency, overdrive_db, margins_db

    def find_optimum(self, keys):
        """Return the highest power and the best efficiency of a dense grid over `keys`."""
        counts = {POWER: 1101 if len(keys) == 1 else 551, VOLTAGE: 5, CURRENT: 9, CREST_FACTOR: 81}
        axes = np.meshgrid(*(np.linspace(*BOUNDS[key][:2], counts[key]) for key in keys), sparse=True)
        efficiency, overdrive_db, margins_db = self.compute_figures(dict(zip(keys, axes, strict=True)))
        passes = (overdrive_db <= 0.5) & (margins_db["acpr"] >= 0) & (margins_db["evm"] >= 0)
        passes &= axes[0] <= self.max_reachable_dbm
        return np.max(axes[0] * passes), np.max(efficiency * passes)

    def measure_trial(self, problem, proposal, rng):
        values = {variable.name: value for variable, value in zip(problem.variables, proposal.values, strict=True)}
        power_dbm = (DEFAULTS | values)[POWER]
        if power_dbm > self.max_reachable_dbm:
            return Trial(values=proposal.values, has_passed=False, is_confirmation=proposal.is_confirmation)
        efficiency, overdrive_db, margins_db = self.compute_figures(
            values | {POWER: power_dbm + rng.normal(0, 0.01)}, self.payload_penalty_db * proposal.is_confirmation
        )
        margins_db["acpr"] += rng.normal(0, self.noise_db)
        is_trained = self.has_shortfall and proposal.source_index is None
        is_saturated = is_trained and overdrive_db > 0.5
        return Trial(
            values=proposal.values,
            has_passed=min(margins_db.values()) >= 0 and not is_saturated,
            objective_db=power_dbm if problem.is_objective_exact else 10 * math.log10(efficiency),
            margins_db=margins_db,
            shortfall_db=max(overdrive_db, 0) if is_trained else None,
            peak_expansion_db=max(4 + overdrive_db, 0) if is_trained else 0,
            is_saturated=is_saturated,
            is_confirmation=proposal.is_confirmation,
        )


def create_problem(objective, bounds):
    return build_problem(bounds, OptimizeSettings(objective=objective))


def run_search(amplifier, problem, *, seed=0, max_points=30, is_valid=lambda values: True):
    rng, trials = np.random.default_rng(seed), []
    while proposal := propose_next(problem, trials, max_points, is_valid):
        trials.append(amplifier.measure_trial(problem, proposal, rng))
    return trials
