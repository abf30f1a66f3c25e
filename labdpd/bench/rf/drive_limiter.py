"""The drive limiter: the only code that uploads a drive, sets its level or switches RF on."""

from dataclasses import dataclass

import numpy as np

from labdpd.bench.codes import BenchCode
from labdpd.bench.rf.path_loss import PathLoss
from labdpd.bench.tuning import Tuning
from labdpd.config.schema.amplifier import AmplifierSettings
from labdpd.core.decibels import convert_amplitude_to_db, convert_db_to_amplitude
from labdpd.core.errors import BenchFault
from labdpd.dsp.arrays import Samples, iterate_blocks
from labdpd.dsp.bursts import compute_burst_offset_db, detect_active_mask
from labdpd.dsp.peak_limiting import compute_analog_envelope, limit_analog_peaks
from labdpd.dsp.power import compute_power_db, compute_rms
from labdpd_instruments.interfaces import Generator

LEVEL_RESOLUTION_DB = 0.01  # what `Generator.set_level` guarantees
ROUNDING_TOLERANCE = 1e-9  # relative floating-point error after rescaling a waveform
MAX_RIPPLE_ITERATIONS = 3  # arbitrary; any remaining excess lowers the whole waveform


class DriveLimitError(BenchFault):
    """A drive exceeds the amplifier's limits. It was not sent, so the bench remains usable."""


@dataclass(frozen=True, eq=False)
class NormalizedWaveform:
    """A waveform at unit RMS over its whole period.

    Attributes:
        samples: The waveform.
        analog_papr_db: The peak power of its analog envelope, which includes peaks between samples. If it is
            higher, that of the equalized waveform: a leveling pulse is a carrier at that power, unaffected by ripple.
        burst_offset_db: The power of its on-period.
    """

    samples: Samples
    analog_papr_db: float
    burst_offset_db: float


class DriveLimiter:
    """Keeps every drive within the amplifier's limits. Drives are in sqrt(mW) at the amplifier's input.

    Args:
        generator: The generator, with RF off.
        amplifier: The limits.

    Attributes:
        amplifier: The limits. After a change, `tune_generator` re-arms the generator's own limit.
        carrier_hz: The generator's frequency, or 0 before `tune_generator`.
        upload_count: The number of waveforms uploaded.
        active_drive: The drive that is playing, or None with RF off.
    """

    def __init__(self, generator: Generator, amplifier: AmplifierSettings) -> None:
        self.amplifier = amplifier
        self.carrier_hz = 0.0
        self.upload_count = 0
        self.active_drive: Samples | None = None
        self._generator = generator
        self._input_loss = PathLoss(0.0)
        self._sample_rate_hz = 0.0
        self._relative_passband = 1.0
        self._armed_limit_dbm: float | None = None
        self._level_dbm: float | None = None
        self._uploaded: NormalizedWaveform | None = None
        self._last_analyzed: NormalizedWaveform | None = None
        self._equalizer_gain_db = 0.0
        self._is_locked = False

    @property
    def max_peak(self) -> float:
        """The largest permitted amplitude, with a margin for the rounding of the level."""
        return convert_db_to_amplitude(self.amplifier.max_input_peak_dbm - 2 * LEVEL_RESOLUTION_DB)

    @property
    def max_average_dbm(self) -> float:
        """The average drive that saturates the amplifier continuously, even at the lowest permitted gain."""
        return self.amplifier.saturated_power_dbm - self.amplifier.gain_db + self.amplifier.gain_tolerance_db

    def tune_generator(self, tuning: Tuning, input_loss: PathLoss) -> None:
        """Switch RF off, arm the generator's own level limit, and set the carrier."""
        self.disable_rf()
        # The limit is the peak value, because a generator may apply it to either the average or the peak.
        limit_dbm = self.amplifier.max_input_peak_dbm + input_loss.loss_db
        if limit_dbm != self._armed_limit_dbm:
            self._generator.prepare(limit_dbm)
            self._armed_limit_dbm = limit_dbm
            self._level_dbm = self._uploaded = None
        self._generator.tune(tuning.carrier_hz)
        self.carrier_hz = tuning.carrier_hz
        if tuning.sample_rate_hz != self._sample_rate_hz or not (input_loss.is_flat and self._input_loss.is_flat):
            self._uploaded = self._last_analyzed = None
        self._input_loss = input_loss
        self._sample_rate_hz = tuning.sample_rate_hz
        self._relative_passband = self._generator.bandwidth_hz(tuning.sample_rate_hz) / tuning.sample_rate_hz

    def compute_headroom_db(self, drive: Samples) -> float:
        """Return the gain that would bring `drive` to the nearer of the peak and average limits."""
        waveform = self._normalize_drive(drive)
        peak_bound_dbm = convert_amplitude_to_db(self.max_peak) - waveform.analog_papr_db
        return min(peak_bound_dbm, self.max_average_dbm - waveform.burst_offset_db) - compute_power_db(drive)

    def limit_peaks(self, drive: Samples) -> Samples:
        """Return `drive` itself if its analog envelope is within `max_peak`, else a copy with reduced peaks."""
        if self._compute_peak(drive) <= self.max_peak * (1 + ROUNDING_TOLERANCE):
            return drive
        if self._input_loss.is_flat:
            return limit_analog_peaks(drive, self.max_peak, self._relative_passband)
        # Equalization moves the peaks, so the threshold falls until those of the equalized waveform fit too.
        threshold = self.max_peak
        for _ in range(MAX_RIPPLE_ITERATIONS):
            limited = limit_analog_peaks(drive, threshold, self._relative_passband)
            scale = self.max_peak / self._compute_peak(limited)
            if scale >= 1:
                return limited
            threshold = scale * min(threshold, self._compute_analog_peak(limited))
        return scale * limited

    def check_drive(self, drive: Samples) -> None:
        """Raise `DriveLimitError` if the analog peak or the on-period average of `drive` exceeds its limit."""
        waveform, mean_dbm = self._normalize_drive(drive), compute_power_db(drive)
        peak_dbm = mean_dbm + waveform.analog_papr_db
        average_dbm = mean_dbm + waveform.burst_offset_db
        # The negated comparisons also reject NaN.
        if not peak_dbm + LEVEL_RESOLUTION_DB <= self.amplifier.max_input_peak_dbm:
            raise DriveLimitError(
                f"A waveform with a peak of {peak_dbm:+.2f} dBm was not played: amplifier.max_input_peak is "
                f"{self.amplifier.max_input_peak_dbm:g} dBm. Lower the drive, or limit its peaks.",
                code=BenchCode.PEAK_DRIVE_LIMIT,
            )
        if not average_dbm <= self.max_average_dbm + LEVEL_RESOLUTION_DB:
            raise DriveLimitError(
                f"A waveform with an average of {average_dbm:+.1f} dBm was not played: above "
                f"{self.max_average_dbm:+.1f} dBm the amplifier saturates continuously. Lower the drive, or check "
                "amplifier.gain and amplifier.saturated_power.",
                code=BenchCode.AVERAGE_DRIVE_LIMIT,
            )

    def play_drive(self, drive: Samples) -> None:
        """Check `drive`, upload it unless only its level has changed, set the level, and switch RF on."""
        self.raise_if_locked()
        self.check_drive(drive)
        waveform = self._normalize_drive(drive)
        if waveform is not self._uploaded:
            self._upload_waveform(waveform)
        level_dbm = round(compute_power_db(drive) + self._equalizer_gain_db + self._input_loss.loss_db, 2)
        if level_dbm != self._level_dbm:
            self._generator.set_level(level_dbm)
            self._level_dbm = level_dbm
        if self.active_drive is None:
            self._generator.connection.guard.check_permission()  # a third-party driver may not use `Link`
            self._generator.set_rf(True)
        self.active_drive = drive

    def disable_rf(self) -> None:
        """Switch RF off, if a drive is playing."""
        if self.active_drive is not None:
            self._generator.set_rf(False)
            self.active_drive = None

    def reset_state(self) -> None:
        """Discard the cached state of the generator, after a shutdown has switched RF off. It does no I/O."""
        self.active_drive = self._armed_limit_dbm = self._level_dbm = self._uploaded = None

    def lock_output(self) -> None:
        """Reject every later drive, because a shutdown removes the bias. It does no I/O."""
        self._is_locked = True
        self._uploaded = self._last_analyzed = None  # releases their samples before a report is written

    def raise_if_locked(self) -> None:
        """Raise `BenchFault` if `lock_output` has been called."""
        if self._is_locked:
            raise BenchFault("The bench is shut down. Call labdpd.open_bench again.", code=BenchCode.BENCH_CLOSED)

    def _upload_waveform(self, waveform: NormalizedWaveform) -> None:
        self.disable_rf()  # so that a waveform never plays at the level of the previous one
        equalized = self._input_loss.equalize_ripple(waveform.samples)
        self._uploaded = self._level_dbm = None
        self._equalizer_gain_db = compute_power_db(equalized)
        self._generator.load(equalized, self._sample_rate_hz)
        self._uploaded = waveform
        self.upload_count += 1

    def _compute_peak(self, drive: Samples) -> float:
        return compute_rms(drive) * convert_db_to_amplitude(self._normalize_drive(drive).analog_papr_db)

    def _compute_analog_peak(self, samples: Samples) -> float:
        return float(compute_analog_envelope(samples, self._relative_passband).max())

    def _normalize_drive(self, drive: Samples) -> NormalizedWaveform:
        """Return the same object for drives that differ only in level, which saves the envelope and the upload."""
        rms = compute_rms(drive)
        for cached in (self._uploaded, self._last_analyzed):
            if cached and _is_scaled_copy(drive, cached.samples, rms):
                return cached
        samples = drive / rms
        peak = self._compute_analog_peak(samples)
        if not self._input_loss.is_flat:
            peak = max(peak, self._compute_analog_peak(self._input_loss.equalize_ripple(samples)))
        burst_offset_db = compute_burst_offset_db(samples, detect_active_mask(samples))
        self._last_analyzed = NormalizedWaveform(samples, convert_amplitude_to_db(peak), burst_offset_db)
        return self._last_analyzed


def _is_scaled_copy(drive: Samples, samples: Samples, scale: float) -> bool:
    """Return whether `drive` is `scale` times `samples`. Blocks avoid temporaries of the length of a frame."""
    return len(drive) == len(samples) and all(
        np.abs(drive[block] - scale * samples[block]).max() < ROUNDING_TOLERANCE * scale
        for block in iterate_blocks(len(drive))
    )
