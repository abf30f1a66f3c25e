"""The power servo, which scales a waveform until the amplifier delivers a target average power."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from labdpd.bench.codes import BenchCode
from labdpd.bench.rf.acquisition import CalibratedCapture
from labdpd.bench.rf.compression_guard import CompressionGuard
from labdpd.bench.rf.drive_limiter import LEVEL_RESOLUTION_DB
from labdpd.bench.rf.gain_check import MAX_DRIVE_STEP_DB, PowerReading
from labdpd.bench.rf.repeatability import MIN_CHANGE_COUNT
from labdpd.bench.rf.signal_chain import SignalChain
from labdpd.bench.rf.step_controller import FINE_RANGE_DB, StepController
from labdpd.core.decibels import convert_db_to_amplitude
from labdpd.core.errors import BenchFault, PowerUnreachableError
from labdpd.dsp.arrays import Samples, validate_samples
from labdpd.dsp.bursts import compute_active_power
from labdpd.dsp.power import compute_peak

type Predistorter = Callable[[Samples], Samples]

# Empirical, on the simulator. The full tolerance applies after MAX_FINE_ATTEMPTS misses within FINE_ATTEMPT_RANGE_DB.
FINE_TOLERANCE_RATIO = 4 / 9  # 0.02 dB at the default tolerance
FINE_ATTEMPT_RANGE_DB = 0.2
MAX_FINE_ATTEMPTS = 2
# A measured scatter between captures widens the tolerance, up to a limit beyond which rows are not comparable.
TOLERANCE_TO_SCATTER_RATIO = 1.5
MAX_TOLERANCE_DB = 0.2
MAX_STEP_COUNT = 30
PEAK_LIMIT_PROXIMITY = 0.99


@dataclass(frozen=True, eq=False, kw_only=True)
class ServoResult:
    """The final state of the power servo. Samples are in sqrt(mW).

    Attributes:
        signal: The scaled waveform before the predistorter, shape (N,).
        signal_rms: The RMS amplitude of `signal` over its on-period.
        drive: The waveform at the amplifier's input, shape (N,). Without a predistorter it equals `signal`.
        capture: The last capture, which is neither aligned nor averaged.
        is_peak_limited: Whether the drive's peaks reach `amplifier.max_input_peak`.
    """

    signal: Samples
    signal_rms: float
    drive: Samples
    capture: CalibratedCapture
    is_peak_limited: bool


class PowerServo:
    """Levels the output power of a signal chain.

    Attributes:
        step_count: The total number of servo steps.
        tolerance_db: The accepted error of the output power.
    """

    def __init__(self, chain: SignalChain, tolerance_db: float) -> None:
        self.tolerance_db = tolerance_db
        self.step_count = 0
        self._chain = chain
        self._limiter = chain.limiter
        self._guard = CompressionGuard(chain)
        self._slope = 1.0

    def level_waveform(self, waveform: Samples, target_power_dbm: float) -> ServoResult:
        """Level `waveform`, whose own scale is ignored. Each step changes only the generator's level.

        Raises:
            PowerUnreachableError: If the amplifier saturates or reaches `amplifier.max_compression`, if the drive
                reaches its limit, or if an earlier call did so at this bias and carrier below the target.
            BenchFault: If the power does not converge, or a check of the signal chain fails.
        """
        self._guard.start_leveling(waveform, target_power_dbm)
        try:
            return self._level_waveform(waveform, target_power_dbm)
        except PowerUnreachableError:
            self._guard.record_unreachable_power(waveform, target_power_dbm)
            raise

    def level_predistorted(self, signal: Samples, target_power_dbm: float, predistorter: Predistorter) -> ServoResult:
        """Level the input of `predistorter`. Each step costs an upload, so the full `tolerance_db` applies.

        The servo starts from the scale of `signal` if the last measured gain puts that within one step of the target.
        Otherwise it first levels `signal` without predistortion.

        Raises:
            PowerUnreachableError: If the amplifier saturates or reaches `amplifier.max_compression`.
            BenchFault: If the power does not converge, or a check of the signal chain fails.
        """
        self._guard.start_leveling(signal, target_power_dbm)
        initial_error_db = abs(self._chain.predict_output_dbm(signal) - target_power_dbm)
        if self._chain.last_reading is None or initial_error_db > MAX_DRIVE_STEP_DB:
            signal = self.level_waveform(signal, target_power_dbm).signal
        drift_db = self._chain.repeatability.drift_db
        controller = StepController(self._limiter.amplifier, target_power_dbm, slope=1.0, drift_db=drift_db)
        for _ in range(MAX_STEP_COUNT):
            predistorted = validate_samples(predistorter(signal), "The predistorted waveform")
            excess_db = self._chain.predict_output_dbm(predistorted) - target_power_dbm
            if excess_db > MAX_DRIVE_STEP_DB:  # a predistorter with gain must not overshoot the target
                error_db = -excess_db
                signal = signal * convert_db_to_amplitude(error_db)
                continue
            drive = self._limiter.limit_peaks(predistorted)
            headroom_db = self._limiter.compute_headroom_db(drive)
            if headroom_db < -LEVEL_RESOLUTION_DB:
                drive = drive * convert_db_to_amplitude(headroom_db)
            capture = self._measure_step(drive, target_power_dbm, capture_two_periods=True)
            error_db = target_power_dbm - capture.power_dbm
            if abs(error_db) <= self._widen_tolerance_db(self.tolerance_db):
                is_peak_limited = drive is not predistorted or self._is_at_limit(drive)
                return ServoResult(
                    signal=signal,
                    signal_rms=self._compute_rms(signal),
                    drive=drive,
                    capture=capture,
                    is_peak_limited=is_peak_limited,
                )
            if controller.detect_stall(error_db):
                capture = self._measure_repeatability(drive, controller)
            reading = PowerReading(self._chain.compute_drive_dbm(signal), capture.power_dbm)
            controller.update_slope(reading, self._chain.power_reference.correction_db)
            step_db = self._bound_step_db(controller.compute_step_db(reading), drive, capture, controller)
            signal = self._chain.scale_drive(signal, reading.drive_dbm + step_db)
        raise _build_convergence_error(target_power_dbm, error_db)

    def _level_waveform(self, waveform: Samples, target_power_dbm: float) -> ServoResult:
        chain = self._chain
        controller = StepController(
            self._limiter.amplifier, target_power_dbm, self._slope, chain.repeatability.drift_db
        )
        drive = self._chain.scale_drive(waveform, chain.compute_max_drive_dbm(waveform, target_power_dbm))
        if chain.last_reading:
            step_db = self._guard.limit_step_db(chain.last_reading, controller.compute_step_db(chain.last_reading))
            drive = self._chain.scale_drive(drive, chain.last_reading.drive_dbm + step_db)
        fine_attempt_count = 0
        for _ in range(MAX_STEP_COUNT):
            drive = drive * convert_db_to_amplitude(min(self._limiter.compute_headroom_db(drive), 0.0))
            is_near_target = chain.predict_output_dbm(drive) > target_power_dbm - FINE_RANGE_DB
            capture = self._measure_step(drive, target_power_dbm, capture_two_periods=is_near_target)
            error_db = target_power_dbm - capture.power_dbm
            tolerance_db = self.tolerance_db * (FINE_TOLERANCE_RATIO if fine_attempt_count < MAX_FINE_ATTEMPTS else 1)
            if is_near_target and abs(error_db) <= self._widen_tolerance_db(tolerance_db):
                self._slope = controller.slope
                return ServoResult(
                    signal=drive,
                    signal_rms=self._compute_rms(drive),
                    drive=drive,
                    capture=capture,
                    is_peak_limited=self._is_at_limit(drive),
                )
            if abs(error_db) < max(FINE_ATTEMPT_RANGE_DB, self.tolerance_db):
                fine_attempt_count += 1
            if controller.detect_stall(error_db):
                capture = self._measure_repeatability(drive, controller)
            reading = PowerReading(chain.compute_drive_dbm(drive), capture.power_dbm)
            controller.update_slope(reading, self._chain.power_reference.correction_db)
            if error_db > self.tolerance_db and self._limiter.compute_headroom_db(drive) < LEVEL_RESOLUTION_DB:
                raise controller.build_unreachable_error(reading, "the drive has reached amplifier.max_input_peak.")
            step_db = self._bound_step_db(controller.compute_step_db(reading), drive, capture, controller)
            drive = self._chain.scale_drive(drive, reading.drive_dbm + step_db)
        raise _build_convergence_error(target_power_dbm, error_db)

    def _bound_step_db(
        self, step_db: float, drive: Samples, capture: CalibratedCapture, controller: StepController
    ) -> float:
        """Return the part of a step from `drive` that keeps the bound on compression, or raise if none does."""
        if step_db <= 0:
            return step_db
        guard, reading = self._guard, PowerReading(self._chain.compute_drive_dbm(drive), capture.power_dbm)
        guard.update_max_gain(drive, reading, step_db, controller.slope)
        if (compression_db := guard.compute_compression_db(reading)) >= guard.max_compression_db:
            raise controller.build_unreachable_error(
                reading,
                f"the average gain is compressed by {compression_db:.1f} dB, and amplifier.max_compression is "
                f"{guard.max_compression_db:g} dB.",
            )
        return guard.limit_step_db(reading, step_db)

    def _measure_step(self, drive: Samples, target_power_dbm: float, *, capture_two_periods: bool) -> CalibratedCapture:
        self._chain.ramp_to_drive(drive, target_power_dbm)
        capture = self._chain.measure_output(drive, capture_two_periods=capture_two_periods)
        self.step_count += 1
        return capture

    def _measure_repeatability(self, drive: Samples, controller: StepController) -> CalibratedCapture:
        """Repeat the capture of `drive`, which separates drift and scatter from saturation. Return the last one."""
        for _ in range(MIN_CHANGE_COUNT):
            capture = self._chain.measure_output(drive, capture_two_periods=True)
        controller.set_drift(self._chain.repeatability.drift_db)
        return capture

    def _widen_tolerance_db(self, tolerance_db: float) -> float:
        scatter_db = self._chain.repeatability.scatter_db
        return max(tolerance_db, min(TOLERANCE_TO_SCATTER_RATIO * scatter_db, MAX_TOLERANCE_DB))

    def _compute_rms(self, signal: Samples) -> float:
        return math.sqrt(compute_active_power(signal, self._chain.active_mask))

    def _is_at_limit(self, drive: Samples) -> bool:
        return compute_peak(drive) > PEAK_LIMIT_PROXIMITY * self._limiter.max_peak


def _build_convergence_error(target_power_dbm: float, error_db: float) -> BenchFault:
    return BenchFault(
        f"The output power does not converge: after {MAX_STEP_COUNT} steps it is {abs(error_db):.2f} dB from "
        f"{target_power_dbm:+.1f} dBm. Let the amplifier warm up, increase bench.settling, and check the connectors.",
        code=BenchCode.SERVO_NOT_CONVERGED,
    )
