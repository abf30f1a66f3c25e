import json
import logging
from dataclasses import replace
from unittest.mock import Mock

import pytest

from labdpd.core import events
from labdpd.core.diagnostics import Diagnostic, Severity
from labdpd.core.events import DiagnosticRaised, Event, EventBus

DIAGNOSTIC = Diagnostic("gain_jump", "MESSAGE")
POINT_STARTED = events.PointStarted(point_index=1, point_count=7, label="LABEL", remaining_s=None)
ITERATION_COMPLETED = events.IterationCompleted(
    point_index=0,
    selection="domp",
    update=2,
    nmse_db=-45.04,
    acpr_lower_dbc=-55.1,
    acpr_upper_dbc=-56.2,
    coefficient_count=12,
    is_best=True,
)
DRIFT_CHECKED = events.DriftChecked(gain_change_db=0.25, acpr_change_db=-1.5, has_drift=True)
# Each event, its stable name, and the values that its progress line shows.
EXAMPLES = [
    (events.RunStarted(point_count=7, completed_point_count=0, simulated=True), "run_started", []),
    (POINT_STARTED, "point_started", ["2", "7", "LABEL"]),
    (events.BiasApplied(gate_v=-2.9, drain_v=28.0, quiescent_a=0.05), "bias_applied", ["-2.900 V", "28 V", "50.0 mA"]),
    (events.ManualBiasConfirmed(), "manual_bias_confirmed", [""]),
    (events.CaptureAcquired(file="captures/1.npz", output_power_dbm=31.0), "capture_acquired", []),
    (ITERATION_COMPLETED, "iteration_completed", ["domp", "-45.0 dB", "-55.1", "-56.2", "12"]),
    (
        events.TrackingStepCompleted(step_index=2, step_count=9, acpr_dbc={"rls": -54.0}),
        "tracking_step_completed",
        ["3", "9", "rls -54.0"],
    ),
    (
        events.SweepCompleted(point_index=0, measurement="two_tone", reading_count=21, rf_on_s=4.5),
        "sweep_completed",
        ["two_tone", "21", "4.5 s"],
    ),
    (events.PointCompleted(point_index=0, is_last=True), "point_completed", []),
    (
        events.JointModelFitted(file="models/joint.json", coefficient_count=56, point_count=6),
        "joint_model_fitted",
        ["56", "6 points", "models/joint.json"],
    ),
    (
        events.JointPointCompleted(
            point_index=1, point_count=7, label="LABEL", acpr_lower_dbc=-55.1, acpr_upper_dbc=-56.2
        ),
        "joint_point_completed",
        ["2 of 7", "LABEL", "-55.1", "-56.2"],
    ),
    (DRIFT_CHECKED, "drift_checked", ["+0.25 dB", "-1.50 dB"]),
    (events.LinkRecovered(role="supply", error_code="link_lost"), "link_recovered", ["supply", "link_lost"]),
    (
        events.RecoveryStarted(error_code="link_lost", error="ERROR", hardware_message="STATE"),
        "recovery_started",
        ["ERROR", "STATE"],
    ),
    (DiagnosticRaised(diagnostic=DIAGNOSTIC), "diagnostic_raised", ["MESSAGE"]),
    (events.RunFinished(status="passed", error_code=None), "run_finished", []),
]


def test_examples_cover_every_event_type():
    assert {type(event) for event, _, _ in EXAMPLES} == set(Event.__subclasses__())


@pytest.mark.parametrize(("event", "name", "values"), EXAMPLES, ids=[name for _, name, _ in EXAMPLES])
def test_event_has_stable_name_and_progress_line_with_its_values(event, name, values):
    assert json.loads(json.dumps(event.to_dict()))["event"] == name
    line = event.format_progress()
    assert bool(line) is bool(values)
    assert all(value in line for value in values)


def test_to_dict_nests_diagnostic():
    assert json.loads(json.dumps(DiagnosticRaised(diagnostic=DIAGNOSTIC).to_dict())) == {
        "event": "diagnostic_raised",
        "diagnostic": {"code": "gain_jump", "message": "MESSAGE", "severity": "warning"},
    }


@pytest.mark.parametrize("event", [replace(POINT_STARTED, point_count=1), replace(ITERATION_COMPLETED, update=0)])
def test_format_progress_omits_single_point_and_initial_state(event):
    assert event.format_progress() is None


@pytest.mark.parametrize(("event", "flag"), [(ITERATION_COMPLETED, "is_best"), (DRIFT_CHECKED, "has_drift")])
def test_format_progress_reflects_outcome(event, flag):
    assert event.format_progress() != replace(event, **{flag: False}).format_progress()


@pytest.mark.parametrize(("remaining_s", "expected"), [(89, "89 s"), (600, "10 min"), (5400, "1.5 h")])
def test_format_progress_scales_remaining_time(remaining_s, expected):
    assert expected in replace(POINT_STARTED, remaining_s=remaining_s).format_progress()


def test_emit_calls_subscribers_in_order():
    calls = []
    bus = EventBus(lambda event: calls.append((1, event)))
    bus.subscribe(lambda event: calls.append((2, event)))
    bus.emit(POINT_STARTED)
    assert calls == [(1, POINT_STARTED), (2, POINT_STARTED)]


def test_emit_propagates_exception_of_subscriber():
    with pytest.raises(ZeroDivisionError):
        EventBus(Mock(side_effect=ZeroDivisionError)).emit(POINT_STARTED)


def test_emit_logs_progress_lines_at_level_of_severity(caplog):
    bus = EventBus()
    with caplog.at_level(logging.INFO, "labdpd"):
        bus.emit(events.PointCompleted(point_index=0, is_last=True))
        bus.emit(POINT_STARTED)
        for severity in Severity:
            bus.emit(DiagnosticRaised(diagnostic=replace(DIAGNOSTIC, severity=severity)))
    assert [record.levelname for record in caplog.records] == ["INFO", "INFO", "WARNING", "ERROR"]


def test_report_diagnostic_emits_first_of_each_code():
    received = []
    bus, other = EventBus(received.append), Diagnostic("oscillation", "MESSAGE")
    for diagnostic in (DIAGNOSTIC, replace(DIAGNOSTIC, message="OTHER"), other):
        bus.report_diagnostic(diagnostic)
    assert bus.diagnostics == [event.diagnostic for event in received] == [DIAGNOSTIC, other]
