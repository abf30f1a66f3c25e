import numpy as np
import pytest

from labdpd.dsp.windows import create_rising_edge, create_tukey_window


@pytest.mark.parametrize("length", [1, 7, 64])
def test_create_rising_edge_complements_its_reverse(length):
    edge = create_rising_edge(length)
    np.testing.assert_allclose(edge + edge[::-1], 1)


@pytest.mark.parametrize(
    ("edge_length", "expected"),
    [(0, [1, 1, 1, 1, 1]), (1, [0.5, 1, 1, 1, 0.5]), (2, [0.146447, 0.853553, 1, 0.853553, 0.146447])],
)
def test_create_tukey_window_returns_known_weights(edge_length, expected):
    np.testing.assert_allclose(create_tukey_window(5, edge_length), expected, atol=1e-6)
