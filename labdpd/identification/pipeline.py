"""Model identification: term selection, then coefficient estimation."""

from collections.abc import Sequence
from dataclasses import replace

from labdpd.core.blas import limit_blas_threads
from labdpd.dsp.power import compute_rms
from labdpd.identification.adaptive_estimator import LEAST_SQUARES, estimate_adaptively
from labdpd.identification.dataset import RegressionDataset
from labdpd.identification.normal_equations import build_normal_equations
from labdpd.identification.options import FitOptions
from labdpd.identification.selection.selectors import SELECTORS
from labdpd.models.model import Model
from labdpd.models.terms import Term

# Bounds the search time. Heuristic.
DEFAULT_MAX_SEARCH_SAMPLES = 65536


@limit_blas_threads
def identify_model(
    dataset: RegressionDataset,
    options: FitOptions,
    initial_terms: Sequence[Term] = (),
    max_search_samples: int = DEFAULT_MAX_SEARCH_SAMPLES,
) -> Model:
    """Select terms, and estimate their coefficients on the whole dataset.

    Args:
        dataset: The regression problem.
        options: The selector, the estimator and their settings.
        initial_terms: An earlier selection, which DOMP tries as a starting point.
        max_search_samples: A DOMP search with pruning uses at most this many samples, those with the highest peaks.

    Returns:
        The model, with its search history.

    Raises:
        InputError: If there are too many terms for the dataset or for memory, or no term correlates with the target.
    """
    selector = SELECTORS[options.selection](
        dataset=dataset, options=options, initial_terms=initial_terms, max_search_samples=max_search_samples
    )
    selection = selector.select_terms()
    equations = selection.equations
    if equations is None:
        equations = build_normal_equations(dataset, selection.terms).add_ridge(selection.ridge)
    if options.estimator == LEAST_SQUARES:
        coefficients = equations.solve_coefficients()
        history = selection.history
    else:
        coefficients, learning_curve = estimate_adaptively(options.estimator, dataset, equations)
        history = replace(selection.history, estimator=options.estimator, learning_curve=learning_curve)
    return Model(
        terms=tuple(selection.terms),
        coefficients=coefficients,
        input_scale=dataset.scale,
        input_rms=compute_rms(dataset.active_input),
        search=history,
    )
