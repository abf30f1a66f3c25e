"""The channel current of a field-effect transistor, and its DC and fundamental components over one RF cycle."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from labdpd_sim.physics.arrays import Float32Array, Float64Array

QUIESCENT_CURRENT_A = 0.05

# The harmonics are tabulated over the gate amplitude, by midpoint integration over half an RF cycle.
_AMPLITUDE_STEP_V = 0.02
_TABLE_AMPLITUDES_V = np.arange(0, 24, _AMPLITUDE_STEP_V)
_PHASE_COUNT = 64
_PHASE_COSINES = np.cos((np.arange(_PHASE_COUNT) + 0.5) * np.pi / _PHASE_COUNT)


@dataclass(frozen=True, kw_only=True)
class Transistor:
    """A transistor with a soft threshold and velocity saturation.

    I(v) = I0 / (1 + I0 / Isat), where I0 = gm Vs ln(1 + exp((v - Vt) / Vs)). The gate voltage v is an offset from the
    quiescent point, and Vt is chosen so that I(0) = `QUIESCENT_CURRENT_A`. GaN and LDMOS therefore share the model.

    Attributes:
        transconductance_s: gm, in siemens.
        turn_on_width_v: Vs, the width of the transition at the threshold.
        saturation_current_a: Isat.
    """

    transconductance_s: float
    turn_on_width_v: float
    saturation_current_a: float

    def compute_current_a(self, gate_offset_v: ArrayLike) -> Float64Array:
        """Return I(v) for each gate offset."""
        scale_a = self.transconductance_s * self.turn_on_width_v
        unsaturated_quiescent_a = QUIESCENT_CURRENT_A / (1 - QUIESCENT_CURRENT_A / self.saturation_current_a)
        quiescent_argument = np.log(np.expm1(unsaturated_quiescent_a / scale_a))
        argument = np.asarray(gate_offset_v) / self.turn_on_width_v + quiescent_argument
        unsaturated_a: Float64Array = scale_a * np.logaddexp(0, argument)
        return unsaturated_a / (1 + unsaturated_a / self.saturation_current_a)

    def compute_harmonics_a(self, gate_offset_v: float, amplitude_v: Float32Array) -> tuple[Float32Array, Float32Array]:
        """Return the first two Fourier coefficients of I(gate_offset_v + amplitude_v cos(theta)).

        Args:
            gate_offset_v: The gate bias, relative to the quiescent point.
            amplitude_v: The RF amplitudes at the gate, shape (N,). They are limited to about 24 V.

        Returns:
            The DC current and the amplitude of the fundamental, each of shape (N,).
        """
        position = np.minimum(amplitude_v / _AMPLITUDE_STEP_V, len(_TABLE_AMPLITUDES_V) - 2)
        lower_position = np.floor(position)
        index = lower_position.astype(np.intp)
        fraction = position - lower_position
        dc_a, fundamental_a = (
            table[index] + fraction * np.diff(table)[index] for table in _tabulate_harmonics(self, gate_offset_v)
        )
        return dc_a, fundamental_a


@lru_cache(maxsize=16)
def _tabulate_harmonics(transistor: Transistor, gate_offset_v: float) -> Float32Array:
    current_a = transistor.compute_current_a(gate_offset_v + np.outer(_TABLE_AMPLITUDES_V, _PHASE_COSINES))
    return np.array([current_a.mean(axis=1), 2 * (current_a * _PHASE_COSINES).mean(axis=1)], np.float32)
