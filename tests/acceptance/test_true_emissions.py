"""Known answers for the oracle, the design and the checks on which test_emission_accuracy.py relies."""

import itertools

import numpy as np
import pytest

from tests.support.accuracy_checks import Comparison, Outcome, check_outcome
from tests.support.emission_cases import BENCHES, IMPAIRMENTS, list_covering_emission_cases, parse_emission_case
from tests.support.true_emissions import (
    KnownCarriers,
    TrueSpectrum,
    compute_channel_figures,
    compute_emission_trace,
    compute_mask_trace,
)

SAMPLE_RATE_HZ = 120e6


def build_tone_spectrum(carriers, levels_dbm):
    """Return the spectrum of tones, which are given by their offset in MHz."""
    time_s = np.arange(1200) / SAMPLE_RATE_HZ
    tones = [10 ** (level / 20) * np.exp(2e6j * np.pi * offset * time_s) for offset, level in levels_dbm.items()]
    return TrueSpectrum(carriers, sum(tones), SAMPLE_RATE_HZ)


def test_true_emissions_match_tones_around_unequal_carriers():
    carriers = KnownCarriers(offsets_hz=(-11e6, 11e6), carrier_hz=2e9, mask="nr-wide-area-b")
    floor = dict.fromkeys(range(-30, 30), -80)  # so that no filter is empty
    spectrum = build_tone_spectrum(carriers, floor | {-11: 40, 11: 30, -21: -20, -6: -10, 2: -15, 16: -25, 40: -5})
    figures = compute_channel_figures(spectrum)
    expected = {
        ("carrier_power_dbm", 11e6): 30,
        ("acpr2_lower_dbc", None): -60,
        ("acpr_upper_dbc", None): -55,
        ("gap_aclr_dbc", -6e6): -50,
        ("gap_caclr_dbc", 1e6): -55.41,
    }
    assert {key: figures[key] for key in expected} == pytest.approx(expected, abs=0.01)
    assert compute_emission_trace(spectrum)[1].max() == pytest.approx(-35, abs=0.01)


@pytest.mark.parametrize(
    ("mask", "carrier_hz", "offset_mhz", "limit_dbm"),
    [
        ("nr-wide-area-a", 850e6, 15.5, -9.8),  # on the slope, at the outermost filter that contains the tone
        ("nr-wide-area-a", 850e6, 21, -14),
        ("nr-wide-area-b", 850e6, 40, -16),
        ("nr-wide-area-b", 2e9, 40, -15),
        ("nr-wide-area-a", 850e6, 0, -10.99),  # both edges allow -14 dBm
        ("nr-wide-area-a", 2e9, 3, -13.49),  # the far edge allows -13 dBm in 1 MHz
    ],
)
def test_true_nr_mask_has_tabulated_limits(mask, carrier_hz, offset_mhz, limit_dbm):
    carriers = KnownCarriers(offsets_hz=(-11e6, 11e6), carrier_hz=carrier_hz, mask=mask)
    _, excess_db = compute_mask_trace(build_tone_spectrum(carriers, {-11: 30, 11: 30, offset_mhz: 0}))
    assert -excess_db.max() == pytest.approx(limit_dbm, abs=0.02)


@pytest.mark.parametrize(("carrier_dbm", "limit_dbm"), [(30, -4.06), (-40, -63)])
def test_true_wifi_mask_is_relative_down_to_its_floor(carrier_dbm, limit_dbm):
    carriers = KnownCarriers(bandwidth_hz=20e6, carrier_hz=2.412e9, mask="wifi-ax")
    _, excess_db = compute_mask_trace(build_tone_spectrum(carriers, {1: carrier_dbm, -25: -70}))
    assert -70 - excess_db.max() == pytest.approx(limit_dbm, abs=0.02)


def test_covering_design_contains_every_bench_with_every_impairment():
    cases = list_covering_emission_cases()
    assert {(case.impairment, case.bench) for case in cases} == set(itertools.product(IMPAIRMENTS, BENCHES))
    assert [parse_emission_case(str(case)) for case in cases] == cases


@pytest.mark.parametrize(
    ("key", "reported", "true", "is_marked", "expected"),
    [
        ("drain_efficiency_percent", 30.8, 30, False, ["power"]),
        ("sem_margin_db", 5.6, 5, True, ["acpr"]),
        ("sem_margin_db", 1.9, 5, False, ["floor"]),
        ("worst_emission_offset_hz", -51.1, -50, False, ["offset"]),
        ("worst_emission_offset_hz", -51.1, -50, True, []),
    ],
)
def test_check_outcome_applies_emission_tolerances(key, reported, true, is_marked, expected):
    comparison = Comparison(selection="domp", key=key, reported=reported, true=true, is_marked=is_marked)
    case = parse_emission_case("fdd,clean,n5182b,0")
    outcome = Outcome(case=case, faults=[], comparisons=[comparison], codes=set(), warnings={})
    assert [result.check for result in check_outcome(outcome) if not result.has_passed] == expected
