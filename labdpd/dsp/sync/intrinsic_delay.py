"""The delay of a pair that was recorded or published already aligned.

Alignment removes every delay, so that no metric depends on how a pair was cut. A model of such a pair, however, is
applied to other signals on the same time base, as to the test split of a data set. Its training target must therefore
keep the small delay that belongs to the amplifier's memory.
"""

from labdpd.dsp.arrays import Samples
from labdpd.dsp.power import compute_energy
from labdpd.dsp.regression import build_memoryless_basis, solve_least_squares
from labdpd.dsp.resampling import delay_signal

# Heuristic. The measured amplifiers of OpenDPD have 0.085 and -0.01 samples.
MAX_INTRINSIC_DELAY_SAMPLES = 0.25
_MAX_TEST_SAMPLE_COUNT = 1 << 16


def restore_intrinsic_delay(x: Samples, y: Samples, delay_samples: float) -> Samples:
    """Return the training target of a model: `y`, with its delay restored if that is part of the amplifier's memory.

    This is the case if the delay is below a quarter of a sample, and its effect on `y` is smaller than the error of a
    memoryless model of the aligned pair.

    Args:
        x: The input, shape (N,).
        y: The aligned output at any gain, shape (N,). It is treated as aperiodic.
        delay_samples: The whole delay that the alignment removed.

    Returns:
        The delayed output, shape (N,), or `y` itself.
    """
    if not 0 < abs(delay_samples) < MAX_INTRINSIC_DELAY_SAMPLES:
        return y
    delayed = delay_signal(y, delay_samples)
    stride = -(-len(x) // _MAX_TEST_SAMPLE_COUNT)
    basis, aligned = build_memoryless_basis(x[::stride]), y[::stride]
    memory_energy = compute_energy(aligned - solve_least_squares(basis, aligned) @ basis)
    return delayed if compute_energy(delayed[::stride] - aligned) < memory_energy else y
