"""Tracking through link faults and an expiring analyzer alignment."""

import pytest

import labdpd
from labdpd.bench.codes import BenchCode
from labdpd.core.events import TrackingStepCompleted
from tests.support.runs import is_powered_off, list_codes
from tests.support.simulator_config import override_bench_config

pytestmark = pytest.mark.slow

STEP_COUNT = 3
OVERRIDES = {"tracking.steps": STEP_COUNT, "tracking.rules": ["ls"], "tracking.interval": "0 s", "limits": None}


@pytest.fixture
def track_drift(start_fast_bench, monkeypatch, tmp_path):
    """Return a function that tracks on a new bench, and passes the simulator and each event to `on_event`."""
    monkeypatch.setattr("labdpd.procedures.runner.Supervisor", lambda *arguments: None)

    def run_tracking(on_event):
        bench = start_fast_bench(OVERRIDES | {"bench.reconnect_timeout": "30 s"})
        run = labdpd.track_drift(
            bench.setup,
            overrides=bench.overrides,
            out=tmp_path / "run",
            on_event=lambda event: on_event(bench.simulator, event),
        )
        assert run.status == "passed", run.error
        expected_steps = [(index, rule) for index in range(STEP_COUNT) for rule in ("frozen", "ls")]
        assert [(step.step_index, step.rule) for step in run.steps] == expected_steps
        assert [step.output_power_dbm for step in run.steps] == pytest.approx([31] * len(run.steps), abs=0.1)
        assert max(step.nmse_db for step in run.steps) < run.result_rows[1].nmse_db + 3
        assert is_powered_off(bench)
        return run

    return run_tracking


@pytest.mark.parametrize(
    ("role", "drop_count", "expected_key"), [("analyzer", 1, "link_recoveries"), ("generator", 8, "point_repeats")]
)
def test_tracking_continues_after_link_fault(role, drop_count, expected_key, track_drift):
    def drop_link(simulator, event):
        if isinstance(event, TrackingStepCompleted) and event.step_index == 0:
            for _ in range(drop_count):
                simulator.inject({"dropped_link": {"instrument": role}})

    assert track_drift(drop_link).manifest.usage_counts[expected_key] == 1


def test_tracking_repeats_expired_alignment_between_steps(track_drift, monkeypatch):
    override_bench_config(monkeypatch, analyzer_behavior={"alignment_interval": 10})
    run = track_drift(lambda simulator, event: None)
    assert BenchCode.ANALYZER_ALIGNED in list_codes(run.diagnostics)
    assert BenchCode.ANALYZER_ALIGNMENT_FAILED not in list_codes(run.diagnostics)  # it fails with RF on
