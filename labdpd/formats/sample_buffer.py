"""Temporary storage for samples to be written, because file headers need their count and peak in advance."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from tempfile import SpooledTemporaryFile

import numpy as np
from numpy.typing import NDArray

from labdpd.core.errors import InputError
from labdpd.dsp.arrays import Samples
from labdpd.dsp.power import compute_peak
from labdpd.formats.binary import BinaryArraySource, convert_complex_to_pairs, read_interleaved
from labdpd.formats.codes import FormatCode
from labdpd.formats.sample_source import validate_finite
from labdpd_instruments.formats.int16 import FULL_SCALE_CODE, quantize_samples

_MAX_IN_MEMORY_BYTES = 2**24


@dataclass(frozen=True, kw_only=True)
class SampleBuffer:
    """The input of every format's encoder. The samples can be read repeatedly.

    Attributes:
        source: The samples, as interleaved float64.
        sample_count: The number of samples, at least 1.
        peak: The largest magnitude.
        full_scale: The magnitude that integer formats store as 32767.
        sample_rate_hz: The sample rate, if known.
        carrier_hz: The carrier frequency, if known.
    """

    source: BinaryArraySource
    sample_count: int
    peak: float
    full_scale: float
    sample_rate_hz: float | None
    carrier_hz: float | None

    def require_sample_rate(self) -> float:
        """Return the sample rate in Hz, for a format that stores it.

        Raises:
            InputError: If the rate is unknown.
        """
        if self.sample_rate_hz is None:
            raise InputError(
                "this format stores the sample rate, but sample_rate_hz is None. Pass Waveform(samples, "
                "sample_rate_hz), or write a format without a rate, such as .npy or .csv.",
                code=FormatCode.FILE_SAMPLE_RATE_MISSING,
            )
        return self.sample_rate_hz

    def read_blocks(self) -> Iterator[Samples]:
        """Return an iterator of complex128 blocks that starts at the first sample."""
        return read_interleaved(self.source, self.sample_count)

    def encode_floats(self, dtype: str) -> Iterator[bytes]:
        """Return an iterator of blocks of interleaved I and Q in the floating-point type `dtype`.

        Raises:
            InputError: If the peak overflows `dtype`.
        """
        if self.peak > float(np.finfo(dtype).max):
            raise InputError(
                f"the peak of {self.peak:.6g} overflows {np.dtype(dtype).name}. Scale the waveform down.",
                code=FormatCode.OUTPUT_OUT_OF_RANGE,
            )
        return (convert_complex_to_pairs(block).astype(dtype).tobytes() for block in self.read_blocks())

    def quantize_blocks(self) -> Iterator[NDArray[np.int16]]:
        """Return an iterator of (n, 2) blocks of int16 I and Q.

        Raises:
            InputError: If the peak exceeds the full scale, or is at most half of one quantization step.
        """
        if self.peak * 2 * FULL_SCALE_CODE <= self.full_scale:
            raise InputError(
                f"every sample would round to zero: the peak is {self.peak:.6g} and full_scale is "
                f"{self.full_scale:.6g}. Check the waveform, and lower or omit full_scale.",
                code=FormatCode.OUTPUT_OUT_OF_RANGE,
            )
        if self.peak > self.full_scale:
            raise InputError(
                f"the peak of {self.peak:.6g} would clip at a full_scale of {self.full_scale:.6g}. "
                "Raise or omit full_scale.",
                code=FormatCode.OUTPUT_OUT_OF_RANGE,
            )
        return (quantize_samples(block, self.full_scale) for block in self.read_blocks())


@contextmanager
def buffer_samples(
    blocks: Iterable[Samples],
    temporary_directory: Path,
    *,
    sample_rate_hz: float | None,
    carrier_hz: float | None,
    full_scale: float | None,
) -> Iterator[SampleBuffer]:
    """Consume `blocks` and yield them as a buffer. Beyond 16 MiB it is a file in `temporary_directory`.

    A `full_scale` of None selects the peak.

    Raises:
        InputError: If there are no samples, or one is not finite.
    """
    sample_count = 0
    peak = 0.0
    with SpooledTemporaryFile(_MAX_IN_MEMORY_BYTES, dir=str(temporary_directory)) as file:
        for block in filter(len, blocks):
            validate_finite(block, sample_count)
            sample_count += len(block)
            peak = max(peak, compute_peak(block))
            file.write(np.ascontiguousarray(block, np.complex128).data)
        if not sample_count:
            raise InputError("The waveform has no samples. Pass at least one.", code=FormatCode.EMPTY_FILE)
        yield SampleBuffer(
            source=BinaryArraySource(lambda: nullcontext(file), np.dtype(np.float64)),
            sample_count=sample_count,
            peak=peak,
            full_scale=full_scale or peak,
            sample_rate_hz=sample_rate_hz,
            carrier_hz=carrier_hz,
        )
