"""The outcome of a search for the best operating point, in sentences."""

from labdpd.config.sweep import format_point_label
from labdpd.core.formatting import format_optional
from labdpd.results.optimum import (
    OBJECTIVE_FIGURES,
    SATURATION_CONSTRAINT,
    UNREACHABLE_CONSTRAINT,
    get_objective_value,
    get_smallest_margin,
    select_best_row,
)
from labdpd.results.records import ResultRow
from labdpd.results.run import Run

# By the key in a row's `limit_margins_db`.
LIMIT_NAMES = {"acpr": "ACPR", "acpr2": "ACPR2", "gap": "gap", "mask": "mask", "evm": "EVM", "nmse": "NMSE"}
_CONSTRAINT_NAMES = {
    SATURATION_CONSTRAINT: "the saturation of the signal's peaks",
    UNREACHABLE_CONSTRAINT: "the highest reachable power",
}


def format_search_status(run: Run) -> str:
    """Return the outcome of a completed search, without the cause of a failure."""
    count = f"{len(run.points)} points" if len(run.points) > 1 else "1 point"
    if run.optimum:
        return f"Passed: the optimum is confirmed within every limit, after {count}."
    if find_closest_row(run).has_passed:
        return f"Failed: the efficiency was not measured, after {count}. Check bench.output_loss."
    if not run.evaluated_rows:
        return f"Failed: no point is within the limits, after {count}. Widen the bounds, or relax the limits."
    has_points_left = len(run.points) < run.manifest.point_count
    remedy = "Raise measurement.repeats or signal.duration" if has_points_left else "Raise optimize.max_points"
    return f"Failed: no point within the limits was confirmed, after {count}. {remedy}."


def find_closest_row(run: Run) -> ResultRow:
    """Return a search's final confirmation, or else its best row within the limits, or else the closest to them."""
    assert run.setup.optimize
    objective = run.setup.optimize.objective
    if run.evaluated_rows:
        return run.evaluated_rows[-1]
    rows = [select_best_row(point.rows) for point in run.points]
    passed_rows = (row for row in rows if row.has_passed)
    return max(passed_rows, key=lambda row: get_objective_value(row, objective) or 0.0, default=select_best_row(rows))


def describe_optimum(run: Run) -> str | None:
    """Return the optimum and what limits it, or None if there is none."""
    row, settings = run.optimum, run.setup.optimize
    if row is None or settings is None:
        return None
    figure, value = OBJECTIVE_FIGURES[settings.objective], get_objective_value(row, settings.objective)
    optimum = f"Highest {figure.name} within the limits: {format_optional(value, '.2f')} {figure.unit}"
    sentences = [f"{optimum}, at {format_point_label(row.sweep_values)}."]
    if row.active_constraints:
        names = [_describe_constraint(row, constraint) for constraint in row.active_constraints]
        sentences.append(f"It is limited by {' and '.join(filter(None, (', '.join(names[:-1]), names[-1])))}.")
    elif margin := get_smallest_margin(row):
        sentences.append(f"No limit or bound is active. The {LIMIT_NAMES[margin[0]]} margin is {margin[1]:.1f} dB.")
    return " ".join(sentences)


def _describe_constraint(row: ResultRow, constraint: str) -> str:
    if constraint in _CONSTRAINT_NAMES:
        return _CONSTRAINT_NAMES[constraint]
    if constraint in LIMIT_NAMES:
        return f"the {LIMIT_NAMES[constraint]} limit (margin {row.limit_margins_db[constraint]:.2f} dB)"
    key, _, side = constraint.rpartition(".")
    return f"the {'upper' if side == 'max' else 'lower'} bound of {key}"
