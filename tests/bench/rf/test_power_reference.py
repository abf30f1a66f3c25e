import numpy as np
import pytest

from labdpd.bench.codes import BenchCode
from labdpd.bench.rf.path_loss import PathLoss
from labdpd.bench.rf.power_reference import compute_signal_loss_db
from labdpd.core.errors import BenchFault
from labdpd_instruments.errors import LinkError
from labdpd_instruments.interfaces import Connection, Identity, PowerSensor, SensorReading
from tests.support.fake_instruments import TUNING, FakeBench, generate_waveform, measure_power_dbm

TARGET_DBM = 31.0


class FakeSensor(PowerSensor):
    max_input_dbm = 30.0
    min_power_dbm = -70.0

    def __init__(self, bench):
        super().__init__(Connection("power_sensor", "FAKE::sensor"))
        self.bench = bench
        self.loss_db = 40.0
        self.is_overloaded = False
        self.zeroing_count = 0

    def connect(self):
        return Identity("Fake", "Sensor", "1", "1.0")

    def close(self):
        pass

    def tune(self, carrier_hz):
        pass

    def run_zeroing(self):
        assert self.bench.is_off
        self.zeroing_count += 1

    def measure_power(self, period_s):
        return SensorReading(10 ** ((compute_true_dbm(self.bench) - self.loss_db) / 10), self.is_overloaded)


def compute_true_dbm(bench):
    return measure_power_dbm(bench.amplifier.amplify(bench.get_drive()))


@pytest.fixture
def bench():
    bench = FakeBench({"bench.power_sensor": {"model": "nrp", "loss": "40 dB"}})
    bench.sensor = bench.instruments.power_sensor = FakeSensor(bench)
    return bench


def level_output_power(bench, target_dbm=TARGET_DBM):
    controller = bench.create_tuned_controller()
    controller.level_output_power(generate_waveform(), target_dbm)
    return controller


@pytest.mark.parametrize("analyzer_error_db", [-2.4, 2.4])
def test_servo_reaches_true_target_without_overshoot(analyzer_error_db, bench):
    bench.output_loss_db += analyzer_error_db
    controller = level_output_power(bench)
    assert compute_true_dbm(bench) == pytest.approx(TARGET_DBM, abs=0.05)
    assert max(bench.played_powers_dbm) < bench.played_powers_dbm[-1] + 0.1
    assert BenchCode.SENSOR_DISAGREEMENT in [diagnostic.code for diagnostic in controller.events.diagnostics]


@pytest.mark.parametrize("min_usable_dbm", [24.0, 28.0, 30.0, 30.8])
def test_servo_does_not_take_first_correction_for_saturation(min_usable_dbm, bench):
    bench.output_loss_db -= 2.4
    bench.sensor.min_power_dbm = min_usable_dbm - 50
    level_output_power(bench)
    assert compute_true_dbm(bench) == pytest.approx(TARGET_DBM, abs=0.05)


@pytest.mark.parametrize("sensor_error_db", [-2.6, 2.6, 200])
def test_ramp_stops_at_first_drive_when_sensor_is_implausible(sensor_error_db, bench):
    bench.sensor.loss_db += sensor_error_db
    with pytest.raises(BenchFault, check=lambda error: error.code == BenchCode.SENSOR_IMPLAUSIBLE):
        level_output_power(bench)
    assert len(bench.played_powers_dbm) == 1


@pytest.mark.parametrize("added_loss_db", [-1.2, 1.2])
def test_servo_does_not_follow_sensor_whose_loss_changes(added_loss_db, bench):
    controller = level_output_power(bench)
    drive_dbm = bench.played_powers_dbm[-1]
    bench.sensor.loss_db += added_loss_db
    with pytest.raises(BenchFault, check=lambda error: error.code == BenchCode.SENSOR_IMPLAUSIBLE):
        controller.level_output_power(generate_waveform(), TARGET_DBM)
    assert bench.played_powers_dbm[-1] == pytest.approx(drive_dbm, abs=0.05)


def test_ramp_stops_when_sensor_is_overloaded(bench):
    bench.sensor.is_overloaded = True
    with pytest.raises(BenchFault, check=lambda error: error.code == BenchCode.SENSOR_OVERLOAD):
        level_output_power(bench)


def test_ramp_may_start_in_noise_of_analyzer(bench):
    bench.analyzer.noise_dbm = -27.0
    assert level_output_power(bench).power_reference.source == "power_sensor"
    assert compute_true_dbm(bench) == pytest.approx(TARGET_DBM, abs=0.1)


def test_correction_stays_for_drive_below_range_of_sensor(bench):
    bench.output_loss_db += 1
    bench.sensor.min_power_dbm = -35.0
    controller = level_output_power(bench)
    controller.level_output_power(generate_waveform(), 5.0)
    reference = controller.power_reference
    assert (reference.source, reference.usable_comparison) == ("power_sensor", None)
    assert [diagnostic.code for diagnostic in reference.diagnose_comparison()] == [BenchCode.SENSOR_NEAR_FLOOR]
    assert compute_true_dbm(bench) == pytest.approx(5.0, abs=0.1)


def test_sensor_is_zeroed_again_after_restart(bench):
    controller = level_output_power(bench)
    controller.restart_after_fault(LinkError())
    controller.configure_point(bench.setup, TUNING)
    assert (bench.sensor.zeroing_count, controller.power_reference.source) == (2, "analyzer")


def test_compute_signal_loss_db_weights_path_by_spectrum():
    path = PathLoss(40.0, np.array([-0.25, 0.0, 0.25]), np.log([0.5, 1.0, 1.0]).astype(complex))
    phases = 0.5j * np.pi * np.arange(64)
    assert compute_signal_loss_db(path, np.exp(phases) + 2 * np.exp(-phases)) == pytest.approx(40 + 10 * np.log10(2.5))
