"""The figures of a characterization, from synthetic captures with known answers."""

import numpy as np
import pytest

from labdpd.results.characterization.records import ToneReading, TwoToneReading
from labdpd.results.characterization.scoring import (
    compute_sweep_compression_db,
    score_tone_reading,
    score_two_tone_reading,
)

TIMES_S = np.arange(8192) / 1e6
FIELDS = {
    "frequency_hz": 1e9,
    "input_power_dbm": -20.0,
    "rf_on_s": 0.1,
    "sequence_index": 0,
    "tone_offset_hz": 50e3,
    "sample_rate_hz": 1e6,
    "capture_files": ["capture"],
    "capture_offsets_hz": [0.0],
    "attenuation_db": 10.0,
}
PRODUCT_LEVELS_DBM = {-5: -200, -3: -30, -1: 0, 1: 1, 3: -40, 5: -78}


@pytest.fixture
def build_loader(generate_noise):
    """Return a function from levels by harmonic to a capture loader. The noise in an estimate is -97 dBm."""

    def build(levels_dbm):
        tones = (10 ** (dbm / 20) * np.exp(2j * np.pi * (50e3 * n + 700) * TIMES_S) for n, dbm in levels_dbm.items())
        return {"capture": sum(tones) + 1e-3 * generate_noise(len(TIMES_S))}.get

    return build


@pytest.mark.parametrize("harmonic", [1, -1])
def test_tone_gain_includes_level_correction(harmonic, build_loader):
    loader = build_loader({harmonic: 5, 0: 0, -harmonic: -20})
    reading = score_tone_reading(ToneReading(level_correction_db=0.5, **FIELDS), loader)
    assert reading.gain_db == pytest.approx(25.5, abs=0.002)
    assert (reading.is_mirrored, reading.near_floor) == (harmonic < 0, [])


def test_tone_in_noise_has_no_gain(build_loader):
    reading = score_tone_reading(ToneReading(**FIELDS), build_loader({1: -100}))
    assert (reading.output_power_dbm, reading.gain_db, reading.near_floor) == (None, None, ["gain_db"])


def test_products_are_relative_to_their_own_tone(build_loader):
    reading = score_two_tone_reading(TwoToneReading(spacing_hz=100e3, **FIELDS), build_loader(PRODUCT_LEVELS_DBM))
    assert reading.output_power_dbm == pytest.approx(3.539, abs=0.002)
    assert (reading.im3_lower_dbc, reading.im3_upper_dbc) == pytest.approx((-30, -41), abs=0.05)
    assert (reading.im5_lower_dbc, reading.im5_upper_dbc) == (None, pytest.approx(-79, abs=3))
    assert reading.near_floor == ["im5_lower_dbc", "im5_upper_dbc"]


def test_product_near_analyzer_intermodulation_is_marked(build_loader):
    unscored = TwoToneReading(spacing_hz=100e3, **FIELDS)
    reading = score_two_tone_reading(unscored, build_loader(PRODUCT_LEVELS_DBM), analyzer_intercept_dbm=30.0)
    assert "im3_upper_dbc" in reading.near_floor  # 18 dB above the analyzer's -59 dBc
    assert "im3_lower_dbc" not in reading.near_floor


@pytest.mark.parametrize(("drift_db", "expected_db"), [(-0.1, [0, 0.5, 1.9]), (-1.0, [0, 0.425, 1.75])])
def test_compression_excludes_bounded_drift(drift_db, expected_db):
    def build_reading(index, gain_db):
        return ToneReading(**FIELDS | {"sequence_index": index, "gain_db": gain_db})

    readings = [build_reading(0, 30.0), build_reading(1, 29.45), build_reading(3, 28.0)]
    assert compute_sweep_compression_db(readings, [build_reading(2, 30 + drift_db)]) == pytest.approx(expected_db)
