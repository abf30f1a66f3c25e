"""Drive updates under the constraints of the bench: the peak limit and the passband."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import fft

from labdpd.dpd.post_inverse import InputOutputPair, compute_drive_correction
from labdpd.dsp.arrays import Samples
from labdpd.dsp.peak_limiting import clip_magnitude
from labdpd.signals.channel_plan import Band

# Bounds the drive that ILC accumulates outside the passband at 1 / (1 - 0.9) = 10 corrections. Heuristic.
OUT_OF_BAND_LEAKAGE_FACTOR = 0.9


@dataclass(frozen=True, eq=False, kw_only=True)
class DriveUpdater:
    """Corrects a drive u by c = P(x) - P(z), where z is the output for u; see `compute_drive_correction`.

    Attributes:
        x: The target output, shape (samples,).
        periodic: Whether the signals are one period of a loop.
        sample_rate_hz: The sample rate of the signals.
        passband: The band that the instruments pass, or None if they pass the full sample rate.
        peak_limit: The maximum amplitude of a drive.
    """

    x: Samples
    periodic: bool
    sample_rate_hz: float
    passband: Band | None
    peak_limit: float

    def compute_target_drive(self, pairs: Sequence[InputOutputPair], base: InputOutputPair, step: float) -> Samples:
        """Return clip(u + step * B(c)), where B removes the components outside the passband.

        Args:
            pairs: The measurements so far, starting with the baseline.
            base: The measurement whose drive u is corrected.
            step: The step size, above 0 and at most 1.
        """
        # The output does not respond outside the passband, so a correction there would grow without bound.
        correction = self._scale_out_of_band(step * self._compute_correction(pairs, base), gain=0.0)
        return clip_magnitude(base.drive + correction, self.peak_limit)

    def compute_ilc_drive(self, pairs: Sequence[InputOutputPair], base: InputOutputPair, step: float) -> Samples:
        """Return clip(Q(u) + step * c), where Q applies `OUT_OF_BAND_LEAKAGE_FACTOR` outside the passband.

        Args:
            pairs: The measurements so far, starting with the baseline.
            base: The measurement whose drive u is corrected.
            step: The step size, above 0 and at most 1.
        """
        filtered_drive = self._scale_out_of_band(base.drive, gain=OUT_OF_BAND_LEAKAGE_FACTOR)
        if base.active_mask is not None:
            filtered_drive = np.where(base.active_mask, filtered_drive, base.drive)  # Q rings into the gaps
        return clip_magnitude(filtered_drive + step * self._compute_correction(pairs, base), self.peak_limit)

    def _compute_correction(self, pairs: Sequence[InputOutputPair], base: InputOutputPair) -> Samples:
        baseline = pairs[0]
        training_pairs = [baseline] if len(pairs) == 1 else [baseline, base]
        return compute_drive_correction(self.x, training_pairs, base, periodic=self.periodic)

    def _scale_out_of_band(self, samples: Samples, gain: float) -> Samples:
        if self.passband is None:
            return samples
        frequency_hz = fft.fftfreq(len(samples), 1 / self.sample_rate_hz)
        is_out_of_band = (frequency_hz < self.passband.low_hz) | (frequency_hz > self.passband.high_hz)
        return np.asarray(fft.ifft(fft.fft(samples) * np.where(is_out_of_band, gain, 1)), np.complex128)
