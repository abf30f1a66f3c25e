"""Captures without faults must give no diagnostic, for any data, length, delay, gain and noise level."""

import numpy as np
import pytest
from scipy.signal import lfilter

from labdpd.metrics.codes import MetricsCode
from labdpd.metrics.diagnosis.capture import diagnose_capture
from labdpd.signals import nr
from tests.support import opendpd

SAMPLE_RATE_HZ = 23.04e6
SNRS_DB = [12, 20, 30, 45, 60, np.inf]
AMPLIFIERS = ["classj", "doherty", "strong-memory", "nearly-linear"]
SIGNAL_KINDS = [
    "continuous",
    "off_center",
    "partly_filled",
    "two_tone",
    "asymmetric_two_tone",
    "short_period",
    "burst_5",
    "burst_25",
    "burst_75",
]
SEED_RANGES = [pytest.param(range(4), id="4"), pytest.param(range(4, 24), id="20", marks=pytest.mark.slow)]


def amplify_with_memory(x, rng):
    """Apply a short filter, Rapp compression with AM/PM, and envelope memory, all with random parameters."""
    x = x + 0.1 * rng.random() * np.exp(2j * np.pi * rng.random()) * np.roll(x, 2)
    power = abs(x / rng.uniform(1.8, 5)) ** 2
    gain = np.exp(1j * rng.uniform(-0.3, 0.3) * power / (1 + power)) / (1 + power**2) ** 0.25
    return x * gain * (1 - 0.02 * rng.random() * np.roll(power, 5))


def generate_pair(seed, snr_db, is_periodic, delay_periodic):
    rng = np.random.default_rng(seed)
    x = nr.generate(5e6, 15e3, "64qam", SAMPLE_RATE_HZ, seed=seed).samples
    output = amplify_with_memory(x, rng)
    if is_periodic:
        capture_length = rng.integers(len(x), 2 * len(x))
        output = np.resize(delay_periodic(output, rng.uniform(0, len(x))), capture_length)
    else:
        length = rng.integers(1000, len(x))
        x = x[:length]
        output = delay_periodic(output, rng.uniform(-200, 200))[:length]
    noise = rng.standard_normal(2 * len(output)).view(complex) / np.sqrt(2)
    output = output / np.sqrt(np.mean(abs(output) ** 2)) + 10 ** (-snr_db / 20) * noise
    return x, 10 ** rng.uniform(-3, 3) * np.exp(2j * np.pi * rng.random()) * output


@pytest.mark.parametrize(
    "seeds", [pytest.param(range(12), id="12"), pytest.param(range(12, 100), id="88", marks=pytest.mark.slow)]
)
@pytest.mark.parametrize("snr_db", SNRS_DB)
@pytest.mark.parametrize("is_periodic", [True, False], ids=["periodic", "nonperiodic"])
def test_diagnose_capture_raises_no_false_alarm(is_periodic, snr_db, seeds, delay_periodic):
    false_alarms = []
    for seed in seeds:
        x, y = generate_pair(100 * seed + SNRS_DB.index(snr_db), snr_db, is_periodic, delay_periodic)
        false_alarms += [(seed, diagnostic) for diagnostic in diagnose_capture(x, y).diagnostics]
    assert false_alarms == []


@pytest.mark.parametrize("seeds", SEED_RANGES)
@pytest.mark.parametrize("kind", SIGNAL_KINDS)
def test_diagnose_capture_raises_no_false_alarm_on_simulated_amplifiers(
    kind, seeds, generate_stimulus, simulate_capture
):
    false_alarms = []
    for seed in seeds:
        x = generate_stimulus(kind, seed)
        # Trapping and ripple are properties of an amplifier, and not faults of a capture.
        impairments = [{}, {"trapping": {"depth_db": 1}}, {"generator_ripple": {"gain_db": 0.5}}][seed % 3]
        y = simulate_capture(x, AMPLIFIERS[(seed + seed // 4) % 4], seed, **impairments)
        false_alarms += [(seed, diagnostic) for diagnostic in diagnose_capture(x, y, periodic=True).diagnostics]
    assert false_alarms == []


@pytest.mark.parametrize("seeds", SEED_RANGES)
@pytest.mark.parametrize("kind", SIGNAL_KINDS)
def test_diagnose_capture_raises_no_false_alarm_on_cut_records(kind, seeds, generate_stimulus, delay_periodic):
    false_alarms = []
    for seed in seeds:
        rng = np.random.default_rng(seed)
        x = generate_stimulus(kind, seed)
        noise = 10 ** (-[20, 45, 70][seed % 3] / 20) * rng.standard_normal(2 * len(x)).view(complex) / np.sqrt(2)
        y = delay_periodic(amplify_with_memory(x, rng), rng.uniform(-20, 20)) + noise
        false_alarms += [(seed, diagnostic) for diagnostic in diagnose_capture(x[:-777], y[:-777]).diagnostics]
    assert false_alarms == []


def list_codes_with_phase_noise(x, seed):
    """Return the codes of a capture with a random-walk phase of 2 degrees RMS."""
    rng = np.random.default_rng(seed)
    phase = lfilter([1], [1, -0.995], rng.standard_normal(len(x)))
    noise = 1e-3 * rng.standard_normal(2 * len(x)).view(complex)
    y = amplify_with_memory(x, rng) * np.exp(1j * np.radians(2) * phase / phase.std()) + noise
    return {diagnostic.code for diagnostic in diagnose_capture(x, y).diagnostics}


def generate_band_noise(bandwidth_cycles, seed):
    spectrum = np.random.default_rng(seed).standard_normal(2 * 16384).view(complex)
    samples = np.fft.ifft(spectrum * (np.abs(np.fft.fftfreq(16384)) < bandwidth_cycles / 2))
    return samples / samples.std()


@pytest.mark.parametrize("seed", range(100, 106))
def test_diagnose_capture_reports_only_phase_noise_of_narrowband_signals(seed):
    two_tone = np.sqrt(2) * np.cos(2 * np.pi * np.arange(16384) / 2048) + 0j
    for x in (two_tone, generate_band_noise(0.004, seed)):
        assert list_codes_with_phase_noise(x, seed) == {MetricsCode.PHASE_NOISE}


@pytest.mark.parametrize("seed", range(100, 106))
def test_diagnose_capture_reports_no_frequency_offset_for_phase_noise_of_short_burst(seed):
    x = generate_band_noise(0.2, seed) * (np.abs(np.arange(16384) - 5000) < 400)
    assert list_codes_with_phase_noise(x, seed) <= {MetricsCode.PHASE_NOISE}


@pytest.mark.slow
@pytest.mark.skipif(not (opendpd.DATA_DIRECTORY / "opendpd").is_dir(), reason="LABDPD_DATA has no OpenDPD data")
def test_diagnose_capture_reports_no_phase_noise_of_deterministic_amplifier():
    arena = opendpd.Arena()
    x = np.append(arena.x_train, arena.x_train[::-1].conj())
    assert diagnose_capture(x, arena(x)).diagnostics == []


@pytest.mark.skipif(not (opendpd.DATA_DIRECTORY / "opendpd").is_dir(), reason="LABDPD_DATA has no OpenDPD data")
@pytest.mark.parametrize("split", ["val", "test"])
@pytest.mark.parametrize("name", ["APA_200MHz", "DPA_200MHz"])
def test_diagnose_capture_raises_no_false_alarm_on_measured_amplifiers(name, split):
    assert diagnose_capture(*opendpd.load_captures(name, split)).diagnostics == []
