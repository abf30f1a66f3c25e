import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from labdpd.dsp.spectrum import Spectrum, compute_band_spectrum
from labdpd.metrics.stitching import (
    ObservedSpectrum,
    compute_unaligned_spectrum,
    extend_spectrum,
    get_emission_band,
    plan_retuning_offsets,
    rebin_spectrum,
)
from labdpd.signals.channel_plan import Band, ChannelPlan

SAMPLE_RATE_HZ = 10e6
CAPTURE_BANDWIDTH_HZ = 8e6
BIN_HZ = 2.5e3


def compute_true_density(frequency_hz):
    """A density that falls by 5 dB per MHz, so that a mirrored or shifted segment is evident."""
    return 10 ** (-0.5 * np.abs(frequency_hz) / 1e6)


def observe_spectrum(offset_hz):
    """Return what an analyzer at `offset_hz` shows. It is wrong outside the flat bandwidth."""
    frequency_hz = np.arange(-SAMPLE_RATE_HZ / 2, SAMPLE_RATE_HZ / 2, BIN_HZ)
    is_flat = np.abs(frequency_hz) <= CAPTURE_BANDWIDTH_HZ / 2 + BIN_HZ
    return Spectrum(frequency_hz, np.where(is_flat, BIN_HZ * compute_true_density(frequency_hz + offset_hz), 0.0))


def observe_center():
    return ObservedSpectrum(observe_spectrum(0.0), Band.from_center(0.0, CAPTURE_BANDWIDTH_HZ))


@pytest.mark.parametrize(
    ("channel_plan", "expected"),
    [
        (ChannelPlan(20e6, 18.36e6), (-50e6, 50e6)),
        (ChannelPlan(5e6, 4.5e6), (-13.5e6, 13.5e6)),
        (ChannelPlan(5e6, 4.5e6, carrier_offsets_hz=(0.0, 20e6)), (-52.5e6, 72.5e6)),
    ],
)
def test_emission_band_reaches_the_fifth_order_products_and_the_mask(channel_plan, expected):
    assert get_emission_band(channel_plan) == expected


@pytest.mark.parametrize(("sample_rate_hz", "edge_hz"), [(46.08e6, 50e6), (122.88e6, 81.44e6), (491.52e6, 110e6)])
def test_emission_band_extends_beyond_the_band_of_the_predistorter(sample_rate_hz, edge_hz):
    plan = ChannelPlan(20e6, 18.36e6)
    assert get_emission_band(plan, sample_rate_hz=sample_rate_hz) == (-edge_hz, edge_hz)
    assert get_emission_band(plan, 80e6, sample_rate_hz) == (-40e6, 40e6)


@given(st.floats(-500e6, 0), st.floats(0, 500e6), st.floats(10e6, 500e6))
def test_planned_captures_cover_the_band_without_a_hole(low_hz, high_hz, bandwidth_hz):
    lower_offsets_hz, upper_offsets_hz = plan_retuning_offsets(Band(low_hz, high_hz), bandwidth_hz)
    offsets_hz = [*reversed(lower_offsets_hz), 0.0, *upper_offsets_hz]
    assert offsets_hz[0] - bandwidth_hz / 2 <= low_hz
    assert offsets_hz[-1] + bandwidth_hz / 2 >= high_hz
    assert all(0 < step_hz < bandwidth_hz for step_hz in np.diff(offsets_hz))


def test_a_wide_capture_needs_no_retuning():
    assert plan_retuning_offsets(Band(-50e6, 50e6), 100e6) == ([], [])


def test_rebinning_preserves_a_band_power(generate_noise):
    spectrum = compute_band_spectrum(generate_noise(30_000), SAMPLE_RATE_HZ, periodic=True)
    rebinned = rebin_spectrum(spectrum, Band.from_center(0.0, SAMPLE_RATE_HZ), BIN_HZ)
    assert rebinned.compute_band_power(1e6, 3e6) == pytest.approx(spectrum.compute_band_power(1e6, 3e6), rel=1e-3)


@pytest.mark.parametrize("is_mirrored", [False, True])
def test_stitched_spectrum_equals_the_true_one_across_every_seam(is_mirrored):
    observed = observe_center()
    for offset_hz in (5e6, -3e6, 10e6):
        retuned = observe_spectrum(offset_hz)
        if is_mirrored:
            retuned = Spectrum(-retuned.frequency_hz[::-1], retuned.power[::-1])
        observed = extend_spectrum(observed, retuned, offset_hz, CAPTURE_BANDWIDTH_HZ)
    assert observed.band == (-7e6, 14e6)
    spectrum = observed.spectrum
    assert spectrum.power / spectrum.bin_hz == pytest.approx(compute_true_density(spectrum.frequency_hz), rel=0.01)


@pytest.mark.parametrize("index", [0, 300, 5000, 9999])
def test_every_sample_of_a_continuous_period_has_the_same_weight(index):
    impulses = np.zeros(11_024, complex)
    impulses[index::10_000] = 100
    assert compute_unaligned_spectrum(impulses, SAMPLE_RATE_HZ, np.ones(10_000, bool)).power.sum() == pytest.approx(1)


def test_a_capture_beyond_a_hole_is_ignored():
    observed = observe_center()
    assert extend_spectrum(observed, observe_spectrum(9e6), 9e6, CAPTURE_BANDWIDTH_HZ) is observed


@pytest.mark.parametrize("start_index", [0, 7001, 19_000])
def test_bursts_of_an_unaligned_capture_are_measured_over_their_on_period(generate_noise, start_index):
    active_mask = np.arange(20_000) < 5000
    burst = generate_noise(20_000) * active_mask
    spectrum = compute_unaligned_spectrum(np.roll(burst, start_index), SAMPLE_RATE_HZ, active_mask)
    assert spectrum.power.sum() == pytest.approx(np.mean(np.abs(burst[active_mask]) ** 2), rel=0.03)
