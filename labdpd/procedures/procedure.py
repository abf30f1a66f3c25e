"""The interface between the runner and a measurement procedure."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import ClassVar, Protocol

from labdpd.bench.controller import BenchController
from labdpd.bench.rf.acquisition import CalibratedCapture
from labdpd.config.issues import ValidationIssue
from labdpd.config.schema.setup import Setup
from labdpd.config.sweep import OperatingPoint
from labdpd.core.cancellation import CancellationToken
from labdpd.core.errors import PowerUnreachableError
from labdpd.core.events import EventBus
from labdpd.procedures.point_sources import PointSource
from labdpd.procedures.stimulus_factory import StimulusFactory
from labdpd.results.records import ProcedureName, ResultRow, convert_diagnostics
from labdpd.results.run_directory import RunDirectory


@dataclass(frozen=True, eq=False, kw_only=True)
class ProcedureContext:
    """The resources available to a procedure.

    Attributes:
        bench: The connected bench.
        directory: The run directory, with the completed points.
        point_source: The source of the run's points.
        stimuli: The stimulus factory.
        capture_files: The file name of each capture, which the runner stores on acquisition.
        events: Receives the procedure's events.
        cancellation: Must be used for any delay.
        save_checkpoint: Writes the bench's diagnostics and usage counts to the manifest, so that a kill preserves them.
    """

    bench: BenchController
    directory: RunDirectory
    point_source: PointSource
    stimuli: StimulusFactory
    capture_files: Mapping[CalibratedCapture, str]
    events: EventBus
    cancellation: CancellationToken
    save_checkpoint: Callable[[], None]


class Procedure(Protocol):
    """What is measured at each operating point.

    Attributes:
        name: The value that the manifest stores.
        is_resumable: If true, a point is stored only when complete, so that `resume` can repeat it. If false, each
            row is stored as soon as it is measured.
    """

    name: ClassVar[ProcedureName]
    is_resumable: ClassVar[bool]

    def validate_setup(self, setup: Setup) -> list[ValidationIssue]:
        """Return the settings that this procedure does not support."""

    def list_selections(self, setup: Setup) -> list[str]:
        """Return the `selection` of each row of a point, in order."""

    def measure_point(self, context: ProcedureContext, point: OperatingPoint) -> Iterator[ResultRow]:
        """Yield the rows of `point`. After a `PowerUnreachableError`, the runner marks the remaining rows."""


def build_unreachable_row(point: OperatingPoint, selection: str, error: PowerUnreachableError) -> ResultRow:
    """Return a row without metrics that records `error`."""
    return ResultRow(
        point_index=point.index,
        selection=selection,
        sweep_values=point.values,
        diagnostics=convert_diagnostics([error.to_diagnostic()]),
    )
