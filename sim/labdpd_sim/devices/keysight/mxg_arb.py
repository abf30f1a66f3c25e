"""The waveform files and the DAC of the simulated MXG and EXG."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np
from scipy import ndimage

from labdpd_sim.devices.signal_generator import BYTES_PER_SAMPLE, INT16_FULL_SCALE, decode_samples
from labdpd_sim.physics.arrays import Envelope
from labdpd_sim.physics.rf_source import Waveform
from labdpd_sim.scpi.errors import ErrorCode, ScpiError

_MIN_SAMPLE_COUNT = 60
_SAMPLE_COUNT_STEP = 4  # the stricter of two published rules
_MIN_ZERO_RUN_LENGTH = 3  # from the N5182A user's guide
# The assumed interpolator: a Hann-windowed sinc that gives the value halfway between two samples.
_HALF_SAMPLE_OFFSETS = np.arange(-8, 8) + 0.5
_HALF_SAMPLE_TAPS = np.sinc(_HALF_SAMPLE_OFFSETS) * np.cos(np.pi * _HALF_SAMPLE_OFFSETS / 17) ** 2


@dataclass(frozen=True, eq=False, kw_only=True)
class DacOutput(Waveform):
    """A waveform after the runtime scaling. `is_over_range` is whether its interpolated I or Q exceeded full scale."""

    is_over_range: bool = False


@dataclass
class FileHeader:
    """The header of a waveform file.

    Attributes:
        rms: The RMS magnitude relative to full scale, whatever the samples are. None if it is unspecified.
        settings: The saved ARB settings by attribute name. The others are unspecified.
    """

    rms: float | None = None
    settings: dict[str, object] = field(default_factory=dict)


@dataclass(frozen=True, eq=False, kw_only=True)
class ArbFile(Waveform):
    """A waveform in volatile memory."""

    header: FileHeader

    @classmethod
    def from_bytes(cls, data: bytes, header: FileHeader) -> Self:
        """Parse big-endian 16-bit I/Q pairs, or raise `ScpiError` (-222) for an invalid length."""
        sample_count, remainder = divmod(len(data), BYTES_PER_SAMPLE)
        if remainder or sample_count < _MIN_SAMPLE_COUNT or sample_count % _SAMPLE_COUNT_STEP:
            raise ScpiError(ErrorCode.DATA_OUT_OF_RANGE, "invalid waveform length")
        return cls(decode_samples(data, ">i2", sample_count), header=header)

    @cached_property
    def active_fraction(self) -> float:
        """The fraction of the samples that are outside runs of zeros."""
        is_zero = np.pad(self.samples == 0, 1)
        run_starts, run_stops = np.flatnonzero(is_zero[1:] != is_zero[:-1]).reshape(-1, 2).T
        run_lengths = run_stops - run_starts
        return 1 - int(run_lengths[run_lengths >= _MIN_ZERO_RUN_LENGTH].sum()) / len(self.samples)

    def compute_header_rms(self) -> float:
        """Return the instrument's own RMS value, which omits runs of zeros."""
        return self.rms / self.active_fraction**0.5 if self.active_fraction else 0.0


def convert_samples(samples: Envelope, scaling: float) -> DacOutput:
    """Apply the runtime `scaling`, and clip where I or Q exceeds full scale between two samples."""
    components = samples.view(np.float32).reshape(-1, 2) * np.float32(scaling)
    is_over_range = False
    for component in components.T:
        # Element n is the value between the samples n - 1 and n.
        overshoot = np.abs(ndimage.correlate1d(component, _HALF_SAMPLE_TAPS / _HALF_SAMPLE_TAPS.sum(), mode="wrap"))
        if overshoot.max() > 1 + 1 / INT16_FULL_SCALE:
            is_over_range = True
            component[:] /= np.maximum(np.maximum(overshoot, np.roll(overshoot, -1)), 1)
    return DacOutput(components.view(np.complex64).ravel(), is_over_range=is_over_range)
