"""The repeatability of the output power, measured from consecutive captures of one drive."""

import math
from collections import deque
from collections.abc import Callable

from labdpd.bench.codes import BenchCode
from labdpd.bench.rf.acquisition import CalibratedCapture
from labdpd.bench.thresholds import MIN_GAIN_DRIFT_DB
from labdpd.core.decibels import convert_db_to_power
from labdpd.core.diagnostics import Diagnostic

# Heuristic. Two changes are those of a row with the default number of repeats.
MIN_CHANGE_COUNT = 2
MAX_CHANGE_COUNT = 4
SIGNIFICANCE_SIGMAS = 4.0


class RepeatabilityMonitor:
    """Separates the latest changes of the output power into a steady drift and a scatter.

    Args:
        report_diagnostic: Receives `gain_drift`.

    Attributes:
        drift_db: The mean change per capture, or 0 unless all changes are significant and have one sign.
    """

    def __init__(self, report_diagnostic: Callable[[Diagnostic], None]) -> None:
        self.drift_db = 0.0
        self._report_diagnostic = report_diagnostic
        self._changes_db: deque[float] = deque(maxlen=MAX_CHANGE_COUNT)
        self._previous: tuple[float, float] | None = None  # the attenuation and the power, without the samples

    @property
    def scatter_db(self) -> float:
        """The largest deviation of a change from `drift_db`, or 0 before the first change."""
        return max((abs(change_db - self.drift_db) for change_db in self._changes_db), default=0.0)

    def record_drive_change(self) -> None:
        """Exclude the change from the last capture to the next."""
        self._previous = None

    def record_capture(self, capture: CalibratedCapture) -> None:
        """Compare `capture` with the previous one, if that had the same drive and attenuation."""
        previous, self._previous = self._previous, (capture.attenuation_db, capture.power_dbm)
        if previous is None:
            return
        previous_attenuation_db, previous_power_dbm = previous
        if previous_attenuation_db != capture.attenuation_db:
            return
        changes_db = self._changes_db
        changes_db.append(capture.power_dbm - previous_power_dbm)
        # For N samples, the power of each capture has a relative variance of 2 / (N SNR).
        sigma_db = 10 / math.log(10) * math.sqrt(4 * convert_db_to_power(capture.noise_dbc) / len(capture.samples))
        threshold_db = max(MIN_GAIN_DRIFT_DB, SIGNIFICANCE_SIGMAS * sigma_db)
        is_steady = min(changes_db) > threshold_db or max(changes_db) < -threshold_db
        self.drift_db = sum(changes_db) / len(changes_db) if is_steady and len(changes_db) >= MIN_CHANGE_COUNT else 0.0
        if self.drift_db:
            message = (
                f"The gain drifts by {self.drift_db:+.3f} dB per capture at a constant drive. Each row reports the "
                "power of its own captures. Let the amplifier and the instruments warm up, or increase bench.settling."
            )
            self._report_diagnostic(Diagnostic(BenchCode.GAIN_DRIFT, message))
