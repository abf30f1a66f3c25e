from labdpd.core.errors import PowerUnreachableError
from labdpd.core.events import PointCompleted
from labdpd.procedures.codes import ProcedureCode
from tests.support.runs import BASELINE_ONLY, POWER_SWEEP_KEY


def test_drift_checks_follow_interval_and_last_point_and_skip_unreachable_points(start_fast_bench):
    powers = ["44 dBm", "44.5 dBm", "29 dBm", "30 dBm", "31 dBm"]
    run = start_fast_bench(BASELINE_ONLY | {POWER_SWEEP_KEY: powers, "measurement.reference_every": 2}).run()

    checks = run.manifest.drift_checks
    assert [(check.completed_point_count, check.exceeds_threshold) for check in checks] == [(4, False), (5, False)]


def test_drift_check_ends_run_if_first_point_becomes_unreachable(start_fast_bench, monkeypatch):
    def raise_unreachable(*arguments, **keywords):
        raise PowerUnreachableError("unreachable")

    def disable_servo_after_last_point(event):
        if isinstance(event, PointCompleted) and event.is_last:
            monkeypatch.setattr("labdpd.bench.controller.BenchController.level_output_power", raise_unreachable)

    bench = start_fast_bench(BASELINE_ONLY | {POWER_SWEEP_KEY: ["29 dBm", "30 dBm"]})
    run = bench.run(on_event=disable_servo_after_last_point)

    assert (run.status, run.error_code, len(run.points)) == ("fault", ProcedureCode.AMPLIFIER_CHANGED, 2)
