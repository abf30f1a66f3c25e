"""Sources of operating points. A source may choose each point from the results so far."""

from collections.abc import Sequence
from typing import Protocol

from labdpd.config.sweep import OperatingPoint
from labdpd.results.records import PointRecord


class PointSource(Protocol):
    """Proposes the operating points of a run. The runner validates each one before measuring it."""

    @property
    def point_count(self) -> int:
        """The number of points, or an upper bound if the source may stop early."""

    def propose_point(self, completed: Sequence[PointRecord]) -> OperatingPoint | None:
        """Return the point with the index `len(completed)`, or None to end the run."""

    def restore_point(self, record: PointRecord) -> OperatingPoint:
        """Return the point that `record` measured, possibly before a resume."""


class GridSweep:
    """A fixed list of points."""

    def __init__(self, points: Sequence[OperatingPoint]) -> None:
        self._points = points

    @property
    def point_count(self) -> int:
        """The number of points."""
        return len(self._points)

    def propose_point(self, completed: Sequence[PointRecord]) -> OperatingPoint | None:
        """Return the next point of the list, or None after the last."""
        return self._points[len(completed)] if len(completed) < len(self._points) else None

    def restore_point(self, record: PointRecord) -> OperatingPoint:
        """Return the point with the index of `record`."""
        return self._points[record.index]
