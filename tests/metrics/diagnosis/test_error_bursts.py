import numpy as np
import pytest

from labdpd.metrics.diagnosis.error_bursts import find_error_bursts


@pytest.fixture
def tone(generate_tone):
    return generate_tone(1, 100_000)


@pytest.mark.parametrize(
    ("blanked", "expected"),
    [
        (slice(640, 768), slice(576, 832)),
        (slice(0, 64), slice(0, 128)),
        (slice(99_904, 100_000), slice(99_840, 100_000)),
        (slice(65_472, 65_600), slice(65_408, 65_664)),
    ],
    ids=["interior", "start", "end", "block_boundary"],
)
def test_find_error_bursts_pads_blanked_segment_by_one_window(blanked, expected, tone):
    output = tone.copy()
    output[blanked] = 0
    assert find_error_bursts(tone, output) == [expected]


@pytest.mark.parametrize(("error_amplitude", "burst_count"), [(0.45, 0), (0.55, 1)])
def test_find_error_bursts_requires_error_above_minus_6_db(error_amplitude, burst_count, tone):
    output = tone.copy()
    output[640:704] += error_amplitude
    assert len(find_error_bursts(tone, output)) == burst_count


def test_find_error_bursts_ignores_stationary_noise(x, generate_noise):
    assert find_error_bursts(x, x + 0.6 * generate_noise(len(x))) == []


def test_find_error_bursts_ignores_idle_time(x, amplify, generate_noise):
    gated = x * (np.arange(len(x)) < 10_000)
    assert find_error_bursts(gated, amplify(gated) + 0.01 * generate_noise(len(x))) == []
