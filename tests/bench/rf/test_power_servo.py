import itertools

import numpy as np
import pytest

from labdpd.bench.codes import BenchCode
from labdpd.bench.rf.power_servo import MAX_STEP_COUNT
from labdpd.core.errors import BenchFault, InputError, PowerUnreachableError
from tests.support.fake_instruments import generate_waveform, measure_power_dbm

WAVEFORM = generate_waveform()


def measure_true_output_dbm(fake):
    return measure_power_dbm(fake.amplifier.amplify(fake.get_drive()))


def create_fluctuating_controller(fake, amplitude_db):
    """Return a controller whose output loss alternates from one capture to the next."""
    losses_db = itertools.cycle([40 + amplitude_db, 40 - amplitude_db])
    return fake.create_tuned_controller(on_capture=lambda capture: setattr(fake, "output_loss_db", next(losses_db)))


@pytest.mark.parametrize("target_dbm", [0.0, 15.0, 31.0, 38.0])
def test_servo_starts_15_db_below_its_own_target_and_rises_in_3_db_steps(target_dbm, fake):
    result = fake.create_tuned_controller().level_output_power(WAVEFORM, target_dbm)
    outputs_dbm = np.array(fake.played_powers_dbm) + fake.amplifier.gain_db
    assert target_dbm - 30 <= outputs_dbm[0] <= target_dbm - 15
    assert np.diff(outputs_dbm).max() <= 3.01
    assert measure_true_output_dbm(fake) == pytest.approx(target_dbm, abs=0.045)
    assert result.signal is result.drive
    assert not result.is_peak_limited
    assert fake.generator.upload_count == 1


def test_servo_lowers_drive_at_once_when_target_falls(fake):
    controller = fake.create_tuned_controller()
    controller.level_output_power(WAVEFORM, 38.0)
    fake.played_powers_dbm.clear()
    controller.level_output_power(WAVEFORM, 10.0)
    assert 3 < fake.played_powers_dbm[0] + fake.amplifier.gain_db < 11
    assert measure_true_output_dbm(fake) == pytest.approx(10.0, abs=0.045)


@pytest.mark.parametrize(
    ("overrides", "saturated_power_dbm"),
    [({"amplifier.max_input_peak": "-15 dBm"}, 45.0), ({}, 30.0)],
    ids=["drive limit", "saturation"],
)
def test_servo_switches_rf_off_when_target_is_unreachable(overrides, saturated_power_dbm, create_fake_bench):
    fake = create_fake_bench(overrides)
    fake.amplifier.saturated_power_dbm = saturated_power_dbm
    controller = fake.create_tuned_controller()
    with pytest.raises(PowerUnreachableError):
        controller.level_output_power(WAVEFORM, 31.0)
    assert not fake.generator.is_rf_on
    assert fake.highest_peak_dbm <= fake.setup.amplifier.max_input_peak_dbm
    assert controller.level_output_power(WAVEFORM, 20.0).capture.power_dbm == pytest.approx(20.0, abs=0.045)


@pytest.mark.parametrize("predistorter", [None, np.conj])
def test_servo_raises_fault_when_power_fluctuates(predistorter, fake):
    controller = create_fluctuating_controller(fake, 0.15)
    controller.measure_response(generate_waveform(-20))
    with pytest.raises(BenchFault) as raised:
        controller.level_output_power(generate_waveform(-20), 31.0, predistorter)
    assert raised.value.code == BenchCode.SERVO_NOT_CONVERGED
    assert controller.usage_counts["servo_steps"] == MAX_STEP_COUNT


@pytest.mark.parametrize("predistorter", [None, np.conj])
def test_servo_tolerance_follows_measured_scatter(predistorter, fake):
    controller = create_fluctuating_controller(fake, 0.06)
    controller.measure_response(generate_waveform(-20))
    result = controller.level_output_power(generate_waveform(-20), 31.0, predistorter)
    assert result.capture.power_dbm == pytest.approx(31.0, abs=0.18)
    assert controller.events.diagnostics == []


@pytest.mark.parametrize("predistorter", [None, np.conj])
@pytest.mark.parametrize("drift_db", [-0.2, -0.05, 0.05, 0.2])
def test_servo_anticipates_and_names_gain_drift(drift_db, predistorter, fake):
    def apply_drift(capture):
        fake.output_loss_db -= drift_db

    controller = fake.create_tuned_controller(on_capture=apply_drift)
    result = controller.level_output_power(WAVEFORM, 25.0, predistorter)
    assert result.capture.power_dbm == pytest.approx(25.0, abs=0.045)
    assert [diagnostic.code for diagnostic in controller.events.diagnostics] == [BenchCode.GAIN_DRIFT]


def test_servo_relaxes_tolerance_when_fluctuation_is_small(fake):
    result = create_fluctuating_controller(fake, 0.016).level_output_power(WAVEFORM, 20.0)
    assert 0.02 < abs(result.capture.power_dbm - 20.0) <= 0.045


@pytest.mark.parametrize("scale", [1e-9, 0.1, 1e9])
def test_servo_levels_input_of_predistorter_from_any_scale(scale, fake):
    def expand_peaks(signal):
        return signal * (1 + np.abs(signal) ** 2)

    result = fake.create_tuned_controller().level_output_power(scale * WAVEFORM, 31.0, expand_peaks)
    np.testing.assert_array_equal(result.drive, expand_peaks(result.signal))
    assert measure_true_output_dbm(fake) == pytest.approx(31.0, abs=0.045)
    assert fake.played_powers_dbm[0] + fake.amplifier.gain_db <= 31.0 - 15
    assert not result.is_peak_limited


def test_servo_limits_peaks_of_predistorter(fake):
    def add_pulse(signal):
        return signal + 3.0 * (np.arange(len(signal)) == 100)

    result = fake.create_tuned_controller().level_output_power(WAVEFORM, 31.0, add_pulse)
    assert result.is_peak_limited
    assert -1 < fake.highest_peak_dbm <= 0


def test_servo_limits_average_power_of_predistorter(create_fake_bench):
    fake = create_fake_bench({"amplifier.saturated_power": "32 dBm", "amplifier.gain_tolerance": "1 dB"})
    fake.create_tuned_controller().level_output_power(WAVEFORM, 31.0, lambda signal: 1.35 * signal)
    assert max(fake.played_powers_dbm) == 32 - 51 + 1


def test_servo_does_not_overshoot_with_amplifying_predistorter(fake):
    fake.create_tuned_controller().level_output_power(WAVEFORM, 20.0, lambda signal: 10 * signal)
    assert max(fake.played_powers_dbm) + fake.amplifier.gain_db == pytest.approx(20.0, abs=0.1)


def test_servo_rejects_non_finite_output_of_predistorter(fake):
    with pytest.raises(InputError):
        fake.create_tuned_controller().level_output_power(WAVEFORM, 31.0, lambda signal: signal * np.nan)
    assert fake.generator.upload_count == 1


def test_servo_applies_power_tolerance_of_setup(create_fake_bench):
    step_counts = []
    for tolerance_db in (0.02, 0.5):
        fake = create_fake_bench({"bench.power_tolerance": f"{tolerance_db} dB"})
        controller = fake.create_tuned_controller()
        controller.level_output_power(WAVEFORM, 38.0)
        assert measure_true_output_dbm(fake) == pytest.approx(38.0, abs=tolerance_db)
        step_counts.append(controller.usage_counts["servo_steps"])
    assert step_counts[1] < step_counts[0]
