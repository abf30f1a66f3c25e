"""The repeatability and the gain drift of a bench, measured by playing the baseline's drive again."""

from collections.abc import Callable

import numpy as np

from labdpd.core.decibels import convert_amplitude_to_db
from labdpd.core.diagnostics import Diagnostic
from labdpd.dpd.codes import DpdCode
from labdpd.dpd.evaluation import DpdEvaluator, Observation
from labdpd.dsp.arrays import Samples
from labdpd.identification.interference import fit_compact_model

# These constants are heuristic. They were validated on the simulator.
MIN_GAIN_DRIFT_DB = 0.05  # between two captures of one drive; a smaller change is neither corrected nor reported
MIN_SUSPECTED_DRIFT_DB = 0.04  # above the error of the gain estimate, which is about 0.02 dB
MAX_GAIN_ESTIMATE_AMPLITUDE = 0.8  # relative to the baseline's peak, beyond which its model is not trained
MARGINAL_IMPROVEMENT_DB = 1.5  # a smaller change of the adjacent-channel error is compared with a repeated capture
REPEATABILITY_COVERAGE_FACTOR = 2.0  # applied to the largest difference between two captures of one drive


class RepeatabilityMonitor:
    """Separates the effect of a new drive from the variation of the bench.

    The baseline is measured again only if a capture's gain departs from a model of the baseline, or if its improvement
    is marginal. A stable bench therefore needs no additional capture.

    Args:
        measure_drive: Plays a drive, and returns the scored capture.
        evaluator: The evaluator of `measure_drive`.
        baseline: The observation without predistortion.
    """

    def __init__(
        self, measure_drive: Callable[[Samples], Observation], evaluator: DpdEvaluator, baseline: Observation
    ) -> None:
        self._measure_drive = measure_drive
        self._evaluator = evaluator
        self._baseline = baseline
        self._baseline_model = fit_compact_model(
            baseline.drive,
            baseline.output,
            baseline.valid_range,
            periodic=evaluator.periodic,
            active_mask=baseline.active_mask,
        )
        self._baseline_gain_db = self._estimate_gain_db(baseline)
        self._estimate_bias_db = 0.0
        self._repeats: list[Observation] = []
        self._capture_count = 0
        self._drift_db: float | None = None

    @property
    def repeatability_db(self) -> float:
        """The change of the adjacent-channel error that is not significant."""
        differences_db = [abs(repeat.adjacent_error_db - self._baseline.adjacent_error_db) for repeat in self._repeats]
        measured_db = REPEATABILITY_COVERAGE_FACTOR * max(differences_db, default=0.0)
        return max(measured_db, self._evaluator.statistical_uncertainty_db)

    def measure_update(self, drive: Samples) -> Observation:
        """Measure `drive`, and return the observation at the gain that the bench had at the baseline."""
        observation = self._measure_drive(drive)
        self._capture_count += 1
        gain_change_db = self._estimate_gain_db(observation) - self._baseline_gain_db
        is_suspect = self._drift_db is None and abs(gain_change_db - self._estimate_bias_db) > MIN_SUSPECTED_DRIFT_DB
        is_marginal = abs(observation.adjacent_error_db - self._baseline.adjacent_error_db) < MARGINAL_IMPROVEMENT_DB
        if is_suspect or (is_marginal and not self._repeats):
            self._repeat_baseline(gain_change_db)
        elif self._drift_db is not None:
            self._drift_db = gain_change_db - self._estimate_bias_db
        if self._drift_db is None:
            return observation
        return self._evaluator.remove_gain_drift(observation, gain_change_db - self._estimate_bias_db)

    def diagnose_drift(self) -> list[Diagnostic]:
        """Return a diagnostic if a repeated capture has confirmed a gain drift."""
        if self._drift_db is None:
            return []
        message = (
            f"The gain drifted by {self._drift_db:+.2f} dB in {self._capture_count} training captures. Training "
            "compensated for it, but the output power is not stable. Let the amplifier and the instruments warm up."
        )
        return [Diagnostic(DpdCode.TRAINING_GAIN_DRIFT, message)]

    def _repeat_baseline(self, estimated_change_db: float) -> None:
        repeat = self._measure_drive(self._baseline.drive)
        self._repeats.append(repeat)
        self._capture_count += 1
        change_db = self._estimate_gain_db(repeat) - self._baseline_gain_db
        # The remainder of the estimate is the amplifier's response to the higher peaks, as through trapping.
        self._estimate_bias_db = estimated_change_db - change_db * (self._capture_count - 1) / self._capture_count
        if self._drift_db is not None or abs(change_db) >= MIN_GAIN_DRIFT_DB:
            self._drift_db = change_db

    def _estimate_gain_db(self, observation: Observation) -> float:
        """Return the gain of the output relative to the prediction of the baseline's model, below compression."""
        model = self._baseline_model
        is_trained = np.abs(observation.drive) < MAX_GAIN_ESTIMATE_AMPLITUDE * model.input_scale
        probe = observation.select_valid(self._evaluator.x * is_trained)
        if not probe.any():  # a constant envelope
            probe = observation.select_valid(self._evaluator.x)
        predicted = observation.select_valid(model(observation.drive, periodic=self._evaluator.periodic))
        measured = observation.select_valid(observation.output)
        return convert_amplitude_to_db(float(abs(np.vdot(probe, measured) / np.vdot(probe, predicted))))
