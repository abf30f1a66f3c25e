"""The loop over operating points that every procedure shares."""

from functools import partial

from labdpd.bench.safety.validation import raise_if_invalid
from labdpd.config.sweep import OperatingPoint
from labdpd.core.errors import PowerUnreachableError
from labdpd.core.events import PointCompleted, PointStarted
from labdpd.procedures.drift_monitor import check_drift
from labdpd.procedures.joint import measure_joint_model
from labdpd.procedures.planning import Plan
from labdpd.procedures.procedure import Procedure, ProcedureContext, build_unreachable_row
from labdpd.procedures.restarts import MAX_REPEAT_COUNT, run_with_restarts
from labdpd.results.records import BiasRecord, PointRecord, ResultRow


def measure_points(procedure: Procedure, plan: Plan, context: ProcedureContext) -> None:
    """Measure and store each point that the source proposes, with drift checks in between.

    With `dpd.joint`, a second pass then measures the joint model at each point.

    Args:
        procedure: What to measure at a point.
        plan: The setup and the validator of its points.
        context: The open bench and the run directory, which may hold points from before a resume.

    Raises:
        SetupError: If a proposed point is invalid.
    """
    source, completed = context.point_source, context.directory.points
    # A procedure that is not resumable has already stored part of its point.
    max_repeat_count = MAX_REPEAT_COUNT if procedure.is_resumable else 0
    clock = context.bench.instruments.clock
    drift_interval = plan.setup.measurement.reference_every if source.point_count > 1 else 0
    if drift_interval and completed:
        run_with_restarts(context, partial(check_drift, context))
    first_index, start_s = len(completed), clock.get_time_s()
    point = source.propose_point(completed)
    while point is not None:
        raise_if_invalid(plan.validator.validate_point(point.setup))
        remaining_s = None
        if point.index > first_index:
            point_duration_s = (clock.get_time_s() - start_s) / (point.index - first_index)
            remaining_s = point_duration_s * (source.point_count - point.index)
        context.events.emit(
            PointStarted(
                point_index=point.index, point_count=source.point_count, label=point.label, remaining_s=remaining_s
            )
        )
        run_with_restarts(context, partial(_measure_point, procedure, context, point), max_repeat_count)
        context.save_checkpoint()
        next_point = source.propose_point(completed)
        context.events.emit(PointCompleted(point_index=point.index, is_last=next_point is None))
        if drift_interval and (next_point is None or len(completed) % drift_interval == 0):
            run_with_restarts(context, partial(check_drift, context))
        point = next_point
    if procedure.name == "run" and plan.setup.dpd.joint:
        measure_joint_model(context)
        if drift_interval:
            run_with_restarts(context, partial(check_drift, context))


def _measure_point(procedure: Procedure, context: ProcedureContext, point: OperatingPoint) -> None:
    rows: list[ResultRow] = []

    def save_rows() -> None:
        bias_point = context.bench.bias.point
        bias = BiasRecord.model_validate(bias_point) if bias_point else None
        context.directory.save_point(PointRecord(index=point.index, label=point.label, bias=bias, rows=rows))

    try:
        for row in procedure.measure_point(context, point):
            rows.append(row)
            if not procedure.is_resumable:
                save_rows()
    except PowerUnreachableError as error:
        remaining_selections = procedure.list_selections(point.setup)[len(rows) :]
        rows += [build_unreachable_row(point, selection, error) for selection in remaining_selections]
    save_rows()
