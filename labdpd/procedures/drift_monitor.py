"""Drift detection in a sweep, by measuring the baseline of its first point again."""

from labdpd.core.errors import BenchFault, PowerUnreachableError
from labdpd.core.events import DriftChecked
from labdpd.procedures.codes import ProcedureCode
from labdpd.procedures.point_measurement import configure_point
from labdpd.procedures.procedure import ProcedureContext
from labdpd.results.records import DriftCheck


def check_drift(context: ProcedureContext) -> None:
    """Measure the first reachable point without predistortion, and store the change of its gain and ACPR.

    Raises:
        BenchFault: If that point is no longer reachable.
    """
    directory = context.directory
    record = next((record for record in directory.points if not record.rows[0].is_unreachable), None)
    if record is None:
        return
    point = context.point_source.restore_point(record)
    try:
        _, row = configure_point(context, point).measure_baseline(retunes_analyzer=False)
    except PowerUnreachableError as error:
        message = f"The first point is no longer reachable, so the amplifier has changed. {error}"
        raise BenchFault(message, code=ProcedureCode.AMPLIFIER_CHANGED) from None
    first_row, thresholds = record.rows[0], point.setup.measurement
    gain_change_db = (row.gain_db or 0.0) - (first_row.gain_db or 0.0)
    acpr_change_db = None if row.acpr_dbc is None or first_row.acpr_dbc is None else row.acpr_dbc - first_row.acpr_dbc
    has_drift = (
        abs(gain_change_db) > thresholds.max_gain_drift_db or abs(acpr_change_db or 0.0) > thresholds.max_acpr_drift_db
    )
    check = DriftCheck(
        completed_point_count=len(directory.points),
        gain_change_db=gain_change_db,
        acpr_change_db=acpr_change_db,
        exceeds_threshold=has_drift,
        capture_files=row.capture_files,
    )
    directory.update_manifest(drift_checks=[*directory.manifest.drift_checks, check])
    context.events.emit(DriftChecked(gain_change_db=gain_change_db, acpr_change_db=acpr_change_db, has_drift=has_drift))
