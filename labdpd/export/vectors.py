"""Test vectors for verifying an implementation of the fixed-point model."""

from dataclasses import dataclass

import numpy as np

from labdpd.dsp.arrays import Samples
from labdpd.export.fixed_point import FixedPointModel
from labdpd.export.integer_math import Codes

SIGNAL_LENGTH = 4096
RAMP_LENGTH = 512
# The ramp ends just below full scale, which is twice the training peak, so that it exercises every clamp.
_RAMP_PEAK_RATIO = 1.9
_RAMP_PHASE_STEP_RAD = 0.1


@dataclass(frozen=True, eq=False)
class VerificationVectors:
    """Input codes and the expected output codes, both of shape (2, n), without the latency between them."""

    input_codes: Codes
    output_codes: Codes


def generate_vectors(fixed_point_model: FixedPointModel, test_signal: Samples) -> VerificationVectors:
    """Return vectors of the start of `test_signal`, followed by a rotating amplitude ramp beyond the training peak."""
    training_peak = fixed_point_model.unity_code * fixed_point_model.input_lsb
    amplitude = np.linspace(0, _RAMP_PEAK_RATIO * training_peak, RAMP_LENGTH)
    ramp = amplitude * np.exp(1j * _RAMP_PHASE_STEP_RAD * np.arange(RAMP_LENGTH))
    input_codes = fixed_point_model.quantize_input(np.concatenate([test_signal[:SIGNAL_LENGTH], ramp]))
    return VerificationVectors(input_codes, fixed_point_model.process_codes(input_codes))
