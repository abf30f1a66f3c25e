"""The true signals at the amplifier's ports, against which measured figures can be checked."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from labdpd_sim.physics.arrays import Samples
from labdpd_sim.physics.periodic_signal import PeriodicSignal


@dataclass(frozen=True, eq=False, kw_only=True)
class AmplifierTruth:
    """One period of the amplifier's input and output, from the first sample of the generator's waveform.

    Both include the errors of the generator, and neither includes any error of the analyzer.

    Attributes:
        input_samples: The input in sqrt(mW), shape (M,).
        output_samples: The noise-free output in sqrt(mW), shape (M,).
        sample_rate_hz: The rate at which the amplifier is simulated: three times the generator's clock for a built-in
            amplifier, and its own rate for a behavioral one.
    """

    input_samples: Samples
    output_samples: Samples
    sample_rate_hz: float

    @classmethod
    def from_signals(cls, drive: PeriodicSignal, output: PeriodicSignal) -> Self:
        """Sample both signals at the rate of `output`."""
        return cls(
            input_samples=drive.resample_period(len(output.spectrum)).to_samples().astype(np.complex128),
            output_samples=output.to_samples().astype(np.complex128),
            sample_rate_hz=output.sample_rate_hz,
        )


class TruthLog[Truth]:
    """The truth of the latest captures. An entry is a function that holds only a waveform and the conditions.

    Args:
        capacity: The number of captures to retain.
    """

    def __init__(self, capacity: int) -> None:
        self._entries: deque[Callable[[], Truth]] = deque(maxlen=capacity)
        self._capture_count = 0

    def record_capture(self, compute_truth: Callable[[], Truth]) -> None:
        """Append a capture, and discard the oldest beyond the capacity."""
        self._entries.append(compute_truth)
        self._capture_count += 1

    def get_entry(self, index: int) -> Callable[[], Truth]:
        """Return the entry of a capture, counted from 0, or from the end if `index` is negative.

        Raises:
            IndexError: If the capture has not occurred or is no longer retained.
        """
        index_from_end = index if index < 0 else index - self._capture_count
        if not -len(self._entries) <= index_from_end < 0:
            raise IndexError(
                f"Capture index {index} is not among the last {len(self._entries)} of {self._capture_count} captures. "
                f"`truth_capacity` ({self._entries.maxlen}) sets how many are retained."
            )
        return self._entries[index_from_end]
