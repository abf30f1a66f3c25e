"""The rows of a search for the best operating point."""

from collections.abc import Iterable
from typing import NamedTuple

from labdpd.config.schema.optimize import Objective
from labdpd.results.records import BASELINE_SELECTION, ResultRow

# Values of a row's `active_constraints`, besides the keys of `limit_margins_db` and the variables' bounds.
SATURATION_CONSTRAINT = "saturation"
UNREACHABLE_CONSTRAINT = "unreachable"


class ObjectiveFigure(NamedTuple):
    """The attribute of `ResultRow` that an objective maximizes, with its display name and its unit."""

    attribute: str
    name: str
    unit: str


OBJECTIVE_FIGURES: dict[Objective, ObjectiveFigure] = {
    "drain_efficiency": ObjectiveFigure("drain_efficiency_percent", "drain efficiency", "%"),
    "pae": ObjectiveFigure("pae_percent", "PAE", "%"),
    "output_power": ObjectiveFigure("output_power_dbm", "output power", "dBm"),
}


def get_objective_value(row: ResultRow, objective: Objective) -> float | None:
    """Return the measured objective in the unit of `OBJECTIVE_FIGURES`, or None if it was not observed."""
    value: float | None = getattr(row, OBJECTIVE_FIGURES[objective].attribute)
    return value


def get_smallest_margin(row: ResultRow) -> tuple[str, float] | None:
    """Return the key and the margin in dB of the row's tightest observed limit, or None if it has none."""
    margins = [(key, margin_db) for key, margin_db in row.limit_margins_db.items() if margin_db is not None]
    return min(margins, key=lambda margin: margin[1], default=None)


def select_best_row(rows: Iterable[ResultRow]) -> ResultRow:
    """Return the predistorted row that represents a point: one that passed, and then the one with the most margin."""

    def rank_row(row: ResultRow) -> tuple[bool, bool, float]:
        margin = get_smallest_margin(row)
        return row.has_passed, margin is not None, margin[1] if margin else 0.0

    return max((row for row in rows if row.selection != BASELINE_SELECTION), key=rank_row)
