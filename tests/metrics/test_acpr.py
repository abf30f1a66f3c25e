import numpy as np
import pytest

from labdpd.metrics import Acpr, Band, ChannelPlan, compute_acpr


@pytest.mark.parametrize("periodic", [True, False])
def test_compute_acpr_measures_tones_in_adjacent_channels(periodic, generate_tone, channel_plan):
    samples = generate_tone(3) + 0.01 * generate_tone(-15) + 0.1 * generate_tone(28) + generate_tone(35)
    acpr = compute_acpr(samples, 100e6, channel_plan, periodic=periodic)
    assert (acpr.lower_dbc, acpr.upper_dbc) == pytest.approx((-40, -20), abs=0.01)


def test_compute_acpr_integrates_white_noise_over_3gpp_filter(generate_tone, generate_noise, channel_plan):
    acpr = compute_acpr(generate_tone(1, 200_000) + 0.01 * generate_noise(200_000), 100e6, channel_plan)
    expected_dbc = -40 + 10 * np.log10(19.08 / 100)
    assert (acpr.lower_dbc, acpr.upper_dbc) == pytest.approx((expected_dbc, expected_dbc), abs=0.1)


def test_compute_acpr_applies_window_by_default(generate_tone, channel_plan):
    assert compute_acpr(generate_tone(1.005), 100e6, channel_plan).worst_dbc < -100


def test_compute_acpr_widens_only_adjacent_bands(generate_tone, channel_plan):
    samples = generate_tone(1) + generate_tone(9.3) + 0.01 * generate_tone(29.3)
    acpr = compute_acpr(samples, 100e6, channel_plan, periodic=True)
    assert acpr.upper_dbc == pytest.approx(-40)


@pytest.mark.parametrize("acpr", [Acpr(-40, -50), Acpr(-50, -40)])
def test_acpr_worst_is_higher_side(acpr):
    assert acpr.worst_dbc == -40


def test_compute_acpr_accepts_rate_equal_to_span(generate_tone, channel_plan):
    assert compute_acpr(generate_tone(1), channel_plan.span_hz, channel_plan).worst_dbc < -100


def test_compute_acpr_is_none_below_span(generate_tone, channel_plan):
    acpr = compute_acpr(generate_tone(1), 59e6, channel_plan)
    assert (acpr.lower_dbc, acpr.upper_dbc, acpr.worst_dbc) == (None, None, None)


def test_compute_acpr_is_none_only_on_unobserved_side(generate_tone, channel_plan):
    samples = generate_tone(1) + 0.01 * generate_tone(15)
    acpr = compute_acpr(samples, 100e6, channel_plan, periodic=True, observed_band=Band(-25e6, 40e6))
    assert (acpr.lower_dbc, acpr.upper_dbc, acpr.worst_dbc) == (None, pytest.approx(-40), None)


def test_compute_acpr_refers_each_side_to_nearest_carrier(generate_tone):
    samples = generate_tone(-20) + 0.1 * generate_tone(5) + 0.01 * (generate_tone(-30) + generate_tone(15))
    acpr = compute_acpr(samples, 100e6, ChannelPlan(10e6, 9e6, carrier_offsets_hz=(-20e6, 5e6)), periodic=True)
    assert (acpr.lower_dbc, acpr.upper_dbc) == pytest.approx((-40, -20))


@pytest.mark.parametrize("periodic", [True, False])
@pytest.mark.parametrize(("duty_cycle", "start"), [(0.05, 0), (0.2, 37_000), (0.75, 20_000)])
def test_compute_acpr_excludes_gaps_and_transients(periodic, duty_cycle, start, generate_noise, channel_plan):
    mask = np.roll(np.arange(40_000) < duty_cycle * 40_000, start)
    samples = generate_noise(40_000, 0.18) * mask + 0.003 * generate_noise(40_000)
    acpr = compute_acpr(samples, 100e6, channel_plan, periodic=periodic)
    assert acpr.worst_dbc == pytest.approx(10 * np.log10(0.003**2 * 19.08 / 100), abs=0.6)
