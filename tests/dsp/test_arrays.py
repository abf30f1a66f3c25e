import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from labdpd.core.errors import InputError
from labdpd.dsp.arrays import iterate_blocks, select_segments, validate_samples
from labdpd.dsp.codes import DspCode


def test_iterate_blocks_yields_slices_for_length():
    assert list(iterate_blocks(10, 4)) == [slice(0, 4), slice(4, 8), slice(8, 10)]


@settings(derandomize=True, deadline=None)
@given(start=st.integers(-50, 50), length=st.integers(0, 100), block_length=st.integers(1, 120))
def test_iterate_blocks_partitions_range(start, length, block_length):
    indices = range(start, start + length)
    blocks = list(iterate_blocks(indices, block_length))
    assert [index for block in blocks for index in block] == list(indices)
    assert all(len(block) == block_length for block in blocks[:-1])
    assert all(0 < len(block) <= block_length for block in blocks[-1:])


def test_select_segments_covers_short_signal():
    assert select_segments(30, 3, 10) == [slice(0, 30)]


def test_select_segments_spans_long_signal():
    assert select_segments(100, 3, 10) == [slice(0, 10), slice(45, 55), slice(90, 100)]


@pytest.mark.parametrize("values", [[1, 2], [[1, 2]], [[1], [2]], np.array([1, 2], np.complex64)])
def test_validate_samples_returns_complex_vector(values):
    np.testing.assert_array_equal(validate_samples(values, "capture", 2), np.array([1, 2], complex), strict=True)


@pytest.mark.parametrize(
    ("values", "expected_code"),
    [
        (np.ones((4, 2)), DspCode.INVALID_SAMPLE_SHAPE),
        (1.0, DspCode.INVALID_SAMPLE_SHAPE),
        ([1, 2], DspCode.TOO_FEW_SAMPLES),
        ([1, np.nan, 3], DspCode.NON_FINITE_SAMPLES),
        ([1, 2, complex(0, np.inf)], DspCode.NON_FINITE_SAMPLES),
        ([0, 0, 0], DspCode.ZERO_SIGNAL),
    ],
)
def test_validate_samples_rejects_invalid_array(values, expected_code):
    with pytest.raises(InputError, match="array_name") as raised:
        validate_samples(values, "array_name", 3)
    assert raised.value.code == expected_code
