"""The worst case of a sweep: for each method and limit, the point with the smallest margin."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from labdpd.results.limits import compute_limit_margins_db, get_limited_figures
from labdpd.results.records import ResultRow
from labdpd.results.run import Run


@dataclass(frozen=True, kw_only=True)
class WorstCase:
    """The row of a sweep that has the smallest margin to one limit.

    Attributes:
        figure: The limit, as a key of the row's `limit_margins_db`.
        row: The row.
        value: The figure of the row's worst channel or carrier, or None if it was not observed. For the mask, it is
            the excess over the mask.
        limit: The upper limit of `value` at this point. That of a preset may depend on the point.
        unit: The unit of `value` and `limit`.
        margin_db: The margin, which is negative if the limit is violated, or None if `value` is.
        unreachable_point_count: The number of points that have no figure for this method, and are not compared.
    """

    figure: str
    row: ResultRow
    value: float | None
    limit: float
    unit: str
    margin_db: float | None
    unreachable_point_count: int


def find_worst_cases(run: Run) -> list[WorstCase]:
    """Return the worst case of each method and limit. A figure that was not observed is worse than any other.

    The list is empty for a run without a sweep or without limits.
    """
    if not (run.has_limits and run.setup.sweep):
        return []
    cases: dict[tuple[str, str], list[WorstCase]] = {}
    for selection in dict.fromkeys(row.selection for row in run.evaluated_rows):
        for case in _iterate_cases(run, selection):
            cases.setdefault((selection, case.figure), []).append(case)
    return [
        min(candidates, key=lambda case: -math.inf if case.margin_db is None else case.margin_db)
        for candidates in cases.values()
    ]


def build_worst_case_documents(run: Run) -> list[dict[str, object]]:
    """Return the value of the key `worst_case` of `result.json`."""
    return [
        {
            "figure": case.figure,
            "selection": case.row.selection,
            "value": case.value,
            "limit": case.limit,
            "unit": case.unit,
            "margin_db": case.margin_db,
            "point": case.row.point_index,
            "label": run.get_point_label(case.row.point_index),
            "sweep": case.row.sweep_values,
            "unreachable_point_count": case.unreachable_point_count,
        }
        for case in find_worst_cases(run)
    ]


def _iterate_cases(run: Run, selection: str) -> Iterator[WorstCase]:
    rows = [row for row in run.evaluated_rows if row.selection == selection]
    measured_rows = [row for row in rows if not row.is_unreachable]
    limits = run.setup.limits
    for row in measured_rows:
        carrier_hz = float(row.sweep_values.get("carrier", run.setup.carrier_hz))
        # The stored margins allow for the analyzer's intermodulation. Rows of release 0.1.0 have none.
        margins_db = compute_limit_margins_db(row, limits, carrier_hz=carrier_hz) | row.limit_margins_db
        for figure, (value, limit, unit) in get_limited_figures(row, limits, carrier_hz).items():
            yield WorstCase(
                figure=figure,
                row=row,
                value=value,
                limit=limit,
                unit=unit,
                margin_db=margins_db[figure],
                unreachable_point_count=len(rows) - len(measured_rows),
            )
