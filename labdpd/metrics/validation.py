"""Argument checks of the public metrics. They are cheap enough for the learning loop."""

import math

import numpy as np
from numpy.typing import ArrayLike

from labdpd.core.errors import InputError
from labdpd.dsp.arrays import BoolArray, Samples, validate_samples
from labdpd.dsp.bursts import detect_active_mask
from labdpd.dsp.codes import DspCode
from labdpd.dsp.power import compute_energy


def validate_signal(values: ArrayLike, name: str, min_length: int = 1) -> Samples:
    """Return `values` as a complex vector, without a copy if it already is one.

    Args:
        values: A vector, or a matrix with one row or one column.
        name: The parameter name for error messages.
        min_length: The minimum number of samples.

    Raises:
        InputError: If `values` is not numeric, has another shape, is too short, is all zeros, or is not finite.
    """
    samples = _convert_to_complex(values, name)
    # One dot product detects NaN, infinity and all zeros, at a fraction of the cost of testing every sample.
    if samples.ndim == 1 and len(samples) >= min_length and 0 < compute_energy(samples) < math.inf:
        return samples
    return validate_samples(samples, f"`{name}`", min_length)


def validate_signal_pair(
    reference: ArrayLike, measured: ArrayLike, names: tuple[str, str] = ("reference", "measured"), min_length: int = 1
) -> tuple[Samples, Samples]:
    """Apply `validate_signal` to two signals, and require equal lengths.

    Args:
        reference: The first signal.
        measured: The second signal.
        names: Their parameter names for error messages.
        min_length: The minimum number of samples.

    Raises:
        InputError: If either signal is invalid, or their lengths differ.
    """
    reference = validate_signal(reference, names[0], min_length)
    measured = validate_signal(measured, names[1], min_length)
    if len(reference) != len(measured):
        raise InputError(
            f"`{names[0]}` has {len(reference):,} samples and `{names[1]}` has {len(measured):,}. "
            "Align them with `labdpd.align` first.",
            code=DspCode.LENGTH_MISMATCH,
        )
    return reference, measured


def resolve_active_mask(samples: Samples, active_mask: ArrayLike | None) -> BoolArray:
    """Return `active_mask` as a boolean vector, or the on-period detected in `samples` if it is None.

    Raises:
        InputError: If the mask does not have the shape of `samples`, or selects nothing.
    """
    if active_mask is None:
        return detect_active_mask(samples)
    mask = np.asarray(active_mask, dtype=bool)
    if mask.shape != samples.shape or not mask.any():
        raise InputError(
            f"`active_mask` has shape {mask.shape} and {np.count_nonzero(mask)} true values. Give one value for each "
            f"of the {len(samples):,} samples, true in the on-period."
        )
    return mask


def validate_frequency(value_hz: float, name: str) -> None:
    """Raise `InputError` unless the parameter `name` is a positive, finite frequency."""
    if not 0 < value_hz < math.inf:
        raise InputError(f"`{name}` is {value_hz:g}. Give a positive frequency in Hz.")


def _convert_to_complex(values: ArrayLike, name: str) -> Samples:
    try:
        return np.asarray(values, dtype=np.complex128)
    except (TypeError, ValueError) as error:
        remedy = "Pass its `samples` attribute." if hasattr(values, "samples") else "Give a vector of complex samples."
        raise InputError(f"`{name}` of type {type(values).__name__} is not a numeric array. {remedy}") from error
