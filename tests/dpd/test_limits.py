"""Training toward limits, scored at the amplifier's true output on a signal that training never saw."""

import math
from functools import cache

import numpy as np
import pytest

import labdpd
from labdpd import TrainingLimits, metrics
from labdpd.dpd.limits import list_band_limits
from labdpd.dpd.tracker import DriveResponse, Tracker
from labdpd.dsp.spectrum import Spectrum
from labdpd.signals.channel_plan import Band, ChannelPlan
from labdpd_sim.direct import DirectBench

SAMPLE_RATE_HZ = 61.44e6
SAMPLE_COUNT = 8192
PASSBAND_HZ = 0.68 * SAMPLE_RATE_HZ
PLAN = ChannelPlan(5e6, 4.5e6, carrier_offsets_hz=(-5e6, 5e6))
FREQUENCY_HZ = np.fft.fftfreq(SAMPLE_COUNT, 1 / SAMPLE_RATE_HZ)
IS_IN_BAND = abs(abs(FREQUENCY_HZ) - 5e6) < PLAN.occupied_hz / 2
MASK = metrics.build_emission_mask("nr-wide-area-b", 5e6, 2e9)
MASK_POWER_DBM = 46.0  # the output is scaled to this power, at which the mask is tight


def generate_signal(seed):
    """Return two carriers of noise, with a PAPR of about 8.5 dB."""
    x = np.random.default_rng(seed).standard_normal(2 * SAMPLE_COUNT).view(complex)
    for _ in range(8):
        x = np.fft.ifft(np.fft.fft(x) * IS_IN_BAND)
        x /= x.std()
        filtered, x = x, x / np.maximum(abs(x) / 2.6, 1)
    return 0.1 * filtered


def create_bench():
    return DirectBench("strong-memory", SAMPLE_RATE_HZ)


@cache
def train_predistorter(limits=None, max_coefficients=8, **options):
    return labdpd.linearize(
        create_bench(),
        generate_signal(1),
        sample_rate_hz=SAMPLE_RATE_HZ,
        bandwidth_hz=5e6,
        channel_plan=PLAN,
        passband_hz=PASSBAND_HZ,
        periodic=True,
        limits=limits,
        max_coefficients=max_coefficients,
        **options,
    )


def compute_true_figures(model):
    x = generate_signal(2)
    truth = create_bench().compute_truth(model(x, periodic=True))
    output = truth.output_samples * 10 ** ((MASK_POWER_DBM - metrics.compute_mean_power_dbm(truth.output_samples)) / 20)
    spectrum = metrics.compute_band_spectrum(output, truth.sample_rate_hz, periodic=True)
    emissions = metrics.compute_emissions(spectrum, PLAN, Band.from_center(0, PASSBAND_HZ), MASK)
    bins = np.fft.fft(output)[np.round(FREQUENCY_HZ / FREQUENCY_HZ[1]).astype(int)]
    aligned = labdpd.align(x, np.fft.ifft(bins), periodic=True).samples
    in_band_error = np.fft.fft(aligned * np.vdot(x, x) / np.vdot(x, aligned) - x)[IS_IN_BAND]
    return {
        "acpr_dbc": max(emissions.acpr.worst_dbc, emissions.gaps[0].worst_emission.level_dbc),
        "acpr2_dbc": emissions.acpr2.worst_dbc,
        "evm_percent": 100 * np.linalg.norm(in_band_error) / np.linalg.norm(np.fft.fft(x)),
        "nmse_db": metrics.compute_nmse_db(x, aligned),
        "mask_excess_db": -emissions.mask_margin.margin_db,
    }


@pytest.mark.parametrize(
    ("name", "limit", "max_coefficients"),
    [
        ("acpr2_dbc", -53.0, 8),
        pytest.param("acpr_dbc", -49.5, 5, marks=pytest.mark.slow),
        pytest.param("evm_percent", 0.48, 8, marks=pytest.mark.slow),
        pytest.param("nmse_db", -42.0, 8, marks=pytest.mark.slow),
    ],
)
def test_linearize_meets_limit_that_plan_weights_miss(name, limit, max_coefficients):
    unlimited = train_predistorter(None, max_coefficients)
    limited = train_predistorter(TrainingLimits(**{name: limit}), max_coefficients)

    assert compute_true_figures(limited.model)[name] < limit < compute_true_figures(unlimited.model)[name]


@pytest.mark.slow
def test_linearize_meets_mask_that_plan_weights_miss():
    unlimited = train_predistorter(None, 8)
    limited = train_predistorter(TrainingLimits(mask=MASK, output_power_dbm=MASK_POWER_DBM), 8)

    assert compute_true_figures(limited.model)["mask_excess_db"] < 0
    assert compute_true_figures(unlimited.model)["mask_excess_db"] > 0


@pytest.mark.parametrize("limits", [TrainingLimits(acpr_dbc=-45, evm_percent=3.5), TrainingLimits(acpr_dbc=-80)])
def test_loose_or_unreachable_limit_does_not_change_model(limits):
    np.testing.assert_array_equal(train_predistorter(limits, 8).drive, train_predistorter(None, 8).drive)


@pytest.mark.slow
def test_plain_ila_ignores_limits():
    options = {"learning": "ila-plain", "iterations": 3}

    limited = train_predistorter(TrainingLimits(evm_percent=0.3), **options)

    assert limited.history == train_predistorter(**options).history


def test_tracker_keeps_limit_with_weights_of_training():
    result = train_predistorter(TrainingLimits(acpr2_dbc=-53.0), 8)
    bench, x = create_bench(), generate_signal(1)
    baseline, response = (
        DriveResponse(signal=x, reference=x, drive=drive, capture=bench(drive)) for drive in (x, result.drive)
    )

    def track_and_score(weighting):
        tracker = Tracker(
            "ls", result.model, baseline, expected_nmse_db=-40, passband_hz=PASSBAND_HZ, weighting=weighting
        )
        assert tracker.update(response)
        return compute_true_figures(tracker.model)["acpr2_dbc"]

    assert track_and_score(result.weighting) < -53 < track_and_score(None)


def list_limits_of_flat_signal(limits, passband_hz=60e6, leakage=0.0, in_band_error=0.0):
    """Return the band limits of two carriers of unit power, with `leakage` in every other 4.5 MHz."""
    frequency_hz = np.arange(-29.995e6, 30e6, 10e3)
    is_in_band = abs(abs(frequency_hz) - 5e6) < 2.25e6
    signal = Spectrum(frequency_hz, np.where(is_in_band, 1, leakage) / 450)
    signal_error = Spectrum(frequency_hz, in_band_error * is_in_band / 450)
    return list_band_limits(limits, PLAN, Band.from_center(0, passband_hz), signal, signal_error)


def test_band_limits_cover_gap_and_exclude_errors_of_signal():
    band_limits = list_limits_of_flat_signal(
        TrainingLimits(acpr_dbc=-40, evm_percent=10), leakage=4e-5, in_band_error=0.004
    )

    assert [limit.band.center_hz / 1e6 for limit in band_limits] == pytest.approx([-10, 10, -0.25, 0.25, -5, 5])
    assert [limit.max_power for limit in band_limits] == pytest.approx([6e-5] * 4 + [0.006] * 2)


def test_band_limits_omit_limit_that_signal_exceeds():
    assert list_limits_of_flat_signal(TrainingLimits(evm_percent=1), in_band_error=0.004) == []


@pytest.mark.parametrize(("passband_hz", "expected_powers"), [(40e6, [1e-5] * 2), (30e6, [1e-6] * 2), (26e6, [])])
def test_band_limits_reserve_error_for_part_outside_passband(passband_hz, expected_powers):
    band_limits = list_limits_of_flat_signal(TrainingLimits(acpr2_dbc=-50), passband_hz)

    assert [limit.max_power for limit in band_limits] == pytest.approx(expected_powers)


@pytest.mark.parametrize(
    ("name", "value"),
    [("acpr_dbc", 45), ("nmse_db", math.nan), ("evm_percent", 0), ("mask", "wifi-ax"), ("mask", MASK)],
)
def test_training_limits_reject_invalid_value(name, value):
    with pytest.raises(labdpd.InputError, match=name):
        TrainingLimits(**{name: value})


def test_linearize_rejects_limits_of_other_type():
    with pytest.raises(labdpd.InputError, match="TrainingLimits"):
        train_predistorter(-50)
