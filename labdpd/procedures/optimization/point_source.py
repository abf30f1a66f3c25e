"""The point source of `labdpd optimize`, which connects the search to setups and stored rows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from pydantic import ValidationError

from labdpd.config.schema.optimize import OptimizeSettings
from labdpd.config.search_bounds import POWER_KEY, Bounds, read_bounds
from labdpd.config.sweep import OperatingPoint, build_point_setup, get_key_unit
from labdpd.core.decibels import convert_power_to_db
from labdpd.procedures.optimization.active_constraints import list_active_constraints
from labdpd.procedures.optimization.payload import ERROR_PER_CREST_FACTOR_DB
from labdpd.procedures.optimization.problem import Problem, Trial, Values, Variable
from labdpd.procedures.optimization.search import has_converged, propose_next
from labdpd.procedures.planning import Plan
from labdpd.results.optimum import get_objective_value, select_best_row
from labdpd.results.records import PointRecord, ResultRow

MIN_STEP_COUNT = 200  # within a variable's range; its step is the largest power of ten that gives this many
DB_DECIMAL_COUNT = 2  # 0.01 dB, which is finer than the power servo
MIN_EFFICIENCY_PERCENT = 0.01  # the PAE is negative at a gain below 0 dB, and has no logarithm
COORDINATE_SCALE = 100  # `OperatingPoint.coordinates` are integers
CLASS_B_EFFICIENCY_SLOPE = 0.5  # in dB per dB: efficiency is proportional to the output amplitude over the supply


@dataclass(frozen=True)
class ConfirmationPoint(OperatingPoint):
    """A candidate for the optimum, to be measured with a payload that the search has not used.

    Attributes:
        source_row: The row whose predistorter to measure again, or None to train one.
        active_constraints: What limits the optimum. See `list_active_constraints`.
        is_converged: Whether the search ended before `optimize.max_points` stopped it.
    """

    source_row: ResultRow | None = None
    active_constraints: Sequence[str] = ()
    is_converged: bool = True

    @property
    def label(self) -> str:
        """The variables' values as text, marked as a confirmation."""
        return f"{super().label}, confirmation"


class OptimumSearch:
    """Proposes each point from the stored rows alone, so that a resumed run continues with the same points.

    Args:
        plan: A valid plan, whose setup has an `optimize` section.
    """

    def __init__(self, plan: Plan) -> None:
        assert plan.setup.optimize
        self._plan = plan
        self._settings = plan.setup.optimize
        self._problem = build_problem(read_bounds(plan.setup)[0], self._settings)

    @property
    def point_count(self) -> int:
        """The maximum number of points."""
        return self._settings.max_points

    def propose_point(self, completed: Sequence[PointRecord]) -> OperatingPoint | None:
        """Return the next point of the search or a confirmation, or None when the search has ended."""
        rows = [select_best_row(record.rows) for record in completed]
        trials = [convert_to_trial(row, self._settings) for row in rows]
        proposal = propose_next(self._problem, trials, self.point_count, self._is_valid)
        if proposal is None:
            return None
        point = self._build_point(len(completed), proposal.values)
        if not proposal.is_confirmation:
            return point
        search_trials = [trial for trial in trials if not trial.is_confirmation]
        return ConfirmationPoint(
            **vars(point),
            source_row=None if proposal.source_index is None else rows[proposal.source_index],
            active_constraints=list_active_constraints(self._problem, search_trials, proposal.values),
            is_converged=has_converged(self._problem, search_trials, self.point_count),
        )

    def restore_point(self, record: PointRecord) -> OperatingPoint:
        """Return the point with the values of `record`."""
        return self._build_point(record.index, _get_values(record.rows[0], self._settings))

    def _build_point(self, index: int, values: Values) -> OperatingPoint:
        values_by_key = dict(zip(self._settings.variables, values, strict=True))
        coordinates = tuple(round(COORDINATE_SCALE * item) for item in self._problem.convert_to_coordinates(values))
        return OperatingPoint(index, build_point_setup(self._plan.setup, values_by_key), {**values_by_key}, coordinates)

    def _is_valid(self, values: Values) -> bool:
        try:
            return not self._plan.validator.validate_point(self._build_point(0, values).setup)
        except ValidationError:
            return False


def build_problem(bounds: dict[str, Bounds], settings: OptimizeSettings) -> Problem:
    """Return the search problem, with the expected effect of each key on the peak load and on the objective."""
    is_power_objective = settings.objective == "output_power"
    efficiency_slope = 0.0 if is_power_objective else CLASS_B_EFFICIENCY_SLOPE

    def build_variable(key: str) -> Variable:
        minimum, maximum, start = bounds[key]
        decimal_count = math.ceil(math.log10(MIN_STEP_COUNT / (maximum - minimum))) if get_key_unit(key) else 0
        variable = Variable(name=key, minimum=minimum, maximum=maximum, start=start, decimal_count=decimal_count)
        if key == POWER_KEY:
            slope = 1.0 if is_power_objective else efficiency_slope
            return replace(variable, decimal_count=DB_DECIMAL_COUNT, compute_load_db=np.asarray, objective_slope=slope)
        if key == "signal.crest_factor":
            slopes = dict.fromkeys(("evm", "nmse"), ERROR_PER_CREST_FACTOR_DB)
            return replace(variable, decimal_count=DB_DECIMAL_COUNT, compute_load_db=np.asarray, margin_slopes=slopes)
        if key == "amplifier.drain.voltage":  # the saturated power is proportional to its square
            return replace(variable, compute_load_db=lambda v: -20 * np.log10(v), objective_slope=efficiency_slope)
        return variable

    return Problem(variables=tuple(map(build_variable, bounds)), is_objective_exact=is_power_objective)


def convert_to_trial(row: ResultRow, settings: OptimizeSettings) -> Trial:
    """Return what the search needs of a predistorted row. A row without its objective has not passed."""
    value = get_objective_value(row, settings.objective)
    objective_db = None
    if value is not None:
        # The measured power differs from its target only by the servo's error.
        is_power = settings.objective == "output_power"
        objective_db = (
            float(row.sweep_values[POWER_KEY]) if is_power else convert_power_to_db(max(value, MIN_EFFICIENCY_PERCENT))
        )
    return Trial(
        values=_get_values(row, settings),
        has_passed=row.has_passed and value is not None,
        objective_db=objective_db,
        margins_db={key: margin_db for key, margin_db in row.limit_margins_db.items() if margin_db is not None},
        shortfall_db=row.peak_shortfall_db,
        peak_expansion_db=next((item.peak_db for item in reversed(row.history) if item.is_best), 0.0),
        is_saturated=row.beyond_saturation,
        is_confirmation=row.is_confirmation,
    )


def _get_values(row: ResultRow, settings: OptimizeSettings) -> Values:
    return tuple(float(row.sweep_values[key]) for key in settings.variables)
