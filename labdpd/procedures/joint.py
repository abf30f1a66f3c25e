"""The second pass of a run with `dpd.joint`: one model is fitted to all trained points, and measured at each."""

from dataclasses import replace
from functools import partial

from labdpd.bench.rf.power_servo import ServoResult
from labdpd.config.sweep import OperatingPoint
from labdpd.core.decibels import convert_amplitude_to_db, convert_db_to_amplitude
from labdpd.core.diagnostics import Diagnostic
from labdpd.core.errors import PowerUnreachableError
from labdpd.core.events import JointModelFitted, JointPointCompleted
from labdpd.dpd.joint_fit import TrainedPoint, fit_joint_model
from labdpd.identification.options import FitOptions
from labdpd.models.codes import ModelCode
from labdpd.models.joint_model import JointModel
from labdpd.models.serialization import load_joint_model, load_single_model
from labdpd.procedures.joint_planning import get_point_coordinates
from labdpd.procedures.point_measurement import PointMeasurement, TrainingSummary, configure_point
from labdpd.procedures.procedure import ProcedureContext, build_unreachable_row
from labdpd.procedures.restarts import run_with_restarts
from labdpd.results.records import JOINT_MODEL_FILE, JOINT_SELECTION, PointRecord, ResultRow

_TRAINED_ROW_INDEX = 1  # a point's rows are the baseline, its own predistorter and the joint model


def measure_joint_model(context: ProcedureContext) -> None:
    """Fit the joint model, and append its row to each stored point. A stored model or row is reused after a resume."""
    records = list(context.directory.points)
    model = _load_or_fit_model(context)
    for record in records:
        if record.rows[-1].selection == JOINT_SELECTION:
            continue
        point = context.point_source.restore_point(record)
        if model is None or record.rows[0].is_unreachable:  # the amplifier is not driven to that limit again
            row = record.rows[_TRAINED_ROW_INDEX].model_copy(update={"selection": JOINT_SELECTION})
        else:
            row = run_with_restarts(context, partial(_measure_row, context, point, record, model))
        context.directory.save_point(record.model_copy(update={"rows": [*record.rows, row]}))
        context.save_checkpoint()
        context.events.emit(
            JointPointCompleted(
                point_index=point.index,
                point_count=len(records),
                label=point.label,
                acpr_lower_dbc=row.acpr_lower_dbc,
                acpr_upper_dbc=row.acpr_upper_dbc,
            )
        )


def measure_interpolated_model(
    measurement: PointMeasurement, baseline: ServoResult, model: JointModel, selection: str, summary: TrainingSummary
) -> ResultRow:
    """Measure `model` with the coefficients of the point. Outside the trained range, the row gets a diagnostic."""
    coordinates = get_point_coordinates(measurement.point.setup, measurement.stimuli.training.frequency_offset_hz)
    coordinates = {name: value for name, value in coordinates.items() if name in model.axes}
    if cause := model.describe_range_violation(coordinates):
        message = f"{cause} The row is measured with the coefficients of the nearest point that it covers."
        summary = replace(summary, diagnostics=[Diagnostic(ModelCode.OUTSIDE_TRAINED_RANGE, message)])
    point_model = model.interpolate(coordinates, clamp=True)
    # The servo starts at the baseline's input level, which gives the target power only at the baseline's gain.
    gain_db = baseline.capture.power_dbm - convert_amplitude_to_db(baseline.signal_rms)
    point_model = replace(
        point_model.divide_gain(convert_db_to_amplitude(point_model.operating_point["gain_db"] - gain_db)),
        operating_point=point_model.operating_point | {"gain_db": gain_db},
    )
    return measurement.measure_model(selection, point_model, baseline, summary)


def _measure_row(context: ProcedureContext, point: OperatingPoint, record: PointRecord, model: JointModel) -> ResultRow:
    summary = TrainingSummary(beyond_saturation=record.rows[_TRAINED_ROW_INDEX].beyond_saturation)
    measurement = configure_point(context, point)
    try:
        baseline, _ = measurement.measure_baseline(retunes_analyzer=False)  # it also sets the analyzer's attenuation
        row = measure_interpolated_model(measurement, baseline, model, JOINT_SELECTION, summary)
    except PowerUnreachableError as error:
        return build_unreachable_row(point, JOINT_SELECTION, error)
    return row.model_copy(update={"model_file": JOINT_MODEL_FILE})


def _load_or_fit_model(context: ProcedureContext) -> JointModel | None:
    """Return the run's joint model, or None if no point was reachable."""
    directory = context.directory
    path = directory.path / JOINT_MODEL_FILE
    if path.exists():
        return load_joint_model(path)
    rows = [row for record in directory.points if (row := record.rows[_TRAINED_ROW_INDEX]).model_file]
    # The target drive of a saturated point is not attainable, and would distort the terms of all others.
    rows = [row for row in rows if not row.beyond_saturation] or rows
    if not rows:
        return None
    context.bench.disable_rf()  # the fit can take a minute
    dpd = context.point_source.restore_point(directory.points[0]).setup.dpd
    options = FitOptions(selection=next(name for name in dpd.selection if name != "none"), **dpd.get_fit_arguments())
    model = fit_joint_model([_restore_trained_point(context, row) for row in rows], options)
    model.save(path)
    context.events.emit(
        JointModelFitted(file=JOINT_MODEL_FILE, coefficient_count=len(model.terms), point_count=len(rows))
    )
    return model


def _restore_trained_point(context: ProcedureContext, row: ResultRow) -> TrainedPoint:
    directory = context.directory
    assert row.model_file
    model = load_single_model(directory.path / row.model_file)
    setup = context.point_source.restore_point(directory.points[row.point_index]).setup
    # The model has the measured bias, which does not lie on the grid.
    coordinates = get_point_coordinates(setup, row.frequency_offset_hz)
    return TrainedPoint(
        model=replace(
            model,
            operating_point=coordinates | {"gain_db": model.operating_point["gain_db"]},
            origin=model.origin | {"selection": JOINT_SELECTION},
        ),
        load_target=partial(directory.load_target, row.point_index),
    )
