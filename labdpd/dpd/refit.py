"""Comparison of term selections on one capture, as in Becerra et al. (2020)."""

from dataclasses import replace

from labdpd.core.errors import InputError
from labdpd.dpd.learning_rules import PlainIlaRule
from labdpd.dpd.result import Linearization, LoopStopReason
from labdpd.identification.options import FitOptions
from labdpd.identification.pipeline import identify_model


def refit_post_inverse(result: Linearization, options: FitOptions) -> Linearization:
    """Fit another model on the capture that produced the best model of an `ila-plain` loop.

    Args:
        result: The result of that loop.
        options: How to identify the new model.

    Returns:
        `result` with the new model. Its `drive` and `history` remain those of the loop.

    Raises:
        InputError: If `result` has no `post_inverse_dataset`.
    """
    if result.model is None or result.post_inverse_dataset is None:
        raise InputError(
            "`result` has no post-inverse dataset. Pass the result of a loop with learning='ila-plain' that improved "
            "on the baseline."
        )
    refitted = identify_model(result.post_inverse_dataset, PlainIlaRule.configure_fit_options(options))
    model = replace(result.model, terms=refitted.terms, coefficients=refitted.coefficients, search=refitted.search)
    return replace(result, model=model, stop_reason=LoopStopReason.REFITTED)
