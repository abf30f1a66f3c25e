"""The interface between a simulated generator and the rest of the bench."""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from labdpd_sim.physics.arrays import Envelope, Float32Array

_QUANTILE_COUNT = 512


@dataclass(frozen=True, eq=False)
class Waveform:
    """One period of a generator's waveform. `samples` are relative to full scale, shape (N,)."""

    samples: Envelope

    @cached_property
    def amplitude_quantiles(self) -> Float32Array:
        """Evenly spaced quantiles of the magnitude, from which the mean drain current is computed."""
        magnitudes = np.sort(np.abs(self.samples))
        probabilities = (np.arange(_QUANTILE_COUNT) + 0.5) / _QUANTILE_COUNT
        return np.asarray(magnitudes[(probabilities * len(magnitudes)).astype(int)], np.float32)

    @cached_property
    def peak(self) -> float:
        """The largest magnitude."""
        return float(np.abs(self.samples).max())

    @cached_property
    def rms(self) -> float:
        """The RMS magnitude."""
        return float(np.sqrt(np.mean(np.abs(self.samples) ** 2)))


@dataclass(frozen=True, kw_only=True)
class SourceState:
    """A snapshot of a generator's outputs.

    Attributes:
        waveform: The waveform at the RF connector, or None if there is no signal.
        clock_hz: The sample rate at which it is played.
        passband_ratio: The flat bandwidth divided by `clock_hz`. None selects that of the SMU200A.
        carrier_hz: The carrier frequency.
        full_scale_dbm: The power of a full-scale sample.
        leveling_pulse_count: The number of full-scale pulses that the level control has emitted so far.
        has_restart_marker: Whether the marker output pulses at the start of each period.
        uses_internal_reference: Whether the generator runs on its own frequency reference.
    """

    waveform: Waveform | None
    clock_hz: float
    passband_ratio: float | None = None
    carrier_hz: float
    full_scale_dbm: float
    leveling_pulse_count: int = 0
    has_restart_marker: bool = False
    uses_internal_reference: bool = True


class RfSource(Protocol):
    """A generator as the signal path sees it."""

    def get_source_state(self) -> SourceState:
        """Return the present state of the outputs."""
