"""Compression points of curves with known answers."""

import numpy as np
import pytest

from labdpd.metrics.compression import compute_running_compression_db, find_compression_point_dbm


def test_compression_is_counted_from_highest_earlier_gain():
    assert compute_running_compression_db([10, 9.5, 12, 11, 8]).tolist() == [0, 0.5, 0, 1, 4]


@pytest.mark.parametrize("smoothness", [1, 2, 5])
@pytest.mark.parametrize("level_db", [1, 3])
def test_compression_point_matches_rapp_limiter(smoothness, level_db):
    inputs_dbm = np.arange(-40, 8, 1.5)
    gains_db = -10 / smoothness * np.log10(1 + 10 ** (smoothness * inputs_dbm / 10))
    expected_dbm = 10 / smoothness * np.log10(10 ** (smoothness * level_db / 10) - 1) - level_db
    actual_dbm = find_compression_point_dbm(
        inputs_dbm, inputs_dbm + gains_db, compute_running_compression_db(gains_db), level_db
    )
    assert actual_dbm == pytest.approx(expected_dbm, abs=0.02)


def test_compression_point_is_none_if_not_reached():
    assert find_compression_point_dbm([0, 1], [10, 10.01], [0, 0.99], 1) is None
    assert find_compression_point_dbm([], [], [], 1) is None
