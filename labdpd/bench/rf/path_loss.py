"""The loss and the frequency response of a cable or attenuator path across the sampled band."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from labdpd.bench.codes import BenchCode
from labdpd.bench.tuning import Tuning
from labdpd.core.decibels import convert_db_to_amplitude, convert_nepers_to_db
from labdpd.core.errors import InputError
from labdpd.dsp.arrays import RealArray, Samples
from labdpd.dsp.filtering import apply_frequency_response
lazy from labdpd.formats.touchstone import read_s21

MAX_GAIN_DB = 0.5  # a calibrated through connection may read slightly above 0 dB
MAX_RIPPLE_DB = 20.0  # equalizing more would amplify noise into the result
FREQUENCY_TOLERANCE_HZ = 1.0  # absorbs rounding of the file's frequencies at the band edges


@dataclass(frozen=True, eq=False)
class PathLoss:
    """The transfer function of a path around one carrier.

    Attributes:
        loss_db: The loss at the carrier.
        frequencies: Baseband frequencies in cycles per sample, shape (K,), or None for a flat path.
        log_ripple: ln(S21) at `frequencies`, relative to the carrier and without the path's delay, or None.
    """

    loss_db: float
    frequencies: RealArray | None = None
    log_ripple: Samples | None = None

    @property
    def is_flat(self) -> bool:
        """Whether the loss is independent of frequency."""
        return self.log_ripple is None

    @property
    def min_loss_db(self) -> float:
        """The lowest loss in the band."""
        if self.log_ripple is None:
            return self.loss_db
        return self.loss_db - convert_nepers_to_db(self.log_ripple.real.max())

    def shift_center(self, offset_cycles: float) -> PathLoss:
        """Return the same path for samples whose 0 Hz is `offset_cycles` per sample above the carrier."""
        return self if self.frequencies is None else replace(self, frequencies=self.frequencies - offset_cycles)

    def equalize_ripple(self, samples: Samples) -> Samples:
        """Return periodic `samples` filtered by exp(-log_ripple). The loss at the carrier is not compensated."""
        frequencies, log_ripple = self.frequencies, self.log_ripple
        if frequencies is None or log_ripple is None:
            return samples
        return apply_frequency_response(samples, lambda cycles: np.exp(-np.interp(cycles, frequencies, log_ripple)))


def compute_path_loss(loss: float | Path, tuning: Tuning) -> PathLoss:
    """Return the transfer function of a path over the whole sampled band.

    Args:
        loss: A loss in dB, or a Touchstone file, which is never extrapolated.
        tuning: The carrier and the sample rate.

    Raises:
        InputError: If the file is invalid, does not cover the band, shows gain or has excessive ripple.
    """
    if not isinstance(loss, Path):
        return PathLoss(loss)
    half_span_hz = tuning.sample_rate_hz / 2
    frequencies_hz, s21 = _read_band(loss, tuning.carrier_hz - half_span_hz, tuning.carrier_hz + half_span_hz)
    frequencies = (frequencies_hz - tuning.carrier_hz) / tuning.sample_rate_hz
    log_s21 = np.log(np.abs(s21)) + 1j * compute_phase_ripple(frequencies, s21)
    log_s21_at_carrier = complex(np.interp(0.0, frequencies, log_s21))
    return PathLoss(-convert_nepers_to_db(log_s21_at_carrier.real), frequencies, log_s21 - log_s21_at_carrier)


def select_enclosing_points(frequencies_hz: RealArray, low_hz: float, high_hz: float) -> slice | None:
    """Return the shortest range of ascending frequencies that encloses a band, or None if they do not cover it."""
    first_index = np.searchsorted(frequencies_hz, low_hz + FREQUENCY_TOLERANCE_HZ, "right") - 1
    last_index = np.searchsorted(frequencies_hz, high_hz - FREQUENCY_TOLERANCE_HZ)
    return None if first_index < 0 or last_index == len(frequencies_hz) else slice(first_index, last_index + 1)


def _read_band(path: Path, low_hz: float, high_hz: float) -> tuple[RealArray, Samples]:
    """Return the frequencies and S21 of the points that enclose the band."""
    frequencies_hz, s21 = read_s21(path)
    band = select_enclosing_points(frequencies_hz, low_hz, high_hz)
    if band is None:
        raise InputError(
            f"{path} covers {frequencies_hz[0] / 1e6:g} to {frequencies_hz[-1] / 1e6:g} MHz, but the sampled band is "
            f"{low_hz / 1e6:g} to {high_hz / 1e6:g} MHz. Measure the path over that band, or give the loss in dB.",
            code=BenchCode.INVALID_PATH_LOSS,
        )
    magnitude = np.abs(s21[band])
    if not np.isfinite(magnitude).all() or magnitude.min() <= magnitude.max() * convert_db_to_amplitude(-MAX_RIPPLE_DB):
        raise InputError(
            f"S21 in {path} is missing, or varies by over {MAX_RIPPLE_DB:g} dB across the band. Measure the path "
            "from port 1 to port 2, without any filter.",
            code=BenchCode.INVALID_PATH_LOSS,
        )
    gain_db = convert_nepers_to_db(np.log(magnitude.max()))
    if gain_db > MAX_GAIN_DB:
        raise InputError(
            f"S21 in {path} has {gain_db:.1f} dB of gain, but a path must be passive. Check the sign and the option "
            "line, and count a preamplifier as part of the amplifier.",
            code=BenchCode.INVALID_PATH_LOSS,
        )
    return frequencies_hz[band], s21[band]


def compute_phase_ripple(frequencies: RealArray, s21: Samples) -> RealArray:
    """Return the unwrapped phase minus its linear fit, in radians."""
    # A long cable may rotate the phase by half a cycle per point, so the mean slope is removed before unwrapping.
    mean_slope = np.angle(np.vdot(s21[:-1], s21[1:])) / np.median(np.diff(frequencies))
    phase = np.unwrap(np.angle(s21 * np.exp(-1j * mean_slope * frequencies)))
    return np.asarray(phase - np.polyval(np.polyfit(frequencies, phase, 1), frequencies), dtype=np.float64)
