import numpy as np
import pytest

from labdpd_sim.config import BehavioralAmplifierConfig
from labdpd_sim.physics.amplifiers import CLASS_J, OperatingConditions
from labdpd_sim.physics.behavioral_amplifier import BehavioralAmplifier
from labdpd_sim.physics.periodic_signal import PeriodicSignal
from tests.sim.support import generate_tone


def create_amplifier(function=lambda x: x, **fields):
    return BehavioralAmplifier(**dict(BehavioralAmplifierConfig(function=function, **fields)))


def amplify_samples(amplifier, samples):
    return amplifier.amplify(PeriodicSignal.from_samples(samples, 1e-6), OperatingConditions()).to_samples()


def test_amplify_applies_configured_gain_to_periodic_function_output():
    amplifier = create_amplifier(lambda x: 7 * np.append(0, x[:-1]), gain_db=20, input_rms=0.2)
    drive = generate_tone(3, 32)
    np.testing.assert_allclose(amplify_samples(amplifier, drive), 10 * np.roll(drive, 1), rtol=1e-4)


def test_amplify_passes_nominal_drive_at_input_rms_and_sample_rate():
    inputs = []

    def record_input(x):
        inputs.append(x)
        return x

    output = amplify_samples(create_amplifier(record_input, input_rms=0.25, sample_rate_hz=64e6), np.full(32, 0.1))
    assert len(output) == 64
    np.testing.assert_allclose(inputs[0], 0.25, rtol=1e-6)


def test_amplify_clips_at_saturated_power():
    np.testing.assert_allclose(amplify_samples(create_amplifier(saturated_power_dbm=40), np.ones(8)), 100, rtol=1e-6)


@pytest.mark.parametrize("function", [lambda x: x[1:], lambda x: x * np.nan, np.zeros_like])
def test_amplify_rejects_invalid_function_output(function):
    with pytest.raises(ValueError, match="`function`"):
        amplify_samples(create_amplifier(function), np.ones(8))


def test_drain_current_above_quiescent_scales_with_output_power():
    amplitudes, conditions = np.array([0.1], np.float32), OperatingConditions()
    expected_a = 0.05 + (CLASS_J.compute_drain_current_a(amplitudes, conditions) - 0.05) / 10
    amplifier = create_amplifier(output_power_dbm=21, gain_db=41)
    assert amplifier.compute_drain_current_a(amplitudes, conditions) == pytest.approx(expected_a)
