import pytest

from labdpd.bench.codes import BenchCode
from labdpd.bench.rf.gain_check import PowerReading
from labdpd.bench.rf.step_controller import StepController
from labdpd.core.errors import BenchFault, PowerUnreachableError
from tests.support.fake_instruments import load_test_setup


def create_controller(*readings, slope=1.0):
    """Return a controller with a target of 31 dBm that has received `readings`."""
    controller = StepController(load_test_setup().amplifier, 31.0, slope)
    for reading in readings:
        controller.update_slope(PowerReading(*reading))
    return controller


@pytest.mark.parametrize(
    ("output_dbm", "slope", "expected_step_db"),
    [(10, 1, 3), (29, 1, 1.94), (29.5, 0.2, 2.91), (30.6, 0.8, 0.5), (30.2, 0.2, 1), (33, 1, -2), (41, 0.2, -16)],
)
def test_compute_step_follows_slope_within_bounds(output_dbm, slope, expected_step_db):
    step_db = create_controller(slope=slope).compute_step_db(PowerReading(-20, output_dbm))
    assert step_db == pytest.approx(expected_step_db)


@pytest.mark.parametrize(
    ("readings", "expected_slope"),
    [
        ([(-30, 21), (-28, 22.6)], 0.8),
        ([(-30, 21), (-29.7, 21.0)], 1.0),
        ([(-30, 21), (-29.7, 21.0), (-29.4, 21.3)], 0.5),
        ([(-30, 21), (-29, 24)], 2.0),
        ([(-15, 33), (-16, 32.9)], 0.2),
    ],
    ids=["secant", "short span", "accumulated span", "upper bound", "saturated above target"],
)
def test_update_slope_estimates_secant(readings, expected_slope):
    assert create_controller(*readings).slope == pytest.approx(expected_slope)


@pytest.mark.parametrize("readings", [[(-22, 28), (-20, 28.3)], [(-15, 29.9)]], ids=["flat slope", "low gain"])
def test_update_slope_detects_saturation_below_target(readings):
    with pytest.raises(PowerUnreachableError):
        create_controller(*readings)


def test_update_slope_raises_fault_when_output_falls_as_drive_rises():
    with pytest.raises(BenchFault) as raised:
        create_controller((-30, 21), (-27, 19.9))
    assert raised.value.code == BenchCode.GAIN_JUMP
