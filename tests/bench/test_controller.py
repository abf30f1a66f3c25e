from dataclasses import replace

import pytest

from labdpd.bench.codes import BenchCode
from labdpd.bench.rf.drive_limiter import DriveLimitError
from labdpd.config.issues import SetupError
from labdpd.core.cancellation import CancellationToken
from labdpd.core.errors import BenchFault, CancelledError, InputError
from tests.support.fake_instruments import MANUAL_BIAS_OVERRIDES, TUNING, generate_waveform, load_test_setup

DRIVE = generate_waveform(-20)


@pytest.fixture
def controller(fake):
    """A controller that plays `DRIVE`, with the command log cleared."""
    controller = fake.create_tuned_controller()
    controller.measure_response(DRIVE)
    fake.commands.clear()
    return controller


def test_controller_rejects_bias_beyond_supply_rating_without_io(create_fake_bench):
    fake = create_fake_bench({"amplifier.drain.voltage": "48 V"})
    with pytest.raises(SetupError):
        fake.create_controller()
    assert fake.commands == []


def test_controller_requires_tuning_before_playing_and_drive_before_capturing(fake):
    controller = fake.create_controller()
    with pytest.raises(InputError):
        controller.play_waveform(DRIVE)
    with pytest.raises(InputError):
        controller.capture_output()
    assert fake.commands == []


def test_configure_point_tunes_without_bias(fake):
    controller = fake.create_tuned_controller()
    assert fake.is_off
    assert controller.tuning == TUNING
    assert controller.passband_hz == 0.8 * TUNING.sample_rate_hz


def test_configure_point_sends_nothing_when_only_output_power_changes(controller, fake):
    controller.configure_point(load_test_setup({"amplifier.output_power": "25 dBm"}), TUNING)
    assert fake.commands == []


def test_configure_point_rearms_generator_when_peak_limit_changes(controller, fake):
    controller.configure_point(load_test_setup({"amplifier.max_input_peak": "-15 dBm"}), TUNING)
    assert fake.commands[:2] == [("generator", "set_rf", (False,)), ("generator", "prepare", (-15.0,))]
    with pytest.raises(DriveLimitError):
        controller.play_waveform(DRIVE)


@pytest.mark.parametrize("overrides", [{"amplifier.drain.voltage": "48 V"}, {"bench.output_loss": "10 dB"}], ids=str)
def test_configure_point_keeps_previous_settings_when_point_is_invalid(overrides, controller, fake):
    with pytest.raises(SetupError):
        controller.configure_point(load_test_setup(overrides), replace(TUNING, carrier_hz=900e6))
    assert fake.commands == []
    assert controller.tuning == TUNING
    assert controller.bias.is_applied


@pytest.mark.parametrize(
    "overrides", [{"amplifier.drain.voltage": "24 V"}, {"amplifier.drain.quiescent_current": "80 mA"}], ids=str
)
def test_play_waveform_changes_bias_with_rf_off_and_ramps_again(overrides, controller, fake):
    controller.configure_point(load_test_setup(overrides), TUNING)
    fake.played_powers_dbm.clear()
    controller.play_waveform(DRIVE)
    assert fake.list_writes()[0] == ("generator", "set_rf", (False,))
    assert fake.played_powers_dbm == pytest.approx([-26, -23, -20], abs=0.05)


def test_play_waveform_keeps_rf_off_when_amplifier_oscillates(fake):
    fake.amplifier.oscillation_dbm = 20.0
    with pytest.raises(BenchFault) as raised:
        fake.create_tuned_controller().play_waveform(DRIVE)
    assert raised.value.code == BenchCode.OSCILLATION
    assert fake.played_powers_dbm == []


def test_play_waveform_keeps_rf_off_when_manual_bias_is_declined(create_fake_bench):
    fake = create_fake_bench(MANUAL_BIAS_OVERRIDES)
    with pytest.raises(InputError) as raised:
        fake.create_tuned_controller(confirm=lambda question: False).play_waveform(DRIVE)
    assert raised.value.code == BenchCode.MANUAL_BIAS_NOT_CONFIRMED
    assert fake.generator.upload_count == 0


def test_play_waveform_applies_no_bias_when_cancelled(fake):
    token = CancellationToken()
    token.cancel()
    with pytest.raises(CancelledError):
        fake.create_tuned_controller(cancellation=token).play_waveform(DRIVE)
    assert fake.is_off


def test_play_waveform_sends_nothing_when_drive_exceeds_limit(controller, fake):
    with pytest.raises(DriveLimitError):
        controller.play_waveform(generate_waveform(-5))
    assert fake.commands == []


@pytest.mark.parametrize("powers_dbm", [range(-40, -17, 2), range(-18, -41, -2), [-18, -40]], ids=str)
def test_play_waveform_keeps_analyzer_range_near_output_level(powers_dbm, fake):
    controller = fake.create_tuned_controller()
    for power_dbm in powers_dbm:
        controller.measure_response(generate_waveform(power_dbm))
        peak_dbm = power_dbm + fake.generator.papr_db + fake.amplifier.gain_db - fake.output_loss_db
        assert fake.analyzer.attenuation_db == pytest.approx(fake.analyzer.attenuation_for(peak_dbm), abs=4)


def test_play_waveform_keeps_attenuation_for_similar_drive(controller, fake):
    controller.measure_response(generate_waveform(-18, seed=2))
    assert fake.list_arguments("analyzer", "set_attenuation") == []


@pytest.mark.parametrize("average_count", [1, 2, 4])
def test_measure_response_acquires_setups_number_of_averages(average_count, controller, fake):
    controller.configure_point(load_test_setup({"bench.averages": average_count}), TUNING)
    previous_counts = controller.usage_counts
    controller.measure_response(DRIVE)
    assert controller.usage_counts == previous_counts | {"captures": previous_counts["captures"] + average_count}


def test_shut_down_repeats_only_until_it_succeeds(controller, fake):
    fake.inject_failure("generator")
    assert not controller.shut_down().is_safe
    fake.failures.clear()
    assert controller.shut_down().is_safe
    fake.commands.clear()
    assert controller.shut_down().is_safe
    assert fake.commands == []


@pytest.mark.parametrize("overrides", [{}, {"amplifier.drain.voltage": "24 V"}], ids=str)
def test_play_waveform_switches_nothing_on_after_shutdown(overrides, controller, fake):
    controller.configure_point(load_test_setup(overrides), TUNING)
    controller.shut_down()
    with pytest.raises(BenchFault) as raised:
        controller.play_waveform(generate_waveform(-20, seed=2))
    assert raised.value.code == BenchCode.BENCH_CLOSED
    assert fake.is_off
