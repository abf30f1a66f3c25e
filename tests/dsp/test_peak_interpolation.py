import numpy as np
import pytest

from labdpd.dsp.peak_interpolation import interpolate_peak_offset


@pytest.mark.parametrize("vertex", [-0.5, -0.2, 0.0, 0.37, 0.5])
def test_interpolate_peak_offset_returns_vertex_for_scalars(vertex):
    offset = interpolate_peak_offset(*(5 - 3 * (position - vertex) ** 2 for position in (-1, 0, 1)))
    assert type(offset) is float
    assert offset == pytest.approx(vertex)


def test_interpolate_peak_offset_returns_vertices_for_arrays():
    vertices = np.array([[-0.4, 0.1], [0.25, 0.5]])
    offsets = interpolate_peak_offset(*(5 - 3 * (position - vertices) ** 2 for position in (-1, 0, 1)))
    np.testing.assert_allclose(offsets, vertices)


@pytest.mark.parametrize("values", [(0.0, 0.0, 0.0), (2.0, 2.0, 2.0), (1.0, 2.0, 3.0)])
def test_interpolate_peak_offset_returns_zero_for_collinear_samples(values):
    assert interpolate_peak_offset(*values) == 0
