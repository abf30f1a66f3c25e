"""The catalog of adaptive rules: each one's recursion, error function, step normalization and settings."""

import re
from dataclasses import dataclass
from enum import IntEnum
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from labdpd.adaptive.codes import AdaptiveCode
from labdpd.core.errors import InputError


class ErrorFunction(IntEnum):
    """The function f in the LMS-family update w += mu u^H f. The members from `CMA_2_2` on are blind.

    Attributes:
        LINEAR: e
        MIXED_NORM: e (mix + (1 - mix) |e|^2)
        CMA_2_2: z (gamma - |z|^2)
        CMA_1_2: gamma z / |z| - z
        REDUCED_CONSTELLATION: gamma (sign Re z + j sign Im z) - z
        MULTIMODULUS: Re z (gamma - (Re z)^2) + j Im z (gamma - (Im z)^2)
    """

    LINEAR = 0
    MIXED_NORM = 1
    CMA_2_2 = 2
    CMA_1_2 = 3
    REDUCED_CONSTELLATION = 4
    MULTIMODULUS = 5


class StepNormalization(IntEnum):
    """The divisor of the step size.

    Attributes:
        NONE: 1
        ENERGY: eps + ||u||^2
        POWER: eps + K p, where p is an exponential moving average of the input power.
    """

    NONE = 0
    ENERGY = 1
    POWER = 2


@dataclass(frozen=True)
class Rule:
    """An adaptive algorithm.

    Attributes:
        name: The canonical name.
        defaults: The default of each setting that the rule accepts. A blind rule also accepts `gamma`.
        family: The recursion that implements the rule.
        error_function: The error function, in the LMS family.
        normalization: The divisor of the step size, in the LMS family.
        transposed: Whether the FIR filter has the transposed form, with the delays between the adders.
    """

    name: str
    defaults: dict[str, float]
    family: Literal["lms", "steepest", "rls", "qr"] = "lms"
    error_function: ErrorFunction = ErrorFunction.LINEAR
    normalization: StepNormalization = StepNormalization.NONE
    transposed: bool = False

    @property
    def blind(self) -> bool:
        """Whether the rule adapts without a desired response."""
        return self.error_function >= ErrorFunction.CMA_2_2


# The defaults are heuristic, for regressors of about unit power. Steps are powers of two, which are shifts in hardware.
_LMS_DEFAULTS = {"step": 2.0**-7}
_BLIND_DEFAULTS = {"step": 2.0**-10}
_RLS_DEFAULTS = {"forgetting": 1.0, "eps": 1e-6}

RULES = {
    rule.name: rule
    for rule in (
        Rule("steepest", _LMS_DEFAULTS, family="steepest"),
        Rule("lms", _LMS_DEFAULTS),
        Rule("nlms", {"step": 0.5, "eps": 1e-12}, normalization=StepNormalization.ENERGY),
        Rule("pnlms", {"step": 0.25, "eps": 1e-12, "smoothing": 0.99}, normalization=StepNormalization.POWER),
        Rule("leaky", _LMS_DEFAULTS | {"leak": 1e-3}),
        Rule("lmf", _LMS_DEFAULTS, error_function=ErrorFunction.MIXED_NORM),
        Rule("lmmn", _LMS_DEFAULTS | {"mix": 0.5}, error_function=ErrorFunction.MIXED_NORM),
        Rule("nclms", _LMS_DEFAULTS, transposed=True),
        Rule("cma2-2", _BLIND_DEFAULTS, error_function=ErrorFunction.CMA_2_2),
        Rule("cma1-2", _BLIND_DEFAULTS, error_function=ErrorFunction.CMA_1_2),
        Rule(
            "ncma",
            {"step": 2.0**-6, "eps": 1e-12},
            error_function=ErrorFunction.CMA_1_2,
            normalization=StepNormalization.ENERGY,
        ),
        Rule("rca", _BLIND_DEFAULTS, error_function=ErrorFunction.REDUCED_CONSTELLATION),
        Rule("mma", _BLIND_DEFAULTS, error_function=ErrorFunction.MULTIMODULUS),
        Rule("rls", _RLS_DEFAULTS, family="rls"),
        Rule("qr-rls", _RLS_DEFAULTS, family="qr"),
    )
}
"""Every rule by its canonical name. `adapt` gives their update equations."""

_CANONICAL_NAMES = {name.replace("-", ""): name for name in RULES} | {
    "steepestdescent": "steepest",
    "powernormalised": "pnlms",
    "powernormalized": "pnlms",
    "noncanonical": "nclms",
    "cma": "cma2-2",
}


def find_rule(name: str) -> Rule:
    """Look up a rule by its name or an alias, ignoring case, punctuation and a trailing "LMS".

    Raises:
        InputError: If no rule has that name.
    """
    normalized_name = re.sub(r"[\W_]", "", name.lower())
    for key in (normalized_name, normalized_name.removesuffix("lms")):
        if key in _CANONICAL_NAMES:
            return RULES[_CANONICAL_NAMES[key]]
    raise InputError(
        f"Unknown adaptive rule {name!r}. Use one of {', '.join(RULES)}.", code=AdaptiveCode.UNKNOWN_ADAPTIVE_RULE
    )


def dispersion(rule: str, constellation: ArrayLike) -> float:
    """Return the dispersion constant gamma, with which a blind rule converges to the scale of a constellation.

    | Rule | gamma |
    |---|---|
    | `cma2-2` | E[abs(s)^4] / E[abs(s)^2] |
    | `cma1-2`, `ncma` | E[abs(s)^2] / E[abs(s)] |
    | `rca` | E[abs(s)^2] / E[abs(Re s) + abs(Im s)] |
    | `mma` | E[(Re s)^4] / E[(Re s)^2] |

    Args:
        rule: The name of a blind rule.
        constellation: The equiprobable symbols s, real or complex, of any shape.

    Raises:
        InputError: If `rule` is unknown or not blind, or the denominator of gamma is zero or not finite.
    """
    symbols = np.asarray(constellation)
    magnitude = np.abs(symbols)
    in_phase = np.abs(symbols.real)
    match find_rule(rule).error_function:
        case ErrorFunction.CMA_2_2:
            numerator, denominator = magnitude**4, magnitude**2
        case ErrorFunction.CMA_1_2:
            numerator, denominator = magnitude**2, magnitude
        case ErrorFunction.REDUCED_CONSTELLATION:
            numerator, denominator = magnitude**2, in_phase + np.abs(symbols.imag)
        case ErrorFunction.MULTIMODULUS:
            numerator, denominator = in_phase**4, in_phase**2
        case _:
            raise InputError(
                f"Rule {rule!r} is not blind, so it accepts no `constellation`. Pass `desired` only.",
                code=AdaptiveCode.INVALID_FILTER_SETTING,
            )
    if not 0 < denominator.sum() < np.inf:
        raise InputError(
            f"`constellation` defines no dispersion constant for rule {rule!r}. Pass finite, nonzero symbols.",
            code=AdaptiveCode.INVALID_FILTER_DATA,
        )
    return float(numerator.mean() / denominator.mean())
