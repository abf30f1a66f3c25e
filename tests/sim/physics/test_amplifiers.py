import numpy as np
import pytest

from labdpd_sim.physics.amplifiers import AMPLIFIERS, CLASS_J, MatchingNetwork, OperatingConditions
from labdpd_sim.physics.periodic_signal import PeriodicSignal
from tests.sim.support import SAMPLE_COUNT, SAMPLE_RATE_HZ, generate_noise_signal, generate_tone

NOMINAL = OperatingConditions()


def compute_cw_output_mw(amplifier, amplitude, conditions=NOMINAL):
    return amplifier.amplify(PeriodicSignal.from_samples(np.full(16, amplitude), 1e-6), conditions).power_mw


@pytest.mark.parametrize(("frequency_mhz", "expected_gain"), [(0, 1), (10, 1 - 1j), (20, -1j)])
def test_matching_network_has_single_pole_response(frequency_mhz, expected_gain):
    tone = generate_tone(frequency_mhz, 64)
    output = MatchingNetwork(half_bandwidth_hz=10e6, offset_hz=10e6).filter_signal(
        PeriodicSignal.from_samples(tone, 1e-6)
    )
    np.testing.assert_allclose(output.to_samples(), expected_gain * tone, atol=1e-6)


@pytest.mark.parametrize("name", AMPLIFIERS)
def test_amplifier_has_gain_of_51_db_at_31_dbm(name):
    drive = PeriodicSignal.from_samples(0.1 * generate_noise_signal(), SAMPLE_COUNT / SAMPLE_RATE_HZ)
    assert 10 * np.log10(AMPLIFIERS[name].amplify(drive, NOMINAL).power_mw) == pytest.approx(31, abs=0.3)


@pytest.mark.parametrize("name", AMPLIFIERS)
def test_amplifier_saturates_below_rated_power(name):
    assert 41 < 10 * np.log10(compute_cw_output_mw(AMPLIFIERS[name], 10)) < AMPLIFIERS[name].saturated_power_dbm


@pytest.mark.parametrize("name", AMPLIFIERS)
def test_amplifier_draws_50_ma_without_drive(name):
    assert AMPLIFIERS[name].compute_drain_current_a(np.zeros(1, np.float32), NOMINAL) == pytest.approx(0.05, rel=1e-4)


@pytest.mark.parametrize("name", AMPLIFIERS)
@pytest.mark.parametrize("amplitude", [0.01, 0.1, 0.3, 1])
def test_amplifier_output_is_below_dc_power(name, amplitude):
    current_a = AMPLIFIERS[name].compute_drain_current_a(np.array([amplitude], np.float32), NOMINAL)
    assert compute_cw_output_mw(AMPLIFIERS[name], amplitude) < 1000 * NOMINAL.drain_v * current_a


@pytest.mark.parametrize(
    "change",
    [{"gate_offset_v": -0.3}, {"drain_v": 6}, {"carrier_hz": 700e6}, {"carrier_hz": 2e9}, {"temperature_rise_k": 60}],
    ids=str,
)
def test_class_j_gain_falls_away_from_nominal_conditions(change):
    assert compute_cw_output_mw(CLASS_J, 0.1, OperatingConditions(**change)) < 0.95 * compute_cw_output_mw(CLASS_J, 0.1)
