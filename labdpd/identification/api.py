"""`labdpd.fit`: identification of a behavioral model from an input and an output array."""

import numpy as np
from numpy.typing import ArrayLike

from labdpd.core.errors import InputError
from labdpd.dsp.arrays import RealArray, validate_samples
from labdpd.dsp.power import compute_peak
from labdpd.identification.codes import IdentificationCode
from labdpd.identification.dataset import RegressionDataset, get_max_tap_offset
from labdpd.identification.interference import remove_interference
from labdpd.identification.options import FitOptions, SelectionName, Terms
from labdpd.identification.pipeline import identify_model
from labdpd.identification.selection.criteria import Stop
from labdpd.metrics.validation import resolve_active_mask
from labdpd.models.model import Model
from labdpd.models.terms import compute_memory_span

MIN_INPUT_SAMPLES = 64
MIN_FIT_SAMPLES = 32  # after the samples at both ends have been excluded


def fit(  # noqa: PLR0913
    x: ArrayLike,
    y: ArrayLike,
    *,
    terms: Terms = FitOptions.terms,
    selection: SelectionName = FitOptions.selection,
    stop: Stop = FitOptions.stop,
    max_coefficients: int | None = FitOptions.max_coefficients,
    refine: bool = FitOptions.refine,
    weights: ArrayLike | None = None,
    regularization: float = FitOptions.regularization,
    estimator: str = FitOptions.estimator,
    periodic: bool = False,
    active_mask: ArrayLike | None = None,
) -> Model:
    """Identify a sparse model such that model(x) approximates y.

    With X_k the regressor of term k, the coefficients h of the selected terms minimize

        |y - X h|^2 + regularization * sum over k of |X_k h_k|^2,

    where each norm is weighted by `weights`. For a predistorter use `linearize`: `fit(y, x)` fits the capture noise.

    Args:
        x: The complex input, shape (samples,) with at least 64 samples, in any unit.
        y: The output, with the shape of `x` and aligned to it; see `align`.
        terms: The candidate terms: a list such as `gmp` returns, or "gmp" for the largest GMP that hill climbing
            visits. By default, DOMP derives its candidates from the data, and "ls" uses a standard GMP.
        selection: "domp" (doubly orthogonal matching pursuit), "hc" (hill climbing over GMP structures) or "ls"
            (least squares on every term).
        stop: The stopping criterion: "bic", "aic", the NMSE reduction in dB required per coefficient, or None to
            continue up to `max_coefficients`.
        max_coefficients: The maximum number of complex coefficients. A search also selects at most one per four
            samples, and by default at most 1000.
        refine: Whether to add a small ridge to the search and, for DOMP, to exchange terms and prune the model on
            validation samples. Without `weights`, pruning first removes slow phase and spurs from `y`.
        weights: The non-negative weight of each sample's squared error, with the shape of `x`.
        regularization: The ridge, relative to the energy of each term.
        estimator: The estimator of the final coefficients: "ls", or an adaptive rule such as "nlms" or "rls".
        periodic: Whether the arrays are one period of a loop. Otherwise the samples at both ends, whose history is
            unknown, are excluded.
        active_mask: The on-period of a burst signal, with the shape of `x`. By default it is detected in `x`. The gaps
            and the transients next to them are excluded, and the search omits DC terms, which would fill the gaps.

    Returns:
        The model, in the units of `x` and `y`. Its `search` attribute records how the terms were selected.

    Raises:
        InputError: If an option is invalid, or the arrays are too short, silent, not finite or unequal in length.
    """
    options = FitOptions(
        selection,
        terms=terms,
        stop=stop,
        max_coefficients=max_coefficients,
        refine=refine,
        regularization=regularization,
        estimator=estimator,
    )
    x = validate_samples(x, "x", MIN_INPUT_SAMPLES)
    y = validate_samples(y, "y", MIN_INPUT_SAMPLES)
    if len(y) != len(x):
        raise InputError(
            f"`x` has {len(x)} samples and `y` has {len(y)}. Pass labdpd.align(x, y).samples as `y`.",
            code=IdentificationCode.FIT_LENGTH_MISMATCH,
        )
    sample_range = range(len(x)) if periodic else _exclude_memory_span(len(x), options)
    for name, samples in (("x", x), ("y", y)):
        if not samples[sample_range.start : sample_range.stop].any():
            raise InputError(
                f"`{name}` is zero from index {sample_range.start} to {sample_range.stop - 1}, the range of the fit. "
                "Record a longer segment of the signal.",
                code=IdentificationCode.FIT_RANGE_SILENT,
            )
    mask = resolve_active_mask(x, active_mask)
    if options.uses_pruning and weights is None:
        y = remove_interference(x, y, periodic=periodic, active_mask=mask)
    dataset = RegressionDataset(
        x=x,
        y=y,
        sample_ranges=(sample_range,),
        scale=compute_peak(x),
        periodic=periodic,
        weights=None if weights is None else _validate_weights(weights, len(x)),
    ).restrict_to_bursts(mask)
    if dataset.sample_count < MIN_FIT_SAMPLES:
        raise InputError(
            f"The on-period of `x` has {dataset.sample_count} samples without its edges, and the fit requires "
            f"{MIN_FIT_SAMPLES}. Record longer bursts, or correct `active_mask`.",
            code=IdentificationCode.FIT_UNDERDETERMINED,
        )
    return identify_model(dataset, options)


def _exclude_memory_span(sample_count: int, options: FitOptions) -> range:
    """Return the indices at which no term reads beyond either end of the input."""
    if options.explicit_terms is None:
        history_length = lookahead = get_max_tap_offset(sample_count)
    else:
        history_length, lookahead = compute_memory_span(options.explicit_terms)
    sample_range = range(history_length, sample_count - lookahead)
    if len(sample_range) < MIN_FIT_SAMPLES:
        raise InputError(
            f"`terms` span {history_length + lookahead + 1} of the {sample_count} samples, which leaves fewer than "
            f"{MIN_FIT_SAMPLES} to fit on. Record more samples, or use shorter delays.",
            code=IdentificationCode.FIT_UNDERDETERMINED,
        )
    return sample_range


def _validate_weights(values: ArrayLike, sample_count: int) -> RealArray:
    weights = np.asarray(values, np.float64)
    if weights.shape != (sample_count,):
        raise InputError(f"`weights` has shape {weights.shape}. Use one weight per sample, shape ({sample_count},).")
    if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.any()):
        raise InputError(
            f"`weights` range from {weights.min()} to {weights.max()}. Use finite, non-negative weights that are not "
            "all zero."
        )
    return weights
