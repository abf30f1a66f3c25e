import itertools

import pytest

import labdpd
from labdpd.dpd.codes import DpdCode
from labdpd.dpd.repeatability import RepeatabilityMonitor
from labdpd.metrics.nmse import compute_nmse_db

OPTIONS = {
    "sample_rate_hz": 100e6,
    "bandwidth_hz": 20e6,
    "periodic": True,
    "terms": labdpd.gmp(6, 0),
    "selection": "ls",
}


def add_gain_drift(amplifier, drift_db):
    capture_indices = itertools.count()
    return lambda drive: amplifier(drive) * 10 ** (drift_db * next(capture_indices) / 20)


@pytest.mark.parametrize("learning", ["ila", "ila-plain", "ilc"])
@pytest.mark.parametrize("drift_db", [-0.3, -0.05, 0.05, 0.3])
def test_linearize_converges_under_gain_drift(drift_db, learning, compress, x):
    result = labdpd.linearize(add_gain_drift(compress, drift_db), x, learning=learning, **OPTIONS)

    assert [diagnostic.code for diagnostic in result.diagnostics] == [DpdCode.TRAINING_GAIN_DRIFT]
    assert compute_nmse_db(x, compress(result.drive)) < -55
    assert abs(compress(result.drive)).std() == pytest.approx(10 * 0.96 * abs(x).std(), rel=0.02)


@pytest.mark.parametrize("drift_db", [-0.3, 0.3])
def test_linearize_reports_saturation_under_gain_drift(drift_db, x):
    def amplify(drive):
        return drive / (1 + abs(drive / (0.8 * abs(x).max())) ** 8) ** (1 / 8)

    result = labdpd.linearize(add_gain_drift(amplify, drift_db), x, gain=1.0, **OPTIONS)

    assert result.shortfall_db == pytest.approx(1.94, abs=0.15)


def test_linearize_does_not_repeat_baseline_on_stable_bench(compress, x):
    drives = []

    result = labdpd.linearize(lambda drive: drives.append(drive) or compress(drive), x, **OPTIONS)

    assert len(drives) == len(result.history)


def test_monitor_measures_repeatability_if_improvement_is_marginal(evaluator, x, generate_noise):
    noise = generate_noise(len(x))
    noise_levels_db = iter([-40.0, -41.0, -38.5])

    def measure_drive(drive):
        return evaluator.evaluate_capture(drive, drive + noise * 10 ** (next(noise_levels_db) / 20))

    monitor = RepeatabilityMonitor(measure_drive, evaluator, measure_drive(x))
    assert monitor.repeatability_db == pytest.approx(0.67, abs=0.01)

    monitor.measure_update(x)

    assert monitor.repeatability_db == pytest.approx(3.0, abs=0.05)
    assert monitor.diagnose_drift() == []
