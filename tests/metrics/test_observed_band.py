"""Detection of a receiver's filter, checked against the ACPR of the unfiltered signal."""

import subprocess
import sys

import numpy as np
import pytest

import labdpd
from labdpd.metrics import (
    Band,
    ChannelPlan,
    compute_acpr,
    diagnose_observed_band,
    estimate_channel_plan,
    estimate_observed_band,
)
from labdpd.metrics.codes import MetricsCode
from labdpd_sim.direct import DirectBench
from tests.support import opendpd
from tests.support.amplifiers import generate_nr_signal

SAMPLE_RATE_HZ = 122.88e6
SAMPLE_COUNT = 8192
FREQUENCY_HZ = np.fft.fftfreq(SAMPLE_COUNT, 1 / SAMPLE_RATE_HZ)
PLAN = ChannelPlan(20e6, 18e6)
SAMPLED_BAND = Band.from_center(0.0, SAMPLE_RATE_HZ)

with_and_without_reference = pytest.mark.parametrize("has_reference", [False, True])


def generate_noise(power_db, seed=1):
    components = np.random.default_rng(seed).normal(size=2 * SAMPLE_COUNT)
    return components.view(complex) * 10 ** (power_db / 20) / np.sqrt(2)


def apply_filter(samples, response):
    return np.fft.ifft(np.fft.fft(samples) * response)


def generate_carrier(center_hz=0.0):
    samples = apply_filter(generate_noise(0, seed=0), np.abs(FREQUENCY_HZ - center_hz) < 9e6)
    return samples / samples.std()


def amplify(x, saturation=3.0):
    filtered = (x + 0.05j * np.roll(x, 1)) / saturation
    return saturation * filtered / (1 + np.abs(filtered) ** 4) ** 0.25 * np.exp(0.2j * np.abs(filtered) ** 2)


def create_response(shape, cutoff_hz):
    ratio = np.abs(FREQUENCY_HZ) / cutoff_hz
    if shape == "fir":
        indices = np.arange(-32, 33)
        taps = np.zeros(SAMPLE_COUNT)
        taps[indices] = np.sinc(2 * cutoff_hz / SAMPLE_RATE_HZ * indices) * np.hamming(len(indices))
        return np.fft.fft(taps / taps.sum())
    return {
        "brick-wall": ratio < 1,
        "raised-cosine": (1 + np.cos(np.pi * np.clip((ratio - 0.9) / 0.3, 0, 1))) / 2,
        "butterworth": (1 + ratio**16) ** -0.5,
    }[shape]


def list_observed_sides(band, channel_plan=PLAN):
    return [band.contains_band(adjacent_band) for adjacent_band in channel_plan.adjacent_bands]


@with_and_without_reference
@pytest.mark.parametrize("noise_position", ["absent", "before", "after"])
@pytest.mark.parametrize("cutoff_hz", [10e6, 14e6, 20e6])
@pytest.mark.parametrize("shape", ["brick-wall", "fir", "raised-cosine", "butterworth"])
def test_estimate_observed_band_finds_filter(shape, cutoff_hz, noise_position, has_reference):
    x = generate_carrier()
    capture = apply_filter(
        amplify(x) + (noise_position == "before") * generate_noise(-50), create_response(shape, cutoff_hz)
    )
    capture += (noise_position == "after") * generate_noise(-50)
    band = estimate_observed_band(capture, SAMPLE_RATE_HZ, PLAN, reference=x if has_reference else None)
    tolerance_hz = 1e6 if shape == "brick-wall" else 3e6
    assert band == pytest.approx((-cutoff_hz, cutoff_hz), abs=tolerance_hz)


@with_and_without_reference
@pytest.mark.parametrize("cutoff_hz", [11e6, 16e6, 22e6])
def test_estimate_observed_band_finds_filter_with_floor_10_db_below_regrowth(cutoff_hz, has_reference):
    x = generate_carrier()
    y = amplify(x)
    edge_density = np.mean(np.abs(np.fft.fft(y, norm="ortho")[np.abs(FREQUENCY_HZ - cutoff_hz) < 0.5e6]) ** 2)
    capture = apply_filter(y, np.abs(FREQUENCY_HZ) < cutoff_hz) + generate_noise(10 * np.log10(edge_density) - 10)
    band = estimate_observed_band(capture, SAMPLE_RATE_HZ, PLAN, reference=x if has_reference else None)
    assert band == pytest.approx((-cutoff_hz, cutoff_hz), abs=1e6)


def test_estimate_observed_band_finds_filter_at_carrier_edge_with_reference():
    x = generate_carrier()
    capture = apply_filter(amplify(x), np.abs(FREQUENCY_HZ) < 9e6) + generate_noise(-60)
    assert estimate_observed_band(capture, SAMPLE_RATE_HZ, PLAN, reference=x) == pytest.approx((-9e6, 9e6), abs=0.5e6)


@with_and_without_reference
def test_estimate_observed_band_keeps_one_side_of_offset_carrier(has_reference):
    x = generate_carrier(center_hz=-9e6)
    plan = estimate_channel_plan(x, SAMPLE_RATE_HZ, 20e6)
    capture = apply_filter(amplify(x), np.abs(FREQUENCY_HZ) < 25e6) + generate_noise(-55)
    band = estimate_observed_band(capture, SAMPLE_RATE_HZ, plan, reference=x if has_reference else None)
    acpr = compute_acpr(capture, SAMPLE_RATE_HZ, plan, observed_band=band)
    assert acpr.lower_dbc is None
    assert acpr.upper_dbc == pytest.approx(compute_acpr(amplify(x), SAMPLE_RATE_HZ, plan).upper_dbc, abs=0.1)


@with_and_without_reference
@pytest.mark.parametrize("kind", ["burst", "two-tone", "linear"])
def test_estimate_observed_band_separates_filtered_from_unfiltered_signal(kind, has_reference):
    indices = np.arange(SAMPLE_COUNT)
    x = {
        "burst": generate_carrier() * (np.abs(indices - 5000) < 1000),
        "two-tone": np.sqrt(2) * np.cos(2 * np.pi * 267 * indices / SAMPLE_COUNT) + 0j,
        "linear": 0.01 * generate_carrier(),
    }[kind]
    unfiltered = amplify(x) + x.std() * generate_noise(-50)
    filtered = apply_filter(unfiltered, np.abs(FREQUENCY_HZ) < 15e6)
    reference = x if has_reference else None
    assert estimate_observed_band(unfiltered, SAMPLE_RATE_HZ, PLAN, reference=reference) == SAMPLED_BAND
    band = estimate_observed_band(filtered, SAMPLE_RATE_HZ, PLAN, reference=reference)
    assert band == pytest.approx((-15e6, 15e6), abs=1e6)


def test_estimate_observed_band_finds_original_rate_of_long_upsampled_capture_after_silence():
    aliased = np.fft.fft(amplify(generate_carrier())[::3][: SAMPLE_COUNT // 4])
    half_length = len(aliased) // 2
    upsampled = np.fft.ifft(np.insert(aliased, half_length, np.zeros(2 * len(aliased))))
    band = estimate_observed_band(np.pad(upsampled, (150_000, 20_000)), SAMPLE_RATE_HZ, PLAN)
    assert band.width_hz == pytest.approx(SAMPLE_RATE_HZ / 3, abs=1.5e6)


@with_and_without_reference
@pytest.mark.parametrize("sample_count", [16, 300, 2000, SAMPLE_COUNT])
@pytest.mark.parametrize("noise_db", [-300, -55, -25])
@pytest.mark.parametrize("amplifier", ["linear", "cubic", "mild", "saturated", "generator-filter"])
def test_estimate_observed_band_accepts_unfiltered_capture(amplifier, noise_db, sample_count, has_reference):
    x = generate_carrier()
    leakage = generate_noise(-35, seed=2)
    y = {
        "linear": x,
        "cubic": x - 0.02 * x * np.abs(x) ** 2,
        "mild": amplify(x, saturation=6),
        "saturated": amplify(x, saturation=1.5),
        "generator-filter": amplify(apply_filter(x + leakage, create_response("raised-cosine", 15e6))),
    }[amplifier]
    capture = (y + generate_noise(noise_db))[:sample_count]
    reference = (x + (amplifier == "generator-filter") * leakage)[:sample_count] if has_reference else None
    assert list_observed_sides(estimate_observed_band(capture, SAMPLE_RATE_HZ, PLAN, reference=reference)) == [True] * 2


def test_estimate_observed_band_accepts_linearized_output_with_predistorted_reference():
    x = generate_carrier()
    drive = x
    for _ in range(10):
        drive = drive + x - amplify(drive, saturation=5)
    capture = amplify(drive, saturation=5) + generate_noise(-70)
    assert list_observed_sides(estimate_observed_band(capture, SAMPLE_RATE_HZ, PLAN, reference=drive)) == [True] * 2


@pytest.mark.parametrize("name", ["classj", "doherty", "strong-memory", "nearly-linear"])
def test_estimate_observed_band_accepts_simulated_analyzer(name):
    x = 0.1 * generate_nr_signal(seed=1).samples
    capture = DirectBench(name, 92.16e6)(x)
    delay = np.argmax(np.abs(np.fft.ifft(np.fft.fft(capture) * np.fft.fft(x).conj())))
    plan = ChannelPlan(20e6, 18.36e6)
    for reference in (None, x):
        band = estimate_observed_band(np.roll(capture, -delay), 92.16e6, plan, reference=reference, periodic=True)
        assert list_observed_sides(band, plan) == [True] * 2


@pytest.mark.skipif(not (opendpd.DATA_DIRECTORY / "opendpd").is_dir(), reason="LABDPD_DATA is not set")
@pytest.mark.parametrize(("name", "sample_rate_hz"), [("APA_200MHz", 983.04e6), ("DPA_200MHz", 800e6)])
def test_estimate_observed_band_separates_filtered_from_unfiltered_measurement(name, sample_rate_hz):
    x, y = opendpd.load_captures(name, "test")
    plan = estimate_channel_plan(x, sample_rate_hz, 200e6)
    filtered = apply_filter(y, np.abs(np.fft.fftfreq(len(y), 1 / sample_rate_hz)) < 150e6)
    for reference in (None, x):
        assert estimate_observed_band(y, sample_rate_hz, plan, reference=reference).width_hz == sample_rate_hz
        band = estimate_observed_band(filtered, sample_rate_hz, plan, reference=reference)
        assert band.width_hz == pytest.approx(300e6, abs=10e6)


def test_estimate_observed_band_returns_sampled_band_narrower_than_plan():
    assert estimate_observed_band(generate_noise(0), 15e6, PLAN) == Band(-7.5e6, 7.5e6)


def test_estimate_observed_band_rejects_reference_of_other_length():
    with pytest.raises(labdpd.InputError):
        estimate_observed_band(generate_carrier(), SAMPLE_RATE_HZ, PLAN, reference=generate_carrier()[1:])


def test_estimate_observed_band_does_not_import_scipy_signal():
    script = (
        "import sys, numpy as np; from labdpd import metrics; x = np.random.default_rng(0).normal(size=4096); "
        "metrics.estimate_observed_band(x, 1e8, metrics.ChannelPlan(2e7, 1.8e7)); print('scipy.signal' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "False"


@pytest.mark.parametrize(
    ("band", "diagnostic_count"), [(Band(-29.6e6, 29.6e6), 0), (Band(-40e6, 25e6), 1), (Band(-20e6, 20e6), 1)]
)
def test_diagnose_observed_band_reports_incomplete_adjacent_channel(band, diagnostic_count):
    codes = [diagnostic.code for diagnostic in diagnose_observed_band(band, PLAN)]
    assert codes == [MetricsCode.BAND_NOT_OBSERVED] * diagnostic_count
