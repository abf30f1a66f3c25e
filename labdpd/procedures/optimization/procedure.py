"""The procedure of `labdpd optimize`: that of `labdpd run`, and the confirmation of the optimum."""

from collections.abc import Iterator
from dataclasses import replace
from typing import ClassVar

from labdpd.config.sweep import OperatingPoint
from labdpd.core.diagnostics import Diagnostic, Severity
from labdpd.core.errors import PowerUnreachableError
from labdpd.models.serialization import load_single_model
from labdpd.procedures.codes import ProcedureCode
from labdpd.procedures.linearization import LinearizationProcedure
from labdpd.procedures.optimization.payload import select_confirmation_payload
from labdpd.procedures.optimization.point_source import ConfirmationPoint
from labdpd.procedures.point_measurement import TrainingSummary, configure_point
from labdpd.procedures.procedure import ProcedureContext, build_unreachable_row
from labdpd.results.records import BASELINE_SELECTION, ProcedureName, ResultRow


class OptimizationProcedure(LinearizationProcedure):
    """Linearizes the amplifier at each point of a search, and confirms the best point with another payload."""

    name: ClassVar[ProcedureName] = "optimize"

    def measure_point(self, context: ProcedureContext, point: OperatingPoint) -> Iterator[ResultRow]:
        """Yield the baseline row and the predistorted rows."""
        if not isinstance(point, ConfirmationPoint):
            yield from super().measure_point(context, point)
            return
        if not point.is_converged:
            message = "The search used every point that it may, so a better one may exist. Raise optimize.max_points."
            context.events.report_diagnostic(Diagnostic(ProcedureCode.SEARCH_NOT_CONVERGED, message))
        rows: list[ResultRow] = []
        try:
            rows.extend(self._confirm_point(_replace_payload(context, point), point))
        except PowerUnreachableError as error:  # the runner's own rows would lack `is_confirmation`
            rows += [
                build_unreachable_row(point, name, error) for name in self.list_selections(point.setup)[len(rows) :]
            ]
        for row in rows:
            constraints = [] if row.selection == BASELINE_SELECTION else list(point.active_constraints)
            yield row.model_copy(update={"is_confirmation": True, "active_constraints": constraints})

    def _confirm_point(self, context: ProcedureContext, point: ConfirmationPoint) -> Iterator[ResultRow]:
        source_row = point.source_row
        if source_row is None or source_row.model_file is None:
            yield from super().measure_point(context, point)
            return
        measurement = configure_point(context, point)
        baseline, baseline_row = measurement.measure_baseline()
        yield baseline_row
        model = load_single_model(context.directory.path / source_row.model_file)
        yield measurement.measure_model(source_row.selection, model, baseline, TrainingSummary(mode="frozen"))


def _replace_payload(context: ProcedureContext, point: OperatingPoint) -> ProcedureContext:
    settings = point.setup.signal
    if payload := select_confirmation_payload(context.stimuli, settings):
        return replace(context, stimuli=context.stimuli.replace_validation(settings, payload))
    message = "The signal's data is fixed, so the confirmation plays it again. Training uses a different waveform."
    context.events.report_diagnostic(Diagnostic(ProcedureCode.CONFIRMED_ON_SAME_PAYLOAD, message, Severity.INFO))
    return context
