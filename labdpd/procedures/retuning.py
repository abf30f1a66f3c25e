"""Acquisition of the retuned captures that extend a row's spectrum."""

from labdpd.core.diagnostics import Diagnostic
from labdpd.core.errors import InputError
from labdpd.metrics.stitching import plan_retuning_offsets
from labdpd.procedures.codes import ProcedureCode
from labdpd.procedures.procedure import ProcedureContext
from labdpd.results.records import RetunedCaptureRecord
from labdpd.signals.channel_plan import Band


def acquire_retuned_captures(
    context: ProcedureContext, band: Band
) -> tuple[list[RetunedCaptureRecord], list[Diagnostic]]:
    """Capture the drive that is playing over the parts of `band` that an ordinary capture does not cover.

    Returns:
        The stored captures, and a diagnostic for each side on which the bench did not reach the edge of `band`.
    """
    records, diagnostics = [], []
    for side_offsets_hz in plan_retuning_offsets(band, context.bench.capture_bandwidth_hz):
        for offset_hz in side_offsets_hz:
            try:
                capture = context.bench.capture_retuned(offset_hz)
            except InputError as error:
                message = f"The emissions around {offset_hz / 1e6:+.4g} MHz were not measured. {error}"
                diagnostics.append(Diagnostic(ProcedureCode.RETUNING_FAILED, message))
                break
            records.append(
                RetunedCaptureRecord(capture_file=context.capture_files[capture], offset_hz=capture.offset_hz)
            )
    return records, diagnostics
