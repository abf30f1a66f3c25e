from dataclasses import replace

import numpy as np
import pytest

from labdpd.export.quantization import quantize_model
from labdpd.metrics.nmse import compute_model_nmse_db


def quantize(model, bits, output_peak=1.1):
    return quantize_model(model, data_bits=bits, coefficient_bits=bits, entry_count=1024, output_peak=output_peak)


@pytest.mark.parametrize("periodic", [False, True])
def test_fixed_point_model_matches_floating_point_at_24_bits(periodic, model, generate_noise):
    x = 0.3 * generate_noise(5000, 0.2)
    assert compute_model_nmse_db(model(x, periodic=periodic), quantize(model, 24)(x, periodic=periodic)) < -100


def test_fixed_point_model_never_exceeds_peak_limit(model, generate_noise):
    output = quantize(model, 14)(generate_noise(5000, 0.2))
    assert 1.09 < np.abs(output).max() <= 1.1


def test_quantize_input_saturates_symmetrically(model):
    codes = quantize(model, 16).quantize_input(np.array([0.7, 100 - 100j]))
    assert codes.T.tolist() == [[16384, 0], [32767, -32767]]


@pytest.mark.parametrize(
    ("role", "output_peak", "expected_ratio"), [("dpd", 1.4, 1), ("dpd", 1.5, 2), ("dpd", 0.1, 1), ("pa", 0.1, 1 / 8)]
)
def test_quantize_model_scales_output_lsb_to_peak(role, output_peak, expected_ratio, model):
    fixed_point_model = quantize(replace(model, role=role), 16, output_peak)
    assert fixed_point_model.output_lsb == expected_ratio * fixed_point_model.input_lsb
