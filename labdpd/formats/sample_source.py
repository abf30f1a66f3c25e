"""An open recording, which is read in blocks so that memory use is independent of its length."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from labdpd.core.errors import InputError
from labdpd.dsp.arrays import Samples
from labdpd.dsp.resampling import RATE_TOLERANCE
from labdpd.formats.codes import FormatCode

MAX_SAMPLES = 2**29  # 8 GiB as complex128

Unit = Literal["full scale", "V", ""]


@dataclass(frozen=True, kw_only=True)
class SampleSource:
    """The metadata of a recording, and access to its samples.

    Attributes:
        read_blocks: Returns an iterator of complex128 vectors. Each call starts at the first sample.
        sample_count: The number of samples, or None for text, which does not declare it.
        sample_rate_hz: The sample rate, if known.
        carrier_hz: The carrier frequency, if known.
        unit: The unit of the samples, or "" if the format defines none.
        rate_tolerance: The relative uncertainty of `sample_rate_hz`. Rounded time stamps increase it.
    """

    read_blocks: Callable[[], Iterator[Samples]]
    sample_count: int | None = None
    sample_rate_hz: float | None = None
    carrier_hz: float | None = None
    unit: Unit = ""
    rate_tolerance: float = RATE_TOLERANCE

    def read_samples(self) -> Samples:
        """Return all samples as one complex128 vector."""
        if self.sample_count is None:
            return np.concatenate(list(self.read_blocks()))
        samples = np.empty(self.sample_count, np.complex128)
        start = 0
        for block in self.read_blocks():
            samples[start : start + len(block)] = block
            start += len(block)
        return samples


def validate_sample_count(sample_count: int) -> None:
    """Raise `InputError` unless 1 <= `sample_count` <= `MAX_SAMPLES`."""
    if sample_count < 1:
        raise InputError("the file contains no samples. Export the recording again.", code=FormatCode.EMPTY_FILE)
    if sample_count > MAX_SAMPLES:
        raise InputError(
            f"{sample_count:,} samples exceed the limit of {MAX_SAMPLES:,}. Split the recording into shorter files.",
            code=FormatCode.RECORDING_TOO_LARGE,
        )


def validate_finite(block: Samples, start_index: int) -> None:
    """Raise `InputError` if `block`, which starts at sample `start_index`, contains NaN or infinity."""
    is_finite = np.isfinite(block)
    if not is_finite.all():
        raise InputError(
            f"sample {start_index + is_finite.argmin():,} of the waveform is NaN or infinite. "
            "Remove that segment, or record it again.",
            code=FormatCode.NON_FINITE_VALUE,
        )
