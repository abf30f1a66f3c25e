"""Complex baseband samples with their metadata."""

from dataclasses import dataclass

from labdpd.dsp.arrays import Samples


@dataclass(frozen=True, eq=False)
class Waveform:
    """The contents of a waveform file or a recording.

    Attributes:
        samples: Complex baseband samples, shape (N,).
        sample_rate_hz: The sample rate.
        carrier_hz: The RF center frequency, or None if the file stores none.
    """

    samples: Samples
    sample_rate_hz: float
    carrier_hz: float | None = None
