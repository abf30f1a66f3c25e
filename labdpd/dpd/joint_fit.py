"""The fit of a joint model to the target drives that training found at several operating points.

An amplifier's inverse is a function of the output amplitude, and depends little on the average power. The fit therefore
scales every input to one target gain and one input scale, in which neighboring points have similar coefficients.
"""

import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from labdpd.core.blas import limit_blas_threads
from labdpd.core.decibels import convert_db_to_amplitude, convert_power_to_db
from labdpd.dsp.arrays import Samples
from labdpd.dsp.regression import estimate_complex_gain
from labdpd.identification.dataset import RegressionDataset
from labdpd.identification.gram import compute_gram_matrix
from labdpd.identification.normal_equations import (
    NormalEquations,
    build_normal_equations,
    compute_ridge_parameter,
    normalize_gram_matrix,
)
from labdpd.identification.options import FitOptions
from labdpd.identification.selection.group_elimination import iterate_group_elimination
from labdpd.models.joint_model import POWER_AXIS, JointModel, get_coordinates
from labdpd.models.model import Model
from labdpd.models.terms import Term

# A point's own data ends at its own peak. These weights, relative to it, add the data of the next higher power and of
# the highest peak, which determine the model above it. On the simulator, a first weight of 0.03 gives the same ACPR.
HIGHER_POWER_WEIGHT = 3e-3
HIGHEST_PEAK_WEIGHT = 1e-5
# Per doubling of the coefficient count. Heuristic: below a single model's 0.7 dB, as it applies to the worst point.
SIZE_PENALTY_DB = 0.2
# Capture noise dominates a fit error. On the simulator, an equal error left the true ACPR up to 1.5 dB worse.
TARGET_EXCESS_DB = -0.1
KNOT_INTERVAL_COUNT = 128  # rescaled knots are rounded to this grid, so that those of different points can coincide
# These two bound the time and the memory of the search.
MAX_SEARCH_NODES = 16
MAX_CANDIDATES = 320


@dataclass(frozen=True, eq=False, kw_only=True)
class TrainedPoint:
    """The result of training at one point of a sweep.

    Attributes:
        model: The point's own predistorter. Its `operating_point` has the coordinates and the target gain, `gain_db`.
        load_target: Returns the point's `Linearization.target_dataset`. The fit keeps one in memory at a time.
    """

    model: Model
    load_target: Callable[[], RegressionDataset]


class _Node:
    """The trained points that share their coordinates, and therefore their coefficients. They differ in the signal.

    Args:
        points: Those points.
        reference: The predistorter with the highest output peak, which defines the gain, the input scale and the phase.
    """

    def __init__(self, points: Sequence[TrainedPoint], reference: Model) -> None:
        self._points = points
        self._reference = reference
        self.coordinates = get_coordinates(points[0].model.operating_point)
        self.has_reference = any(point.model is reference for point in points)

    def list_term_sets(self) -> list[list[Term]]:
        """Return the terms of each point's own model, with their knots relative to the common input scale."""
        term_sets = []
        for point in self._points:
            knot_scale = KNOT_INTERVAL_COUNT * _compute_output_peak(point.model) / _compute_output_peak(self._reference)
            terms = point.model.terms
            term_sets.append([term._replace(knot=int(term.knot * knot_scale) / KNOT_INTERVAL_COUNT) for term in terms])
        return term_sets

    def compute_grams(self, terms: Sequence[Term]) -> list[Samples]:
        """Return [X y]^H [X y] of each point, divided by the residual energy of a fit of its own terms."""
        grams = []
        for point in self._points:
            target = point.load_target()
            own_equations = build_normal_equations(target, point.model.terms)
            own_nmse = own_equations.evaluate_nmse(own_equations.solve_coefficients())
            gram = compute_gram_matrix(self._convert_target(point.model, target), terms)
            grams.append(gram / (gram[-1, -1].real * own_nmse))
        return grams

    def build_model(self, terms: Sequence[Term], coefficients: Samples, max_peak: float | None) -> Model:
        """Return the node's model, with the metadata of its widest signal."""
        own_models = (point.model for point in self._points)
        model = max(own_models, key=lambda model: model.channel_plan.span_hz if model.channel_plan else 0.0)
        return replace(
            model,
            terms=tuple(terms),
            coefficients=coefficients,
            input_scale=self._reference.input_scale,
            input_rms=model.input_rms * self._compute_gain_ratio(model),
            max_peak=max_peak,
            operating_point=model.operating_point | {"gain_db": self._reference.operating_point["gain_db"]},
            search=None,
        )

    def _compute_gain_ratio(self, model: Model) -> float:
        return convert_db_to_amplitude(model.operating_point["gain_db"] - self._reference.operating_point["gain_db"])

    def _convert_target(self, model: Model, target: RegressionDataset) -> RegressionDataset:
        x = target.x * self._compute_gain_ratio(model)
        # Alignment removed the amplifier's mean phase, which depends on the power and on the signal.
        gain = estimate_complex_gain(self._reference(x, target.periodic), target.y, target.active_mask)
        return replace(target, x=x, y=target.y * (abs(gain) / gain), scale=self._reference.input_scale)


@limit_blas_threads
def fit_joint_model(points: Sequence[TrainedPoint], options: FitOptions) -> JointModel:
    """Select one set of terms from those of the points' own models, and fit their coefficients at each point.

    Let a point's excess be its fit error in dB over that of its own terms. With DOMP and a stopping criterion, the
    selection has the size n that minimizes max(highest excess, `TARGET_EXCESS_DB`) + `SIZE_PENALTY_DB` log2(n).
    Otherwise it is as large as `options.max_coefficients` allows.

    Args:
        points: At least one trained point. All have the same sample rate.
        options: The options with which they were trained.
    """
    reference = max((point.model for point in points), key=_compute_output_peak)
    points_by_coordinates = defaultdict(list)
    for point in points:
        points_by_coordinates[tuple(get_coordinates(point.model.operating_point).values())].append(point)
    nodes = [_Node(points_by_coordinates[key], reference) for key in sorted(points_by_coordinates)]

    search_nodes = _select_search_nodes(nodes)
    candidates = _list_candidates(search_nodes)
    if any(point.load_target().active_mask is not None for point in points):  # a DC term would fill a burst's gaps
        candidates = [term for term in candidates if term.has_carrier]
    terms = _select_terms(search_nodes, candidates, options.configure_for_predistorter())

    max_peak = max((point.model.max_peak for point in points if point.model.max_peak), default=None)
    problems = _couple_nodes(nodes, [np.mean(node.compute_grams(terms), axis=0) for node in nodes], terms)
    return JointModel(
        tuple(
            node.build_model(terms, equations.solve_coefficients(), max_peak)
            for node, equations in zip(nodes, problems, strict=True)
        )
    )


def _compute_output_peak(model: Model) -> float:
    return model.input_scale * convert_db_to_amplitude(model.operating_point["gain_db"])


def _select_search_nodes(nodes: Sequence[_Node]) -> list[_Node]:
    """Return at most `MAX_SEARCH_NODES` by farthest-point sampling, starting with that of the reference."""
    coordinates = np.array([list(node.coordinates.values()) for node in nodes])
    spans = np.ptp(coordinates, axis=0)
    coordinates = coordinates / np.where(spans > 0, spans, 1)
    indices = [next(index for index, node in enumerate(nodes) if node.has_reference)]
    while len(indices) < min(len(nodes), MAX_SEARCH_NODES):
        distances = np.linalg.norm(coordinates[:, None] - coordinates[indices], axis=2)
        indices.append(int(distances.min(axis=1).argmax()))
    return [nodes[index] for index in indices]


def _list_candidates(nodes: Sequence[_Node]) -> list[Term]:
    """Return the union of the nodes' terms. If it is too large, every model keeps its leading terms."""
    term_sets = [terms for node in nodes for terms in node.list_term_sets()]
    interleaved = (term for terms in itertools.zip_longest(*term_sets) for term in terms if term is not None)
    return list(dict.fromkeys(interleaved))[: max(MAX_CANDIDATES, *map(len, term_sets))]


def _couple_nodes(nodes: Sequence[_Node], grams: Sequence[Samples], terms: Sequence[Term]) -> list[NormalEquations]:
    """Return the regularized equations of each node, which include data with higher peaks than its own."""
    reference_gram = next(gram for node, gram in zip(nodes, grams, strict=True) if node.has_reference)
    problems = []
    for node, gram in zip(nodes, grams, strict=True):
        power_dbm = node.coordinates[POWER_AXIS]
        higher_grams = {
            other.coordinates[POWER_AXIS]: other_gram
            for other, other_gram in zip(nodes, grams, strict=True)
            if other.coordinates[POWER_AXIS] > power_dbm
            and other.coordinates | {POWER_AXIS: power_dbm} == node.coordinates
        }
        coupled_gram = gram + HIGHEST_PEAK_WEIGHT * reference_gram
        if higher_grams:
            coupled_gram += HIGHER_POWER_WEIGHT * higher_grams[min(higher_grams)]
        ridge = compute_ridge_parameter(-convert_power_to_db(gram[-1, -1].real))
        problems.append(normalize_gram_matrix(coupled_gram, terms).add_ridge(ridge))
    return problems


def _select_terms(nodes: Sequence[_Node], candidates: Sequence[Term], options: FitOptions) -> list[Term]:
    grams_by_node = [node.compute_grams(candidates) for node in nodes]
    mean_grams = [np.mean(grams, axis=0) for grams in grams_by_node]
    problems = _couple_nodes(nodes, mean_grams, candidates)
    weights = np.array([gram[-1, -1].real for gram in mean_grams])
    supports = iterate_group_elimination(problems, weights, options.max_coefficients)
    if options.selection != "domp" or options.stop is None:
        return [candidates[column] for column in next(supports)]
    best_support, best_cost_db = [], math.inf
    for support in supports:
        excess_db = max(
            _compute_excess_db(grams, support, equations.select_columns(support).solve_coefficients())
            for grams, equations in zip(grams_by_node, problems, strict=True)
        )
        if excess_db > best_cost_db:  # no smaller support has a lower cost
            break
        cost_db = max(excess_db, TARGET_EXCESS_DB) + SIZE_PENALTY_DB * math.log2(len(support))
        if cost_db < best_cost_db:
            best_support, best_cost_db = support, cost_db
    return [candidates[column] for column in best_support]


def _compute_excess_db(grams: Sequence[Samples], support: Sequence[int], coefficients: Samples) -> float:
    """Return the highest |X h - y|^2 of a node's points, relative to that of their own terms."""
    columns, vector = [*support, -1], np.append(coefficients, -1)
    return convert_power_to_db(max(np.vdot(vector, gram[np.ix_(columns, columns)] @ vector).real for gram in grams))
