import numpy as np
import pytest

from labdpd import metrics
from labdpd.core.errors import InputError
from labdpd.metrics import Band, ChannelPlan, Spectrum
from labdpd.metrics.codes import MetricsCode
from labdpd.metrics.emissions import list_gap_channels
from labdpd.metrics.filter_bank import compute_filter_powers
from labdpd.metrics.masks import compute_mask_trace
from labdpd.metrics.stitching import get_emission_band

BIN_HZ = 10e3
FREQUENCY_HZ = np.arange(-8000, 8000) * BIN_HZ + BIN_HZ / 2
FULL_BAND = Band(-80e6, 80e6)
SINGLE_PLAN = ChannelPlan(20e6, 18e6)
DUAL_PLAN = ChannelPlan(5e6, 4.5e6, carrier_offsets_hz=(-10e6, 10e6))


def build_spectrum(*blocks, noise_dbm_per_mhz=-100.0):
    """Return white noise plus flat blocks, each given as (center_mhz, width_mhz, power_dbm)."""
    power = np.full(len(FREQUENCY_HZ), 10 ** (noise_dbm_per_mhz / 10) * BIN_HZ / 1e6)
    for center_mhz, width_mhz, power_dbm in blocks:
        is_inside = np.abs(FREQUENCY_HZ / 1e6 - center_mhz) < width_mhz / 2
        power[is_inside] += 10 ** (power_dbm / 10) / is_inside.sum()
    return Spectrum(FREQUENCY_HZ, power)


def build_random_spectrum(plan, seed):
    rng = np.random.default_rng(seed)
    carriers = [(offset_hz / 1e6, plan.occupied_hz / 1e6, rng.uniform(37, 43)) for offset_hz in plan.carrier_offsets_hz]
    products = rng.uniform((-75, 1, -10), (75, 15, 5), (12, 3))
    return build_spectrum(*carriers, *products, noise_dbm_per_mhz=-30)


def test_filter_powers_match_band_power():
    rng = np.random.default_rng(0)
    spectrum = Spectrum(np.arange(-50.0, 50), rng.exponential(size=100))
    centers, widths = rng.uniform(-60, 60, 200), rng.uniform(1, 40, 200)
    expected = list(map(spectrum.compute_band_power, centers, widths, strict=True))
    assert compute_filter_powers(spectrum, centers, widths) == pytest.approx(expected)


def test_emissions_refer_each_side_to_its_own_carrier():
    spectrum = build_spectrum((-10, 4.5, 30), (10, 4.5, 27), (-15, 4, -20), (15, 4, -21), (-20, 4, -30), (20, 4, -31))
    emissions = metrics.compute_emissions(spectrum, DUAL_PLAN, FULL_BAND)
    assert emissions.carrier_powers_dbm == pytest.approx((30, 27))
    assert (emissions.acpr.lower_dbc, emissions.acpr.upper_dbc) == pytest.approx((-50, -48), abs=1e-3)
    assert (emissions.acpr2.lower_dbc, emissions.acpr2.upper_dbc) == pytest.approx((-60, -58), abs=1e-3)
    assert emissions.worst_emission.level_dbc >= emissions.acpr.worst_dbc - 1e-6


def test_emissions_are_none_outside_observed_band():
    spectrum = build_spectrum((0, 18, 30))
    mask = metrics.build_emission_mask("nr-wide-area-a", 20e6, 2e9)
    emissions = metrics.compute_emissions(spectrum, SINGLE_PLAN, Band(-50e6, 20e6), mask)
    assert emissions.acpr2.lower_dbc is not None
    assert (emissions.acpr.upper_dbc, emissions.acpr2.upper_dbc, emissions.mask_margin) == (None, None, None)
    assert metrics.find_worst_emission(spectrum, SINGLE_PLAN, Band(-20e6, 20e6)) is None
    assert metrics.measure_gaps(build_spectrum(), DUAL_PLAN, Band(5e6, 20e6))[0].worst_emission is None


@pytest.mark.parametrize(
    ("name", "bandwidth_hz"), [("nr-wide-area-b", 5e6), ("nr-wide-area-a", 20e6), ("wifi-ax", 20e6)]
)
def test_emission_band_suffices_for_every_figure(name, bandwidth_hz):
    plan, mask = ChannelPlan(bandwidth_hz, 0.9 * bandwidth_hz), metrics.build_emission_mask(name, bandwidth_hz, 2e9)
    emissions = metrics.compute_emissions(build_spectrum(), plan, get_emission_band(plan), mask)
    assert None not in (emissions.acpr2.worst_dbc, emissions.mask_margin)


@pytest.mark.parametrize(
    ("bandwidth_mhz", "gap_mhz", "expected"),
    [
        (10, 4.9, []),
        (10, 5, [("caclr", 2.5, 4.5)]),
        (10, 10, [("caclr", 2.5, 4.5)]),
        (20, 14, [("caclr", 2.5, 4.5), ("caclr", 7.5, 4.5)]),
        (20, 15, [("aclr", 2.5, 4.5), ("caclr", 7.5, 4.5)]),
        (5, 20, [("aclr", 2.5, 4.5), ("aclr", 7.5, 4.5)]),
        (40, 19, []),
        (40, 40, [("caclr", 10, 19.08)]),
        (25, 60, [("aclr", 10, 19.08), ("caclr", 30, 19.08)]),
        (100, 80, [("aclr", 10, 19.08), ("aclr", 30, 19.08)]),
        (2, 6, [("aclr", 1, 1.8), ("caclr", 3, 1.8)]),
    ],
)
def test_gap_channels_follow_3gpp_table(bandwidth_mhz, gap_mhz, expected):
    offsets_hz = (-bandwidth_mhz * 0.5e6, (gap_mhz + bandwidth_mhz / 2) * 1e6)
    channels = list_gap_channels(ChannelPlan(bandwidth_mhz * 1e6, bandwidth_mhz * 0.9e6, 0, offsets_hz), 0)
    mirrored = [(kind, gap_mhz - center_mhz, width_mhz) for kind, center_mhz, width_mhz in expected]
    actual = [(kind, round(band.center_hz / 1e6, 6), round(band.width_hz / 1e6, 6)) for kind, band, _ in channels]
    assert sorted(actual) == sorted({*expected, *mirrored})


def test_gap_refers_aclr_to_one_carrier_and_caclr_to_both():
    spectrum = build_spectrum((-10, 4.5, 30), (10, 4.5, 27), (-5, 4, -20), (0, 4, -10), (5, 4, -20))
    (gap,) = metrics.measure_gaps(spectrum, DUAL_PLAN, FULL_BAND)
    assert gap.band == (-7.5e6, 7.5e6)
    assert [channel.level_dbc for channel in gap.aclr] == pytest.approx([-50, -47], abs=1e-3)
    assert [channel.level_dbc for channel in gap.caclr] == pytest.approx([-10 - 31.764], abs=1e-3)
    assert gap.worst_emission.level_dbc == pytest.approx(-37, abs=0.01)


def test_gap_narrower_than_any_neighbor_has_worst_emission():
    plan = ChannelPlan(20e6, 18e6, carrier_offsets_hz=(-31e6, -11e6, 11e6))
    (gap,) = metrics.measure_gaps(build_spectrum((-11, 18, 30), (11, 18, 30), (0, 1, -5)), plan, FULL_BAND)
    assert (gap.aclr, gap.caclr) == ((), ())
    assert gap.worst_emission.level_dbc == pytest.approx(-35, abs=1e-3)


def test_worst_emission_finds_fifth_order_product():
    spectrum = build_spectrum((-10, 4.5, 30), (10, 4.5, 30), (-15, 4.5, -27), (15, 4.5, -27), (50, 4.5, -17))
    emission = metrics.find_worst_emission(spectrum, DUAL_PLAN, FULL_BAND)
    assert emission.level_dbc == pytest.approx(-47, abs=0.01)
    assert emission.band.center_hz == pytest.approx(50e6, abs=20e3)
    assert metrics.find_worst_emission(spectrum, DUAL_PLAN, Band(-40e6, 40e6)).level_dbc == pytest.approx(-57, abs=0.01)


@pytest.mark.parametrize("seed", range(3))
def test_worst_emission_matches_exhaustive_search(seed):
    spectrum = build_random_spectrum(DUAL_PLAN, seed)
    levels = [
        spectrum.compute_band_power(center_hz, 4.5e6) / spectrum.compute_band_power(np.copysign(10e6, center_hz), 4.5e6)
        for center_hz in np.arange(-77_750, 77_751, 50) * 1e3
        if abs(abs(center_hz) - 10e6) >= 5e6
    ]
    emission = metrics.find_worst_emission(spectrum, DUAL_PLAN, FULL_BAND)
    assert emission.level_dbc == pytest.approx(10 * np.log10(max(levels)), abs=0.05)


def test_emissions_count_bursts_over_on_period():
    time_s = np.arange(40_000) / 200e6
    is_on = time_s < 50e-6
    samples = is_on * (10 * np.exp(2j * np.pi * 1e6 * time_s) + 0.01 * np.exp(2j * np.pi * 41e6 * time_s))
    spectrum = metrics.compute_band_spectrum(samples, 200e6, periodic=True, active_mask=is_on)
    emissions = metrics.compute_emissions(spectrum, SINGLE_PLAN, FULL_BAND)
    assert (*emissions.carrier_powers_dbm, emissions.acpr2.upper_dbc) == pytest.approx((20, -60), abs=0.05)


@pytest.mark.parametrize(
    ("name", "carrier_hz", "offset_mhz", "limit_dbm"),
    [
        ("nr-wide-area-a", 2e9, 12.505, -7 - 1.4 * 2.5),
        ("nr-wide-area-b", 2e9, -17.005, -14),
        ("nr-wide-area-a", 850e6, 40.005, -13),
        ("nr-wide-area-a", 2e9, 40.005, -13),
        ("nr-wide-area-b", 850e6, -40.005, -16),
        ("nr-wide-area-b", 2e9, 20.105, -15),
    ],
)
def test_nr_mask_margin_of_tone(name, carrier_hz, offset_mhz, limit_dbm):
    spectrum = build_spectrum((0, 18, 46), (offset_mhz, 0.01, -10))
    mask = metrics.build_emission_mask(name, 20e6, carrier_hz)
    margin = metrics.compute_mask_margin(spectrum, SINGLE_PLAN, FULL_BAND, mask)
    assert margin.margin_db == pytest.approx(limit_dbm + 10, abs=0.02)
    assert margin.band.low_hz < offset_mhz * 1e6 < margin.band.high_hz


def get_category_b_limit_mw_per_hz(distance_mhz):
    if distance_mhz >= 10:
        return 10**-1.5 / 1e6
    return 10 ** (max(-7 - 1.4 * (distance_mhz - 0.05), -14) / 10) / 100e3


@pytest.mark.parametrize(("seed", "gap_mhz"), [(0, 3), (1, 15), (2, 20)])
def test_nr_mask_adds_limits_in_gap(seed, gap_mhz):
    plan = ChannelPlan(10e6, 9e6, carrier_offsets_hz=(-5e6, (gap_mhz + 5) * 1e6))
    spectrum = build_random_spectrum(plan, seed)
    trace = compute_mask_trace(spectrum, plan, FULL_BAND, metrics.build_emission_mask("nr-wide-area-b", 10e6, 2e9))
    rows = [row for row in zip(*trace, strict=True) if 0 < row[0] < gap_mhz * 1e6]
    assert len(rows) >= 95 * gap_mhz
    for offset_hz, width_hz, power_mw, limit_mw in rows[::7]:
        density = sum(map(get_category_b_limit_mw_per_hz, (offset_hz / 1e6, gap_mhz - offset_hz / 1e6)))
        assert (width_hz, limit_mw) == pytest.approx((100e3, density * 100e3))
        assert power_mw == pytest.approx(spectrum.compute_band_power(offset_hz, 100e3))


@pytest.mark.parametrize(
    ("carrier_hz", "power_dbm", "offset_mhz", "limit_dbm"),
    [
        (5.2e9, 20, 15.205, -24),
        (5.2e9, 20, -24.955, -34),
        (5.2e9, 20, 60.005, -40),
        (5.2e9, -20, 60.005, -69),
        (2.4e9, -20, 60.005, -63),
    ],
)
def test_wifi_mask_is_relative_above_absolute_floor(carrier_hz, power_dbm, offset_mhz, limit_dbm):
    # 10 MHz hold 100 filters, so 0 dBr is 20 dB below the power.
    spectrum = build_spectrum((0, 10, power_dbm), (offset_mhz, 0.01, limit_dbm - 3))
    mask = metrics.build_emission_mask("wifi-ax", 20e6, carrier_hz)
    assert metrics.compute_mask_margin(spectrum, SINGLE_PLAN, FULL_BAND, mask).margin_db == pytest.approx(3, abs=0.02)


@pytest.mark.parametrize(
    ("name", "bandwidth_hz", "carrier_hz"),
    [
        ("wifi-ax", 10e6, 5e9),
        ("nr-wide-area-a", 3e6, 1e9),
        ("nr-wide-area-a", 160e6, 1e9),
        ("nr-wide-area-b", 5e6, 7e9),
    ],
)
def test_mask_rejects_undefined_channel(name, bandwidth_hz, carrier_hz):
    with pytest.raises(InputError) as error:
        metrics.build_emission_mask(name, bandwidth_hz, carrier_hz)
    assert error.value.code == MetricsCode.MASK_NOT_APPLICABLE
