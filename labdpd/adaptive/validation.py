"""Validation of the arguments of `adapt`."""

import math
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from labdpd.adaptive.algorithms import Rule
from labdpd.adaptive.codes import AdaptiveCode
from labdpd.adaptive.state import Array, State
from labdpd.core.errors import InputError


class _ValidRange(NamedTuple):
    contains: Callable[[float], bool]
    description: str


_POSITIVE = _ValidRange(lambda value: 0 < value < math.inf, "positive and finite")
_NON_NEGATIVE = _ValidRange(lambda value: 0 <= value < math.inf, "non-negative and finite")
_SETTING_RANGES = {
    "step": _POSITIVE,
    "forgetting": _ValidRange(lambda value: 0 < value <= 1, "above 0 and at most 1, such as 0.999"),
    "eps": _NON_NEGATIVE,
    "leak": _NON_NEGATIVE,
    "mix": _ValidRange(lambda value: 0 <= value <= 1, "from 0 to 1"),
    "smoothing": _ValidRange(lambda value: 0 <= value < 1, "at least 0 and below 1, such as 0.99"),
    "gamma": _POSITIVE,
}


def validate_signals(
    rule: Rule, regressors: ArrayLike, desired: ArrayLike | None, *, has_delay_line: bool
) -> tuple[Array, Array]:
    """Return `regressors` and `desired` as arrays. For a blind rule, the desired response is zero.

    Raises:
        InputError: If an array has the wrong shape or is not finite, or `desired` does not suit the rule.
    """
    code = AdaptiveCode.INVALID_FILTER_DATA
    inputs = np.asarray(regressors)
    if inputs.ndim != (1 if has_delay_line else 2):
        raise InputError(
            f"`regressors` has shape {inputs.shape}. Pass a matrix with one row per sample, or a vector with `taps`.",
            code=code,
        )
    if rule.transposed and not has_delay_line:
        raise InputError(
            f"Rule {rule.name!r} requires a delay line. Pass the signal as `regressors`, and set `taps`.", code=code
        )
    if rule.blind and desired is not None:
        raise InputError(f"Rule {rule.name!r} is blind. Pass None as `desired`.", code=code)
    if not rule.blind and desired is None:
        raise InputError(
            f"`desired` is None, but rule {rule.name!r} is not blind. Pass one value per sample.", code=code
        )

    targets = np.zeros(len(inputs)) if desired is None else np.asarray(desired)
    if targets.shape != (len(inputs),):
        raise InputError(
            f"`desired` has shape {targets.shape}. Pass one value per sample, shape ({len(inputs)},).", code=code
        )
    for name, values in (("regressors", inputs), ("desired", targets)):
        # The energy is finite only if every value is, and computing it allocates no mask.
        if values.dtype.kind not in "biufc" or not np.isfinite(np.vdot(values, values)):
            raise InputError(f"`{name}` contains NaN, infinity or non-numeric values. Remove those samples.", code=code)
    return inputs, targets


def validate_settings(rule: Rule, settings: Mapping[str, float]) -> dict[str, float]:
    """Return `settings` with float values.

    Raises:
        InputError: If the rule does not accept a setting, or a value is out of range.
    """
    accepted_names = [*rule.defaults, "gamma"] if rule.blind else list(rule.defaults)
    for name, value in settings.items():
        if name not in accepted_names:
            raise InputError(
                f"Rule {rule.name!r} has no setting `{name}`. It accepts {', '.join(accepted_names)}.",
                code=AdaptiveCode.INVALID_FILTER_SETTING,
            )
        # RLS starts from P = I / eps.
        valid_range = _POSITIVE if name == "eps" and rule.family in ("rls", "qr") else _SETTING_RANGES[name]
        if not valid_range.contains(value):
            raise InputError(
                f"`{name}` is {value}. It must be {valid_range.description}.", code=AdaptiveCode.INVALID_FILTER_SETTING
            )
    return {name: float(value) for name, value in settings.items()}


def validate_state(state: State, rule: Rule, inputs: Array, weights: ArrayLike | None) -> None:
    """Check that a call can continue from `state`.

    Raises:
        InputError: If the rule, the structure or the number of weights differs, or `weights` is given as well.
    """
    code = AdaptiveCode.FILTER_STATE_MISMATCH
    if state.rule != rule:
        raise InputError(f"`state` belongs to rule {state.rule.name!r}, not {rule.name!r}. Keep the rule.", code=code)
    if state.delay_line is None and inputs.shape[1:] != state.weights.shape:
        raise InputError(
            f"`state` belongs to a regressor matrix with {len(state.weights)} columns, but `regressors` has shape "
            f"{inputs.shape}. Keep the number of columns, and omit `taps`.",
            code=code,
        )
    if weights is not None:
        raise InputError("`state` already contains the weights. Pass either `state` or `weights`.", code=code)
