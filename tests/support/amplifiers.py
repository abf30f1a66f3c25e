"""Test signals, power leveling and linearity measurements for the simulated amplifiers."""

import math

import numpy as np

import labdpd
from labdpd.core.decibels import convert_db_to_amplitude
from labdpd.dsp.power import compute_peak, compute_rms
from labdpd.metrics import compute_acpr, compute_mean_power_dbm, compute_nmse_db
from labdpd.signals import nr
from labdpd_sim.direct import DirectBench

SAMPLE_RATE_HZ = 92.16e6
LINEARIZE_OPTIONS = {
    "sample_rate_hz": SAMPLE_RATE_HZ,
    "bandwidth_hz": 20e6,
    "occupied_hz": 18.36e6,
    "passband_hz": 0.68 * SAMPLE_RATE_HZ,
    "periodic": True,
}

_HALF_SUBFRAME_S = 0.5e-3
_SAMPLES_PER_HALF_SUBFRAME = round(_HALF_SUBFRAME_S * SAMPLE_RATE_HZ)
_NOMINAL_DRIVE_RMS = 0.1  # gives about +31 dBm from the class J amplifier
_LEVELING_ITERATION_COUNT = 5
_VALIDATION_SEED_OFFSET = 1000
_MIN_PEAK_HEADROOM = 1.05


def generate_nr_signal(seed, duration_s=_HALF_SUBFRAME_S):
    """Return a 20 MHz 64QAM NR carrier at `SAMPLE_RATE_HZ`."""
    return nr.generate(20e6, 30e3, "64qam", SAMPLE_RATE_HZ, seed=seed, duration_s=duration_s)


def scale_to_output_power(amplifier, x, power_dbm):
    """Return the unit-RMS signal `x`, scaled so that `amplifier` delivers a mean power of `power_dbm`."""
    drive = _NOMINAL_DRIVE_RMS * x
    for _ in range(_LEVELING_ITERATION_COUNT):
        drive = drive * convert_db_to_amplitude(power_dbm - compute_mean_power_dbm(amplifier(drive)))
    return drive


def measure_linearity(signal, capture):
    """Align a capture of an NR signal, and return its NMSE in dB and its worse ACPR in dBc."""
    output = labdpd.align(signal.samples, capture, periodic=True).samples
    acpr = compute_acpr(output, SAMPLE_RATE_HZ, signal.channel_plan, periodic=True)
    return compute_nmse_db(signal.samples, output), acpr.worst_dbc


def generate_class_j_pair(count, seed=1):
    """Return `count` samples of the class J amplifier's input and noisy output at about +31 dBm.

    The two are aligned, have equal RMS over the whole period, and are centered on the highest input peak.
    """
    period = generate_nr_signal(seed, _HALF_SUBFRAME_S * math.ceil(count / _SAMPLES_PER_HALF_SUBFRAME)).samples
    x = _NOMINAL_DRIVE_RMS * np.roll(period, count // 2 - np.abs(period).argmax())
    capture = DirectBench("classj", SAMPLE_RATE_HZ, seed=seed)(x)
    y = labdpd.align(x, capture, periodic=True).samples
    y = y * compute_rms(x) / compute_rms(y)
    return x[:count], y[:count]


def linearize_simulated_amplifier(name, seed, power_dbm, max_peak=1.0, **options):
    """Train a predistorter for a simulated amplifier, and evaluate it on a signal with other data.

    Args:
        name: The amplifier's name in `DirectBench`.
        seed: The seed of the signals and of the noise.
        power_dbm: The mean output power.
        max_peak: The drive limit. It is raised to 5 % above the peak of the training signal if necessary.
        **options: Further arguments of `labdpd.linearize`.

    Returns:
        The result of `labdpd.linearize`, the highest drive peak relative to the limit, and the result of
        `measure_linearity` without and with predistortion.
    """
    bench = DirectBench(name, SAMPLE_RATE_HZ, seed=seed)
    x = scale_to_output_power(bench, generate_nr_signal(seed).samples, power_dbm)
    max_peak = max(max_peak, _MIN_PEAK_HEADROOM * compute_peak(x))
    relative_peaks = []

    def amplify_and_record_peak(drive):
        relative_peaks.append(compute_peak(drive) / max_peak)
        return bench(drive)

    result = labdpd.linearize(amplify_and_record_peak, x, max_peak=max_peak, **LINEARIZE_OPTIONS, **options)

    validation_signal = generate_nr_signal(_VALIDATION_SEED_OFFSET + seed)
    validation_drive = validation_signal.samples * compute_rms(x)
    baseline = measure_linearity(validation_signal, bench(validation_drive))
    predistorted = measure_linearity(validation_signal, bench(result.model(validation_drive, periodic=True)))
    return result, max(relative_peaks), baseline, predistorted
