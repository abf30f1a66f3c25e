import tracemalloc

import numpy as np
import pytest

from labdpd_sim.physics.amplifiers import AMPLIFIERS, OperatingConditions
from labdpd_sim.physics.converters import Receiver
from labdpd_sim.physics.periodic_signal import PeriodicSignal


def create_tones(bin_count, amplitudes_by_bin, period_s=1.0):
    spectrum = np.zeros(bin_count, np.complex64)
    spectrum[list(amplitudes_by_bin)] = list(amplitudes_by_bin.values())
    return PeriodicSignal(spectrum, period_s)


@pytest.mark.parametrize("sample_rate_hz", [600_000.06, 451_000.5])
def test_evaluate_samples_of_long_signal_matches_series_at_any_rate(sample_rate_hz):
    tones = {1234: 1, -250_001: 0.5j}
    samples = create_tones(600_000, tones).evaluate_samples(sample_rate_hz, 200_000, 0.9)
    times_s = 0.9 + np.arange(len(samples)) / sample_rate_hz
    expected = sum(amplitude * np.exp(2j * np.pi * index * times_s) for index, amplitude in tones.items())
    assert np.abs(samples - expected).max() < 1e-5


@pytest.mark.parametrize("bin_shift", [-40, -9, -3, 0, 2, 11, 40])
@pytest.mark.parametrize("sample_count", [7, 8, 30])
def test_resample_period_shifts_bins_and_drops_those_beyond_the_band(sample_count, bin_shift):
    values = {index: index + 10 for index in range(-6, 6)}
    spectrum = create_tones(12, values).resample_period(sample_count, bin_shift).spectrum
    indices = np.rint(np.fft.fftfreq(sample_count) * sample_count).astype(int)
    assert spectrum.tolist() == [values.get(index - bin_shift, 0) for index in indices]


@pytest.mark.parametrize("offset_hz", [-1500.0, -1500.4])
def test_receiver_moves_a_tone_by_the_carrier_offset(offset_hz):
    receiver = Receiver(sample_rate_hz=1000.0, carrier_offset_hz=offset_hz)
    samples = receiver.capture_samples(create_tones(6000, {0: 9, 1700: 1}), 1000, 0.0, np.random.default_rng(0))
    expected = np.exp(2j * np.pi * (1700 + offset_hz) * np.arange(1000) / 1000)
    assert abs(np.vdot(expected, samples)) / 1000 == pytest.approx(1, abs=1e-3)
    assert np.mean(np.abs(samples) ** 2) == pytest.approx(1, abs=1e-3)


def test_amplify_allocates_a_bounded_multiple_of_its_output():
    drive = create_tones(500_000, {1000: 0.1, -1000: 0.1}, 1e-3)
    tracemalloc.start()
    output = AMPLIFIERS["doherty-3500"].amplify(drive, OperatingConditions())
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak_bytes < 3.3 * output.spectrum.nbytes


@pytest.mark.parametrize("name", ["classj", "classab-2140", "doherty-3500"])
def test_amplifier_has_its_highest_gain_at_its_own_band_center(name):
    amplifier, drive = AMPLIFIERS[name], create_tones(16, {0: 0.1}, 1e-6)
    nominal_mw = amplifier.amplify(drive, OperatingConditions()).power_mw
    lower_mw, center_mw, upper_mw = (
        amplifier.amplify(drive, OperatingConditions(carrier_hz=ratio * amplifier.band_center_hz)).power_mw
        for ratio in (0.9, 1, 1.1)
    )
    assert max(lower_mw, upper_mw) < center_mw == nominal_mw
