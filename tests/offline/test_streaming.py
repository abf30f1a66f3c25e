import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from labdpd.offline.streaming import StreamStatistics, filter_blocks
from tests.support.example_model import create_example_model

SAMPLES = 0.2 * np.random.default_rng(1).standard_normal(2000).view(complex)
BLOCK_BOUNDARIES = st.lists(st.integers(0, len(SAMPLES)), max_size=6).map(sorted)


@settings(derandomize=True, deadline=None, max_examples=30)
@given(boundaries=BLOCK_BOUNDARIES)
def test_filter_blocks_is_independent_of_block_boundaries(boundaries):
    model = create_example_model()
    blocks = np.split(np.pad(SAMPLES, model.memory_span), boundaries)
    np.testing.assert_allclose(np.concatenate(list(filter_blocks(model, blocks))), model(SAMPLES), atol=1e-12)


@settings(derandomize=True, deadline=None, max_examples=30)
@given(boundaries=BLOCK_BOUNDARIES)
def test_stream_statistics_are_independent_of_block_boundaries(boundaries):
    statistics = StreamStatistics(edge_length=300)
    for block in np.split(SAMPLES, boundaries):
        statistics.add_block(block)
    assert (statistics.sample_count, statistics.peak) == (len(SAMPLES), np.abs(SAMPLES).max())
    assert statistics.rms == pytest.approx(np.sqrt(np.mean(np.abs(SAMPLES) ** 2)))
    np.testing.assert_array_equal([statistics.head, statistics.tail], [SAMPLES[:300], SAMPLES[-300:]])
