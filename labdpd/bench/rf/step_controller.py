"""The step sizes of the power servo, and its detection of saturation. Powers are averages."""

import math
from dataclasses import replace

from labdpd.bench.codes import BenchCode
from labdpd.bench.rf.gain_check import MAX_DRIVE_STEP_DB, PowerReading, describe_gain_drift
from labdpd.config.schema.amplifier import AmplifierSettings
from labdpd.core.errors import BenchFault, PowerUnreachableError

# Empirical, on the simulated amplifiers. A slope is the change of output in dB per dB of drive.
SATURATED_SLOPE = 0.2
MIN_COARSE_SLOPE = 0.5
MAX_SLOPE = 2.0
MIN_SLOPE_SPAN_DB = 0.5  # over a smaller span, the noise of the readings dominates the slope
FINE_RANGE_DB = 1.0
COARSE_STEP_FRACTION = 0.97  # so that the servo approaches the target from below
MAX_OUTPUT_DROP_DB = 1.0
MAX_UNDERSHOOT_DB = 6.0  # a slope measured in compression overestimates a large downward step
MAX_CONVERGENCE_RATIO = 0.5  # of consecutive errors within FINE_RANGE_DB; a higher one is a stall


class StepController:
    """Computes drive steps toward a target output power by the secant method.

    Args:
        amplifier: The expected gain and its tolerance.
        target_power_dbm: The target output power.
        slope: The initial slope estimate.
        drift_db: The change of the gain from one reading to the next.

    Attributes:
        slope: The present slope estimate.
    """

    def __init__(
        self, amplifier: AmplifierSettings, target_power_dbm: float, slope: float, drift_db: float = 0.0
    ) -> None:
        self.slope = slope
        self._amplifier = amplifier
        self._target_power_dbm = target_power_dbm
        self._anchor: PowerReading | None = None
        self._drift_db = drift_db
        self._correction_db = 0.0
        self._previous_error_db = math.inf
        self._has_stalled = False

    def detect_stall(self, error_db: float) -> bool:
        """Record the error of a reading that missed the target. Return true the first time that it stops shrinking."""
        previous_db, self._previous_error_db = abs(self._previous_error_db), error_db
        if self._has_stalled or previous_db > FINE_RANGE_DB:
            return False
        self._has_stalled = abs(error_db) > MAX_CONVERGENCE_RATIO * previous_db
        return self._has_stalled

    def set_drift(self, drift_db: float) -> None:
        """Adopt a new estimate of the drift. If there is one, the earlier readings no longer give a slope."""
        self._drift_db = drift_db
        if drift_db:
            self._anchor = None

    def compute_step_db(self, reading: PowerReading) -> float:
        """Return the next change of drive, which is at most `MAX_DRIVE_STEP_DB`."""
        error_db = self._target_power_dbm - reading.output_dbm - self._drift_db
        if error_db > FINE_RANGE_DB:
            return min(COARSE_STEP_FRACTION * error_db / max(self.slope, MIN_COARSE_SLOPE), MAX_DRIVE_STEP_DB)
        return max(min(error_db / self.slope, FINE_RANGE_DB), error_db - MAX_UNDERSHOOT_DB)

    def update_slope(self, reading: PowerReading, correction_db: float = 0.0) -> None:
        """Update the slope estimate from a reading that missed the target.

        Args:
            reading: The reading.
            correction_db: The power sensor's correction in `reading`. Its change is not a change of the output.

        Raises:
            PowerUnreachableError: If the amplifier is saturated below the target.
            BenchFault: If the output fell as the drive rose.
        """
        is_below_target = reading.output_dbm < self._target_power_dbm
        if self._anchor:
            shift_db = self._drift_db + correction_db - self._correction_db
            self._anchor = replace(self._anchor, output_dbm=self._anchor.output_dbm + shift_db)
        self._correction_db = correction_db
        anchor = self._anchor = self._anchor or reading
        drive_change_db = reading.drive_dbm - anchor.drive_dbm
        output_change_db = reading.output_dbm - anchor.output_dbm
        if abs(drive_change_db) >= MIN_SLOPE_SPAN_DB:
            if drive_change_db > 0 and output_change_db < -MAX_OUTPUT_DROP_DB:
                raise BenchFault(
                    f"The output fell by {-output_change_db:.1f} dB as the drive rose. Check the cables and device.",
                    code=BenchCode.GAIN_JUMP,
                )
            slope = output_change_db / drive_change_db
            if is_below_target and slope < SATURATED_SLOPE:
                raise self.build_unreachable_error(
                    reading,
                    f"{abs(drive_change_db):.1f} dB more drive gave {abs(output_change_db):.2f} dB more output. The "
                    "amplifier is saturated, or bench.output_loss is understated.",
                )
            self._anchor = reading
            self.slope = min(max(slope, SATURATED_SLOPE), MAX_SLOPE)
        if is_below_target and reading.gain_db < self._amplifier.gain_db - self._amplifier.gain_tolerance_db:
            cause = (
                describe_gain_drift(self._drift_db) if self._drift_db < 0 else "The amplifier is in deep saturation."
            )
            raise self.build_unreachable_error(reading, f"the gain has fallen to {reading.gain_db:.1f} dB. {cause}")

    def build_unreachable_error(self, reading: PowerReading, cause: str) -> PowerUnreachableError:
        """Return the error for a target that cannot be reached from `reading` because of `cause`."""
        return PowerUnreachableError(
            f"Cannot reach {self._target_power_dbm:+.1f} dBm: at {reading.output_dbm:+.1f} dBm, {cause} "
            "Lower amplifier.output_power."
        )
