"""Synthetic records and runs, for tests that need no bench."""

from pathlib import Path

from labdpd.config.loader import load_setup
from labdpd.core.codes import CoreCode
from labdpd.core.diagnostics import Severity
from labdpd.results.records import DiagnosticRecord, Manifest, PointRecord, ResultRow, TrackingStep
from labdpd.results.run import Run

POWER_KEY = "amplifier.output_power"


def build_manifest(overrides=None, **attributes):
    defaults = {
        "conventions": 2,
        "simulated": True,
        "starts_simulator": True,
        "started": "2026-01-01T00:00:00+00:00",
        "point_count": 1,
        "setup": load_setup("classj", overrides or {}).setup.to_document(),
        "input_hashes": {},
        "versions": {},
    }
    return Manifest(**defaults | attributes)


def build_diagnostic(code, message="message", severity=Severity.ERROR):
    return DiagnosticRecord(code=code, severity=severity, message=message)


def build_row(point_index=0, selection="domp", **attributes):
    metrics = {
        "output_power_dbm": 31.0,
        "nmse_db": -45.0,
        "acpr_lower_dbc": -56.0,
        "acpr_upper_dbc": -55.0,
        "evm_percent": 0.5,
    }
    return ResultRow(point_index=point_index, selection=selection, **metrics | attributes)


def build_unreachable_row(point_index=0, selection="domp", message="unreachable"):
    diagnostics = [build_diagnostic(CoreCode.POWER_UNREACHABLE, message)]
    return ResultRow(point_index=point_index, selection=selection, diagnostics=diagnostics)


def build_point(index, rows=()):
    return PointRecord(index=index, label=f"point {index}", bias=None, rows=list(rows))


def build_step(step_index=0, rule="rls"):
    return TrackingStep(
        step_index=step_index,
        rule=rule,
        elapsed_s=1.0,
        output_power_dbm=31.0,
        nmse_db=-45.0,
        acpr_lower_dbc=-56.0,
        acpr_upper_dbc=-55.0,
        is_accepted=True,
        stimulus_file="payloads/a.npz",
        capture_file="captures/000001.npz",
    )


def build_run(rows, overrides=None, *, path=Path("run"), steps=(), status="passed", **manifest_attributes):
    point_count = max((row.point_index + 1 for row in rows), default=0)
    points = [build_point(index, (row for row in rows if row.point_index == index)) for index in range(point_count)]
    manifest = build_manifest(overrides, **{"status": status, "point_count": point_count} | manifest_attributes)
    return Run(path=path, manifest=manifest, points=points, steps=list(steps))
