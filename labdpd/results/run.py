"""The result of a run."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from labdpd.config.schema.setup import Setup
from labdpd.results.characterization.records import Characterization
from labdpd.results.limits import is_subject_to_limits
from labdpd.results.optimum import select_best_row
from labdpd.results.records import (
    JOINT_SELECTION,
    LEGACY_CONVENTIONS,
    DiagnosticRecord,
    Manifest,
    PointRecord,
    ResultRow,
    RunStatus,
    TrackingStep,
)


@dataclass(frozen=True, eq=False, kw_only=True)
class Run:
    """A snapshot of a run directory.

    Attributes:
        path: The run directory.
        manifest: The content of `run.json`.
        points: The completed operating points.
        steps: The tracking steps. It is empty except in a tracking run.
    """

    path: Path
    manifest: Manifest
    points: list[PointRecord]
    steps: list[TrackingStep]

    @property
    def status(self) -> RunStatus:
        """One of "passed", "failed", "fault" and "interrupted"."""
        return self.manifest.status

    @property
    def simulated(self) -> bool:
        """Whether the instruments were simulated."""
        return self.manifest.simulated

    @property
    def error(self) -> str | None:
        """The cause of a fault or an interruption, with the hardware state."""
        return self.manifest.error

    @property
    def error_code(self) -> str | None:
        """The diagnostic code of `error`."""
        return self.manifest.error_code

    @property
    def diagnostics(self) -> list[DiagnosticRecord]:
        """The diagnostics of the bench. Each row has its own."""
        return self.manifest.diagnostics

    @cached_property
    def setup(self) -> Setup:
        """The setup, with every default filled in."""
        return Setup.model_validate(self.manifest.setup)

    @property
    def name(self) -> str:
        """The setup's name."""
        return self.setup.name

    @property
    def has_limits(self) -> bool:
        """Whether the setup defines a limit, and has rows to which it applies."""
        has_subject_rows = bool(self.setup.dpd.row_names) or self.manifest.conventions == LEGACY_CONVENTIONS
        return bool(self.manifest.setup["limits"]) and has_subject_rows

    @cached_property
    def result_rows(self) -> list[ResultRow]:
        """All rows. `has_drift` marks those between a failed drift check and the preceding check."""
        drifted_indices: set[int] = set()
        first_index = 0
        for check in self.manifest.drift_checks:
            if check.exceeds_threshold:
                drifted_indices.update(range(first_index, check.completed_point_count))
            first_index = check.completed_point_count
        # The joint model is measured after the last point.
        has_final_drift = any(
            check.exceeds_threshold and check.completed_point_count == self.manifest.point_count
            for check in self.manifest.drift_checks
        )

        def has_drift(row: ResultRow) -> bool:
            return has_final_drift if row.selection == JOINT_SELECTION else row.point_index in drifted_indices

        return [
            row.model_copy(update={"has_drift": True}) if has_drift(row) else row
            for point in self.points
            for row in point.rows
        ]

    @property
    def rows(self) -> list[dict[str, Any]]:
        """`result_rows` as the JSON objects of `result.json`."""
        return [row.model_dump(mode="json") for row in self.result_rows]

    @property
    def characterization(self) -> Characterization | None:
        """The sweeps of `labdpd characterize` at the first point, or None. Each of `result_rows` has its own."""
        return self.result_rows[0].characterization if self.result_rows else None

    @cached_property
    def evaluated_rows(self) -> list[ResultRow]:
        """The rows that decide the status. See `is_evaluated`."""
        return [row for row in self.result_rows if self.is_evaluated(row)]

    @property
    def has_passed(self) -> bool:
        """Whether every evaluated row has passed. A search must also have an optimum."""
        if self.manifest.procedure == "optimize":
            return self.optimum is not None
        return all(row.has_passed for row in self.evaluated_rows)

    @property
    def optimum(self) -> ResultRow | None:
        """The row that confirmed the best point of `labdpd optimize` within the limits, or None if there is none.

        Its `sweep_values` give the variables, and its `active_constraints` what limits it.
        """
        return next((row for row in self.evaluated_rows if row.is_confirmation and row.has_passed), None)

    def is_evaluated(self, row: ResultRow) -> bool:
        """Return whether `row` decides the status.

        In a tracking run, the frozen and retrained rows are references. They record their limit violations, but
        fail the run only if they are unreachable or beyond saturation. In a search, only the final confirmation
        decides.
        """
        if self.manifest.procedure == "optimize":
            final_row = select_best_row(self.points[-1].rows)
            return row.is_confirmation and (row.point_index, row.selection) == (
                final_row.point_index,
                final_row.selection,
            )
        if self.manifest.procedure == "track":
            return row.mode == "tracked" or row.is_unreachable or row.beyond_saturation
        if self.setup.dpd.joint:  # each point's own predistorter is a reference
            return row.selection == JOINT_SELECTION
        return is_subject_to_limits(row, self.setup, self.manifest) or not self.setup.dpd.row_names

    def get_point_label(self, point_index: int) -> str:
        """Return the swept values of a point as text, such as "output_power 31 dBm"."""
        return self.points[point_index - self.points[0].index].label  # a report may hold only one point of a run

    def find_best_rows(self) -> tuple[ResultRow | None, ResultRow | None]:
        """Return the rows with the highest output power and the highest drain efficiency, among those that passed.

        In a sweep over files or test models, an operating point must have passed with every one of them.
        """

        def get_conditions(row: ResultRow) -> tuple[object, ...]:
            numbers = tuple(value for value in row.sweep_values.values() if not isinstance(value, str))
            is_signal_swept = len(numbers) < len(row.sweep_values)
            return row.selection, numbers if is_signal_swept else row.point_index

        failed_conditions = {get_conditions(row) for row in self.evaluated_rows if not row.has_passed}
        candidates = [row for row in self.evaluated_rows if get_conditions(row) not in failed_conditions]

        def get_efficiency(row: ResultRow) -> float:
            return row.drain_efficiency_percent or 0.0

        def get_target_power(row: ResultRow) -> tuple[float, float]:
            # Measured powers at one target differ only by the servo's tolerance, so efficiency breaks the tie.
            return float(row.sweep_values.get("amplifier.output_power", 0.0)), get_efficiency(row)

        return (
            max(candidates, key=get_target_power, default=None),
            max(filter(get_efficiency, candidates), key=get_efficiency, default=None),
        )
