"""Stability bounds, and the error that reports a diverged filter."""

import numpy as np

from labdpd.adaptive.algorithms import ErrorFunction, StepNormalization
from labdpd.adaptive.codes import AdaptiveCode
from labdpd.adaptive.state import Array, State
from labdpd.core.errors import InputError

# A mode of eigenvalue L decays only if |1 - step L| < 1. A normalized update has L <= 1.
_MAX_NORMALIZED_STEP = 2.0


class Divergence(InputError):  # noqa: N818 (released name)
    """An adaptive filter diverged, or would diverge with its step size. The `state` argument is unchanged.

    Attributes:
        max_step: An upper bound on the stable step size, or None if theory gives none for the rule.
    """

    default_code = AdaptiveCode.FILTER_DIVERGED

    def __init__(self, message: str, *, code: str | None = None, max_step: float | None = None) -> None:
        super().__init__(message, code=code)
        self.max_step = max_step


def check_step_size(state: State) -> None:
    """Check the step size against the bounds that are known before filtering.

    They are 2 for a normalized rule, and 2 / max eig(R_u) for steepest descent.

    Raises:
        Divergence: If the step size reaches the bound.
    """
    if state.rule.family == "steepest":
        max_eigenvalue = float(np.linalg.eigvalsh(state.auxiliary_arrays[0])[-1])
    elif state.rule.normalization is not StepNormalization.NONE:
        max_eigenvalue = 1.0
    else:
        return
    step = state.settings["step"]
    if step * max_eigenvalue >= _MAX_NORMALIZED_STEP:
        max_step = _MAX_NORMALIZED_STEP / max_eigenvalue
        raise Divergence(
            f"Rule {state.rule.name!r} would diverge with a step of {step:g}. Reduce `step` below the stability bound "
            f"of {max_step:.3g}.",
            code=AdaptiveCode.UNSTABLE_STEP_SIZE,
            max_step=max_step,
        )


def build_divergence_error(state: State, inputs: Array, sample_index: int) -> Divergence:
    """Return the error for a filter that diverged.

    Args:
        state: The state before the block.
        inputs: The input values of the block, from which the trace of R_u is estimated.
        sample_index: The index at which divergence was detected, counted over all blocks.
    """
    rule = state.rule
    settings = state.settings
    if rule.family in ("rls", "qr"):
        return Divergence(
            f"Rule {rule.name!r} lost numerical precision at sample {sample_index} with a forgetting factor of "
            f"{settings['forgetting']:g}: the regressors are ill-conditioned, or zero for too long. Use 'qr-rls', or "
            "increase `eps` or `forgetting`.",
            code=AdaptiveCode.RLS_PRECISION_LOST,
        )

    cause = f"Rule {rule.name!r} diverged at sample {sample_index} with a step of {settings['step']:g}."
    if rule.error_function is not ErrorFunction.LINEAR:
        return Divergence(f"{cause} It has no closed-form stability bound. Reduce `step` by a factor of 10.")
    max_step = _MAX_NORMALIZED_STEP
    if rule.normalization is StepNormalization.NONE:
        covariance_trace = len(state.weights) * float(np.mean(np.abs(inputs) ** 2))
        max_step /= covariance_trace + settings.get("leak", 0)
    return Divergence(
        f"{cause} The stability bound is at most {max_step:.3g}, and lower for correlated or high-PAPR input. Reduce "
        "`step` well below it.",
        max_step=max_step,
    )
