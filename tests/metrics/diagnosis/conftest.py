import numpy as np
import pytest

from labdpd_sim.direct import DirectBench


@pytest.fixture(scope="session")
def delay_periodic():
    """Return a function that delays one period by any real number of samples."""

    def delay(samples, delay_samples):
        return np.fft.ifft(np.fft.fft(samples) * np.exp(-2j * np.pi * np.fft.fftfreq(len(samples)) * delay_samples))

    return delay


@pytest.fixture(scope="session")
def amplify():
    """Return a memoryless amplifier with AM/AM and AM/PM distortion, for an input at unit RMS."""
    return lambda x: x * (1 - (0.02 - 0.01j) * abs(x) ** 2)


@pytest.fixture
def x(signal):
    return signal.samples


@pytest.fixture
def y(x, amplify, delay_periodic, generate_noise):
    """A capture without faults, at an SNR of 50 dB."""
    return 0.03j * (delay_periodic(amplify(x), 1234.56) + 0.003 * generate_noise(len(x)))


@pytest.fixture(scope="session")
def generate_stimulus():
    """Return a function that generates one period of a kind of signal, with unit power in its on-period."""

    def generate(kind, seed=0, sample_count=23_040):
        rng = np.random.default_rng(seed)
        times = np.arange(sample_count)

        def generate_band(low_cycles, high_cycles, length=sample_count):
            frequencies = np.fft.fftfreq(length)
            in_band = (frequencies > low_cycles) & (frequencies < high_cycles)
            samples = np.fft.ifft(rng.standard_normal(2 * length).view(complex) * in_band)
            return samples / np.sqrt(np.mean(abs(samples) ** 2))

        def generate_tones(*bins):
            return np.exp(2j * np.pi * np.outer(times, bins) / sample_count).sum(axis=1) / np.sqrt(len(bins))

        match kind:
            case "continuous":
                return generate_band(-0.1, 0.1)
            case "off_center":
                return generate_band(-0.2, 0)
            case "partly_filled":
                return generate_band(0.05, 0.07)
            case "two_tone":
                tone_bin = [1000, 125, 13, 333][seed % 4]
                return generate_tones(-tone_bin, tone_bin)
            case "asymmetric_two_tone":
                return generate_tones(-rng.integers(100, 1500), rng.integers(100, 1500))
            case "short_period":
                return np.resize(generate_band(-0.1, 0.1, [256, 720, 1152, 96][seed % 4]), sample_count)
        duty_cycle = int(kind.removeprefix("burst_")) / 100
        return generate_band(-0.1, 0.1) * np.roll(times < duty_cycle * sample_count, rng.integers(sample_count))

    return generate


@pytest.fixture(scope="session")
def simulate_capture():
    """Return a function that captures a stimulus at 92.16 MHz and an output power of about 31 dBm."""

    def simulate(stimulus, amplifier="classj", seed=0, **impairments):
        return DirectBench(amplifier, 92.16e6, seed=seed, impairments=impairments)(0.1 * stimulus)

    return simulate
