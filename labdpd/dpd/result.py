"""The results of predistorter training."""

from dataclasses import dataclass
from enum import StrEnum

from labdpd.core.diagnostics import Diagnostic
from labdpd.dsp.arrays import Samples
from labdpd.identification.dataset import RegressionDataset
from labdpd.identification.frequency_weighting import FrequencyWeighting
from labdpd.metrics.acpr import Acpr
from labdpd.models.model import Model


class LoopStopReason(StrEnum):
    """Why training ended. Each value is the template of the `stopped` text that results store; do not reword it."""

    ITERATION_LIMIT = "Made the {update_count} updates that were allowed."
    SMALL_PREDICTED_IMPROVEMENT = "Converged: another update promised under 0.7 dB."
    SMALL_MEASURED_IMPROVEMENT = "Converged: the last update changed the error by under 0.3 dB."
    SMALL_EXTRAPOLATED_IMPROVEMENT = "Converged: at the rate that the gains fall, the next is under 0.7 dB."
    REFITTED = "Fitted on the capture of the first selection, whose updates it shares."


@dataclass(frozen=True, kw_only=True)
class Iteration:
    """The metrics of one capture of the training signal.

    Attributes:
        update: The index of the update. Update 0 is the baseline, without predistortion.
        nmse_db: The NMSE of the output against the reference signal, with the complex gain removed.
        acpr_lower_dbc: The ACPR of the lower adjacent channel.
        acpr_upper_dbc: The ACPR of the upper adjacent channel.
        coefficients: The number of complex coefficients, or 0 for the baseline and for `ilc`.
        peak_db: The peak of the drive relative to the peak of `x`.
        is_peak_limited: Whether the drive reached the peak limit.
        is_best: Whether this iteration replaced the best one so far.
    """

    update: int
    nmse_db: float
    acpr_lower_dbc: float | None
    acpr_upper_dbc: float | None
    coefficients: int
    peak_db: float
    is_peak_limited: bool
    is_best: bool

    @property
    def acpr_dbc(self) -> float | None:
        """The higher of the lower and upper ACPR."""
        return Acpr(self.acpr_lower_dbc, self.acpr_upper_dbc).worst_dbc


@dataclass(frozen=True, eq=False, kw_only=True)
class Linearization:
    """The result of `linearize`.

    Attributes:
        model: The predistorter of the best iteration, or None for `ilc`, which learns only a waveform.
        drive: The drive of the best iteration, in the unit and with the length of `x`.
        history: One entry per capture, starting with the baseline.
        stop_reason: Why training ended.
        diagnostics: The conditions that were detected in the captures and in training.
        shortfall_db: How far the target peaks exceed the saturated output, or 0 if the amplifier is not saturated.
        raw_shortfall_db: How far the target peaks exceed the highest output, whatever the cause. It may be negative.
        post_inverse_dataset: For `ila-plain`, the dataset on which `model` was fitted. Otherwise None.
        target_dataset: With `keep_target`, the regression from `x` to `drive` plus the correction of its error.
        weighting: For `ila`, the frequency weights with which `model` was fitted. Otherwise None.
    """

    model: Model | None
    drive: Samples
    history: list[Iteration]
    stop_reason: LoopStopReason
    diagnostics: list[Diagnostic]
    shortfall_db: float
    raw_shortfall_db: float
    post_inverse_dataset: RegressionDataset | None
    target_dataset: RegressionDataset | None = None
    weighting: FrequencyWeighting | None = None

    @property
    def updates(self) -> int:
        """The number of drives that were measured after the baseline."""
        return len(self.history) - 1

    @property
    def stopped(self) -> str:
        """The stop reason as a sentence."""
        return self.stop_reason.format(update_count=self.updates)

    @property
    def findings(self) -> list[str]:
        """The message of each diagnostic."""
        return [diagnostic.message for diagnostic in self.diagnostics]

    @property
    def beyond_saturation(self) -> bool:
        """Whether the target peaks exceed the saturated output."""
        return self.shortfall_db > 0
