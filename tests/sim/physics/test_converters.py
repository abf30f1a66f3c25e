import pytest

from labdpd_sim.physics.converters import Receiver, reconstruct_signal
from labdpd_sim.physics.periodic_signal import PeriodicSignal
from tests.sim.support import compute_power_db, estimate_tone_hz, generate_tone


def capture_tone(frequency_mhz, rng, amplitude=1, **settings):
    signal = PeriodicSignal.from_samples(amplitude * generate_tone(frequency_mhz, 100), 1e-6)
    return Receiver(sample_rate_hz=100e6, **settings).capture_samples(signal, 20_000, 0, rng)


@pytest.mark.parametrize(
    ("clock_hz", "percent_of_clock", "expected_gain"),
    [(92.16e6, 34, 1), (92.16e6, -42, 0.5), (92.16e6, 50, 0), (100e6, 40, 1), (100e6, 45, 0.5)],
)
def test_reconstruct_signal_has_raised_cosine_edge(clock_hz, percent_of_clock, expected_gain):
    signal = reconstruct_signal(generate_tone(percent_of_clock, 100), clock_hz)
    assert signal.power_mw**0.5 == pytest.approx(expected_gain, abs=1e-6)


@pytest.mark.parametrize(
    ("settings", "frequency_mhz", "expected_db"),
    [({}, 40, 0), ({}, 45, -6.02), ({"has_gaussian_filter": True}, 40, -3.01), ({"has_preselector": True}, 25, -6.02)],
)
def test_receiver_applies_filter_response(rng, settings, frequency_mhz, expected_db):
    assert compute_power_db(capture_tone(frequency_mhz, rng, **settings)) == pytest.approx(expected_db, abs=0.01)


def test_receiver_shifts_signal_by_carrier_offset(rng):
    assert estimate_tone_hz(capture_tone(5, rng, carrier_offset_hz=-1.5e6), 100e6) == pytest.approx(3.5e6, abs=1)


def test_receiver_integrates_noise_density_over_sample_rate(rng):
    samples = capture_tone(0, rng, amplitude=0, noise_density_mw_per_hz=1e-15)
    assert compute_power_db(samples) == pytest.approx(-70, abs=0.1)
