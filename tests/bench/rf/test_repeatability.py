import numpy as np
import pytest

from labdpd.bench.codes import BenchCode
from labdpd.bench.rf.acquisition import CalibratedCapture
from labdpd.bench.rf.repeatability import RepeatabilityMonitor
from tests.support.runs import list_codes


def build_capture(power_dbm, noise_dbm=-55.0, attenuation_db=10.0):
    return CalibratedCapture(
        samples=np.ones(4096, complex), power_dbm=power_dbm, noise_dbm=noise_dbm, attenuation_db=attenuation_db
    )


@pytest.mark.parametrize(
    ("powers_dbm", "noise_dbm", "expected_drift_db", "expected_scatter_db"),
    [
        ([0, 0.04, 0.1], -55, 0.05, 0.01),
        ([0, -0.012, -0.024], -55, -0.012, 0),
        ([0, 0.008, 0.016], -55, 0, 0.008),
        ([0, 0.05], -55, 0, 0.05),
        ([0, 0.05, 0, 0.05], -55, 0, 0.05),
        ([0, 0.02, 0.04], -15, 0, 0.02),
    ],
    ids=["rising", "falling", "below threshold", "single step", "alternating", "low SNR"],
)
def test_monitor_separates_drift_from_scatter(powers_dbm, noise_dbm, expected_drift_db, expected_scatter_db):
    diagnostics = []
    monitor = RepeatabilityMonitor(diagnostics.append)
    for power_dbm in powers_dbm:
        monitor.record_capture(build_capture(power_dbm, noise_dbm))
    assert (monitor.drift_db, monitor.scatter_db) == pytest.approx((expected_drift_db, expected_scatter_db), abs=1e-9)
    assert list_codes(diagnostics) == ([BenchCode.GAIN_DRIFT] if expected_drift_db else [])


def test_monitor_excludes_changes_of_drive_and_attenuation():
    monitor = RepeatabilityMonitor(pytest.fail)
    monitor.record_capture(build_capture(0))
    monitor.record_drive_change()
    monitor.record_capture(build_capture(1))
    monitor.record_capture(build_capture(1.1, attenuation_db=16))
    assert monitor.scatter_db == 0
