from dataclasses import replace

import numpy as np
import pytest

from labdpd.bench.codes import BenchCode
from labdpd.core.cancellation import CancellationToken
from labdpd.core.errors import BenchFault, CancelledError
from tests.support.fake_instruments import TUNING, generate_waveform

DRIVE = generate_waveform(-20)


def test_ramp_checks_a_capture_after_every_3_db_step(fake):
    fake.create_tuned_controller().play_waveform(DRIVE)
    methods = [command.method for command in fake.commands if command.method in ("set_level", "capture")]
    assert fake.played_powers_dbm[0] <= -20 - 15
    assert np.diff(fake.played_powers_dbm).max() <= 3.01
    assert fake.played_powers_dbm[-1] == -20
    assert methods == ["capture", "set_level"] * len(fake.played_powers_dbm)


def test_ramp_restarts_6_db_lower_after_retuning(fake):
    controller = fake.create_tuned_controller()
    controller.measure_response(DRIVE)
    controller.configure_point(fake.setup, replace(TUNING, carrier_hz=900e6))
    fake.played_powers_dbm.clear()
    controller.play_waveform(DRIVE)
    assert fake.played_powers_dbm == [-26, -23, -20]


@pytest.mark.parametrize(
    ("output_loss_db", "expected_code"), [(0.0, BenchCode.GAIN_TOO_HIGH), (60.0, BenchCode.GAIN_TOO_LOW)]
)
def test_ramp_stops_at_first_level_when_output_loss_is_wrong(output_loss_db, expected_code, fake):
    fake.output_loss_db = output_loss_db
    with pytest.raises(BenchFault) as raised:
        fake.create_tuned_controller().play_waveform(DRIVE)
    assert raised.value.code == expected_code
    assert len(fake.played_powers_dbm) == 1
    assert fake.highest_peak_dbm + fake.amplifier.gain_db < fake.analyzer.max_input_dbm


def test_ramp_waits_for_settling_time_after_every_level(create_fake_bench):
    fake = create_fake_bench({"bench.settling": "2 s"})
    controller = fake.create_tuned_controller()
    controller.prepare_output(31.0, papr_db=10.0)
    start_s = fake.clock.time_s
    controller.play_waveform(DRIVE)
    assert fake.clock.time_s - start_s == pytest.approx(2 * len(fake.played_powers_dbm))


def test_ramp_stops_before_next_level_when_cancelled(fake):
    token = CancellationToken()
    controller = fake.create_tuned_controller(cancellation=token, on_capture=lambda capture: token.cancel())
    with pytest.raises(CancelledError):
        controller.play_waveform(DRIVE)
    assert len(fake.played_powers_dbm) == 1


def test_measure_output_repeats_single_period_capture_with_unexpected_power(fake):
    def amplify_capture(capture):
        return replace(capture, samples=10 * capture.samples)

    controller = fake.create_tuned_controller()
    controller.measure_response(generate_waveform(-26))
    fake.analyzer.capture_hooks = [amplify_capture]
    controller.play_waveform(DRIVE)
    assert fake.played_powers_dbm[-1] == -20


@pytest.mark.parametrize(
    ("component", "attribute", "value", "expected_code"),
    [
        ("amplifier", "gain_db", 47.0, BenchCode.GAIN_JUMP),
        ("amplifier", "gain_db", 20.0, BenchCode.GAIN_TOO_LOW),
        ("drain", "forced_state", "tripped", BenchCode.SUPPLY_TRIPPED),
        ("gate", "forced_state", "current limit", BenchCode.SUPPLY_CURRENT_LIMIT),
        ("analyzer", "noise_dbm", -20.0, BenchCode.SNR_TOO_LOW),
    ],
)
def test_measure_output_detects_fault_between_captures(component, attribute, value, expected_code, fake):
    captures = []
    controller = fake.create_tuned_controller(on_capture=captures.append)
    controller.measure_response(DRIVE)
    captures.clear()
    setattr(getattr(fake, component), attribute, value)
    with pytest.raises(BenchFault) as raised:
        controller.capture_output()
    assert raised.value.code == expected_code
    assert len(captures) == 1
