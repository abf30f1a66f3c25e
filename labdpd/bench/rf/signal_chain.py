"""The closed RF path: drive ramps, and captures that are checked for supply state, power, gain and SNR."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from labdpd.bench.bias.controller import BiasController
from labdpd.bench.codes import BenchCode
from labdpd.bench.instrument_set import InstrumentSet
from labdpd.bench.rf.acquisition import CalibratedCapture, CaptureController
from labdpd.bench.rf.drive_limiter import DriveLimiter
from labdpd.bench.rf.gain_check import MAX_DRIVE_STEP_DB, PowerReading, check_gain, is_gain_inflated_by_noise
from labdpd.bench.rf.power_reference import PowerReference
from labdpd.bench.rf.repeatability import RepeatabilityMonitor
from labdpd.core.cancellation import CancellationToken
from labdpd.core.decibels import convert_amplitude_to_db
from labdpd.core.errors import BenchFault
from labdpd.dsp.arrays import BoolArray, Samples
from labdpd.dsp.bursts import compute_active_power_db, compute_burst_offset_db, scale_to_active_power
from labdpd.dsp.power import compute_peak

# The first drive on an unverified bench is this far below the target. The upper bound keeps it above the noise.
MIN_COLD_START_BACKOFF_DB = 15.0
MAX_COLD_START_BACKOFF_DB = 30.0
RETUNE_BACKOFF_DB = 2 * MAX_DRIVE_STEP_DB  # after a change of tuning or bias on a verified bench
GAIN_RECHECK_THRESHOLD_DB = MAX_DRIVE_STEP_DB / 2
MIN_SNR_DB = 15.0  # at this SNR, noise adds 0.14 dB to the measured power
LEVEL_TOLERANCE_DB = 1e-6  # floating-point error


class SignalChain:
    """Plays drives and captures the response, raising the drive only in verified steps.

    Args:
        instruments: The connected drivers.
        limiter: The drive limiter.
        acquisition: The capture controller.
        bias: The bias controller, whose rails are checked after every capture.
        cancellation: Checked before every upload and capture.
        on_capture: Receives every valid capture, before the checks.

    Attributes:
        active_mask: The on-period of the present drive. Every power is an average over it.
        settling_s: The delay after each change of drive.
        last_reading: The last reading at the present tuning and bias. Set it to None when either changes.
        repeatability: The drift and the scatter of the output power.
        power_reference: The absolute scale of every capture.
    """

    def __init__(
        self,
        instruments: InstrumentSet,
        limiter: DriveLimiter,
        acquisition: CaptureController,
        bias: BiasController,
        cancellation: CancellationToken,
        on_capture: Callable[[CalibratedCapture], object],
    ) -> None:
        self.limiter = limiter
        self.active_mask: BoolArray = np.ones(0, bool)
        self.settling_s = 0.0
        self.last_reading: PowerReading | None = None
        self.repeatability = RepeatabilityMonitor(acquisition.report_diagnostic)
        self.power_reference = PowerReference(instruments.power_sensor)
        self._last_reading_at_any_tuning: PowerReading | None = None
        self._target_power_dbm = -np.inf
        self._instruments = instruments
        self._acquisition = acquisition
        self._bias = bias
        self._cancellation = cancellation
        self._on_capture = on_capture

    def discard_readings(self) -> None:
        """Treat the bench as unverified, so that the next drive ramps up as at a cold start."""
        self.last_reading = self._last_reading_at_any_tuning = None
        self.power_reference.discard_zero()

    def compute_drive_dbm(self, drive: Samples) -> float:
        """Return the average power of `drive` over the on-period."""
        return compute_active_power_db(drive, self.active_mask)

    def compute_drive_papr_db(self, drive: Samples) -> float:
        """Return the PAPR of `drive` over the on-period."""
        return convert_amplitude_to_db(compute_peak(drive)) - self.compute_drive_dbm(drive)

    def scale_drive(self, drive: Samples, power_dbm: float) -> Samples:
        """Return `drive` scaled to an average power of `power_dbm` over the on-period."""
        return scale_to_active_power(drive, self.active_mask, power_dbm)

    def predict_output_dbm(self, drive: Samples) -> float:
        """Return the output power for `drive` at the last measured gain, or else at the setup's gain."""
        gain_db = self.last_reading.gain_db if self.last_reading else self.limiter.amplifier.gain_db
        return self.compute_drive_dbm(drive) + gain_db

    def compute_max_drive_dbm(self, drive: Samples, target_power_dbm: float) -> float:
        """Return the highest average power at which `drive` may play next, on the way to an output power."""
        if self.last_reading:
            return self.last_reading.drive_dbm + MAX_DRIVE_STEP_DB
        if earlier := self._last_reading_at_any_tuning:
            return min(earlier.drive_dbm, target_power_dbm - earlier.gain_db) - RETUNE_BACKOFF_DB
        # If possible, start so low that the analyzer and the sensor survive a missing attenuator.
        amplifier = self.limiter.amplifier
        receivers = (self._instruments.analyzer, self._instruments.power_sensor)
        damage_dbm = min(receiver.max_input_dbm for receiver in receivers if receiver)
        harmless_dbm = damage_dbm - self.compute_drive_papr_db(drive) - amplifier.gain_tolerance_db
        # Below the setup's output power the amplifier is less compressed, so its gain may exceed the setup's.
        gain_margin_db = min(max(amplifier.output_power_dbm - target_power_dbm, 0.0), amplifier.gain_tolerance_db)
        output_dbm = min(target_power_dbm - MIN_COLD_START_BACKOFF_DB - gain_margin_db, harmless_dbm)
        return max(output_dbm, target_power_dbm - MAX_COLD_START_BACKOFF_DB) - amplifier.gain_db

    def ramp_to_drive(self, drive: Samples, target_power_dbm: float) -> None:
        """Play `drive`, through checked intermediate levels if it is more than one step above the last reading.

        Raises:
            DriveLimitError: If `drive` exceeds a limit. Nothing is played then.
        """
        self.limiter.check_drive(drive)
        self._target_power_dbm = target_power_dbm
        drive_dbm = self.compute_drive_dbm(drive)
        while (max_drive_dbm := self.compute_max_drive_dbm(drive, target_power_dbm)) < drive_dbm - LEVEL_TOLERANCE_DB:
            reduced_drive = self.scale_drive(drive, max_drive_dbm)
            self._play_and_settle(reduced_drive)
            self.measure_output(reduced_drive, capture_two_periods=False)
        self._play_and_settle(drive)

    def measure_output(self, drive: Samples, *, capture_two_periods: bool) -> CalibratedCapture:
        """Capture the response to `drive`, which is playing, and check the supplies, the sensor, the gain and the SNR.

        Raises:
            BenchFault: If a check fails.
        """
        capture = self._acquire_capture(drive, capture_two_periods=capture_two_periods)
        deviation_db = abs(capture.power_dbm - self.predict_output_dbm(drive))
        has_gain_changed = self.last_reading is not None and deviation_db > GAIN_RECHECK_THRESHOLD_DB
        comparison = self.power_reference.comparison
        if not capture_two_periods and (has_gain_changed or (comparison and comparison.is_implausible)):
            # A noise burst can hide in a single period, and must not cause a fault.
            capture = self._acquire_capture(drive, capture_two_periods=True)
        self._bias.check_regulation()
        self.power_reference.raise_if_implausible()
        reading = PowerReading(self.compute_drive_dbm(drive), capture.power_dbm)
        if is_gain_inflated_by_noise(self.limiter.amplifier, reading, capture.noise_dbm):
            _check_snr(self._target_power_dbm - capture.noise_dbm)  # a ramp may start in the noise, but not end there
        else:
            check_gain(self.limiter.amplifier, reading, self.last_reading, self.repeatability.drift_db)
        if capture_two_periods:
            _check_snr(-capture.noise_dbc)
        self.last_reading = self._last_reading_at_any_tuning = reading
        self.repeatability.record_capture(capture)
        for diagnostic in self.power_reference.diagnose_comparison() if capture_two_periods else ():  # not in a ramp
            self._acquisition.report_diagnostic(diagnostic)
        return capture

    def _play_and_settle(self, drive: Samples) -> None:
        self._cancellation.raise_if_cancelled()
        self.repeatability.record_drive_change()
        self.power_reference.request_reading()
        self.limiter.play_drive(drive)
        self._cancellation.sleep(self.settling_s, self._instruments.clock)

    def _acquire_capture(self, drive: Samples, *, capture_two_periods: bool) -> CalibratedCapture:
        self._cancellation.raise_if_cancelled()
        # A short overlap falls on a burst or on a gap by chance, and their noise estimates are not comparable.
        capture_two_periods = capture_two_periods or not self.active_mask.all()
        sensor_mw = self.power_reference.measure_if_due(len(drive))
        capture = self._acquisition.acquire_capture(len(drive), capture_two_periods=capture_two_periods)
        # The capture is not aligned, so its on-period power follows from its mean power and the drive's duty cycle.
        burst_offset_db = compute_burst_offset_db(drive, self.active_mask)
        if sensor_mw is not None:
            self.power_reference.update_correction(sensor_mw, capture, len(drive), burst_offset_db)
        capture = self.power_reference.apply_correction(replace(capture, power_dbm=capture.power_dbm + burst_offset_db))
        self._on_capture(capture)
        return capture


def _check_snr(snr_db: float) -> None:
    if snr_db < MIN_SNR_DB:
        raise BenchFault(
            f"The output's SNR is {snr_db:.1f} dB, below the minimum of {MIN_SNR_DB:g} dB. Raise the output power, or "
            "check for interference, oscillation, excess attenuation or an unlocked reference.",
            code=BenchCode.SNR_TOO_LOW,
        )
