import numpy as np
import pytest

from labdpd.metrics.codes import MetricsCode
from labdpd.metrics.diagnosis.clipping import count_clipped_samples, diagnose_clipping


def clip_components(samples, limit):
    return np.clip(samples.real, -limit, limit) + 1j * np.clip(samples.imag, -limit, limit)


def test_count_clipped_samples_counts_component_limits(x):
    expected = np.count_nonzero(abs(x.view(float)) >= 1.8)
    assert count_clipped_samples(clip_components(x, 1.8)) == pytest.approx(expected, abs=2)


def test_count_clipped_samples_counts_magnitude_limit(x):
    expected = np.count_nonzero(abs(x) >= 2.2)
    assert count_clipped_samples(x / np.maximum(abs(x) / 2.2, 1)) == pytest.approx(expected, abs=2)


def test_count_clipped_samples_counts_limit_of_8_bit_converter(x):
    quantized = np.round(70 * x)
    assert count_clipped_samples(clip_components(quantized, 127)) == np.count_nonzero(abs(quantized.view(float)) >= 127)


@pytest.mark.parametrize(
    "transform",
    [lambda x: x / (1 + abs(x / 1.5) ** 4) ** 0.25, lambda x: np.round(20 * x), lambda x: np.tile(x, 8), abs],
    ids=["compressed", "quantized", "repeated", "real_positive"],
)
def test_count_clipped_samples_is_zero_without_hard_limit(transform, x):
    assert count_clipped_samples(transform(x)) == 0


def test_diagnose_clipping_reports_clipped_output(x):
    assert [diagnostic.code for diagnostic in diagnose_clipping(x, clip_components(x, 1.8))] == [
        MetricsCode.CLIPPED_CAPTURE
    ]


def test_diagnose_clipping_accepts_output_of_clipped_input(x):
    clipped = clip_components(x, 1.8)
    assert diagnose_clipping(clipped, 2 * clipped) == []
