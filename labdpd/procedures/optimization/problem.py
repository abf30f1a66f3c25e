"""The inputs and the outputs of the search, which are independent of setups and instruments."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from labdpd.dsp.arrays import RealArray

type Values = tuple[float, ...]

# The assumed effect on any figure of a variable's whole range, if its effect on the peak load is smaller.
MIN_VARIABLE_SCALE_DB = 3.0


@dataclass(frozen=True, kw_only=True)
class Variable:
    """One dimension of the search.

    Attributes:
        name: The dotted setup key.
        minimum: The lower bound.
        maximum: The upper bound.
        start: The first value to measure.
        decimal_count: The number of decimals to which a value is rounded. It is negative for tens, hundreds...
        compute_load_db: Returns the variable's expected term of the peak load, which is the ratio of the signal's peak
            power to the saturated power, up to a constant.
        objective_slope: The expected change of the objective, in dB per dB of that term.
        margin_slopes: The expected change of the margin to a limit below saturation, in the same unit.
    """

    name: str
    minimum: float
    maximum: float
    start: float
    decimal_count: int
    compute_load_db: Callable[[RealArray], RealArray] = np.zeros_like
    objective_slope: float = 0.0
    margin_slopes: Mapping[str, float] = frozendict()

    @property
    def load_span_db(self) -> float:
        """The change of the peak load over the whole range."""
        return float(np.ptp(self.compute_load_db(np.array([self.minimum, self.maximum]))))


@dataclass(frozen=True, kw_only=True)
class Problem:
    """A maximization within bounds.

    Attributes:
        variables: The dimensions. Arrays of values have them along the last axis.
        is_objective_exact: Whether the variables' `objective_slope` describes the objective without error.
    """

    variables: tuple[Variable, ...]
    is_objective_exact: bool = False

    @cached_property
    def minima(self) -> RealArray:
        """The lower bounds."""
        return np.array([variable.minimum for variable in self.variables], dtype=float)

    @cached_property
    def maxima(self) -> RealArray:
        """The upper bounds."""
        return np.array([variable.maximum for variable in self.variables], dtype=float)

    @cached_property
    def _scales(self) -> RealArray:
        spans_db = [variable.load_span_db or MIN_VARIABLE_SCALE_DB for variable in self.variables]
        return spans_db / (self.maxima - self.minima)

    def convert_to_coordinates(self, values: ArrayLike) -> RealArray:
        """Return coordinates in which a unit step has an effect in the order of 1 dB along any axis."""
        return np.asarray((np.asarray(values, dtype=float) - self.minima) * self._scales)

    def convert_to_values(self, coordinates: RealArray) -> RealArray:
        """Return the rounded values at `coordinates`, within the bounds."""
        values = self.minima + coordinates / self._scales
        columns = [np.round(values[..., index], item.decimal_count) for index, item in enumerate(self.variables)]
        return np.clip(np.stack(columns, axis=-1), self.minima, self.maxima)

    def compute_distance(self, first: Values, second: Values) -> float:
        """Return the Euclidean distance between the coordinates of two points."""
        return math.dist(*self.convert_to_coordinates([first, second]))

    def compute_load_db(self, values: RealArray) -> RealArray:
        """Return the expected peak load, up to a constant."""
        return self._compute_load_terms_db(values).sum(axis=-1)

    def compute_expected_objective_db(self, values: RealArray) -> RealArray:
        """Return the expected objective, up to a constant."""
        return np.asarray(
            self._compute_load_terms_db(values) @ np.array([item.objective_slope for item in self.variables])
        )

    def compute_expected_margin_db(self, values: RealArray, limit_name: str) -> RealArray:
        """Return the expected margin to a limit below saturation, up to a constant."""
        slopes = np.array([item.margin_slopes.get(limit_name, 0.0) for item in self.variables])
        return np.asarray(self._compute_load_terms_db(values) @ slopes)

    def _compute_load_terms_db(self, values: RealArray) -> RealArray:
        return np.stack([item.compute_load_db(values[..., index]) for index, item in enumerate(self.variables)], -1)


@dataclass(frozen=True, kw_only=True)
class Trial:
    """The outcome of one operating point.

    Attributes:
        values: The value of each variable.
        has_passed: Whether the point is within every limit and below saturation.
        objective_db: 10 log10 of the objective, or None if the point has no figures, as at an unreachable power.
        margins_db: The margin to each limit that was observed.
        shortfall_db: How far the target peaks exceeded the highest output in training, or None without training.
        peak_expansion_db: How far the predistorter raises the peaks, which grows toward saturation.
        is_saturated: Whether the shortfall is beyond tolerance and due to saturation.
        is_confirmation: Whether the point was measured with the payload that the search does not use.
    """

    values: Values
    has_passed: bool
    objective_db: float | None = None
    margins_db: Mapping[str, float] = frozendict()
    shortfall_db: float | None = None
    peak_expansion_db: float = 0.0
    is_saturated: bool = False
    is_confirmation: bool = False

    @property
    def is_unexplained_failure(self) -> bool:
        """Whether the point failed without a figure that tells by how much."""
        return not (self.has_passed or self.is_saturated or any(margin < 0 for margin in self.margins_db.values()))


@dataclass(frozen=True, kw_only=True)
class Proposal:
    """The next point to measure.

    Attributes:
        values: The value of each variable.
        is_confirmation: Whether to measure it with the payload that the search does not use.
        source_index: The trial whose predistorter a confirmation measures again, or None to train one.
    """

    values: Values
    is_confirmation: bool = False
    source_index: int | None = None


def find_best_trial(trials: Sequence[Trial]) -> Trial | None:
    """Return the passing trial with the highest objective, or None if none passed."""
    passed = [trial for trial in trials if trial.has_passed and trial.objective_db is not None]
    return max(passed, key=lambda trial: trial.objective_db or 0.0, default=None)
