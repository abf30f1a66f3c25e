import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from labdpd_instruments.formats.int16 import FULL_SCALE_CODE, quantize_samples


def test_quantize_samples_maps_full_scale_to_32767():
    codes = quantize_samples(np.array([2, -2j, 0.5 + 0.25j, 0]), full_scale=2)
    assert codes.dtype == np.int16
    assert codes.tolist() == [[32767, 0], [0, -32767], [8192, 4096], [0, 0]]


def test_quantize_samples_rounds_toward_zero_when_magnitude_would_overflow():
    diagonal = np.array([np.exp(1j * np.pi / 4)])  # I = Q = 23169.77, and |23170 + 23170j| = 32767.3
    assert quantize_samples(diagonal, full_scale=1).tolist() == [[23169, 23169]]


def test_quantize_samples_accepts_strided_array():
    assert quantize_samples(np.array([1, 0, 1j, 0])[::2], full_scale=1).tolist() == [[32767, 0], [0, 32767]]


@settings(derandomize=True, deadline=None)
@given(arrays(float, st.integers(1, 50), elements=st.floats(-math.pi, math.pi)), st.floats(1e-6, 1e6))
def test_quantize_samples_stays_within_full_scale_and_one_lsb(phases, full_scale):
    unit_samples = np.exp(1j * phases)
    codes = quantize_samples(full_scale * unit_samples, full_scale).astype(float)
    assert np.hypot(*codes.T).max() <= FULL_SCALE_CODE
    assert np.abs(codes.ravel() - FULL_SCALE_CODE * unit_samples.view(float)).max() <= 1


@pytest.mark.parametrize("full_scale", [0, -1, math.inf, math.nan, 0.999])
def test_quantize_samples_rejects_invalid_full_scale(full_scale):
    with pytest.raises(ValueError, match="full_scale"):
        quantize_samples(np.array([1j]), full_scale)


@pytest.mark.parametrize("value", [math.nan, math.inf])
def test_quantize_samples_rejects_non_finite_sample(value):
    with pytest.raises(ValueError, match="NaN"):
        quantize_samples(np.array([0, value], complex), full_scale=1)
