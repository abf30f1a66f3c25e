"""The options of model identification. Their defaults and their validation are declared only here."""

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from numbers import Integral
from typing import Literal, Self, get_args

from labdpd.core.errors import InputError
from labdpd.identification.adaptive_estimator import LEAST_SQUARES, validate_estimator
from labdpd.identification.selection.criteria import Stop, compute_tolerance_db
from labdpd.models.terms import Term

type SelectionName = Literal["domp", "hc", "ls"]
type Terms = Sequence[Term] | Literal["gmp"] | None

SELECTION_NAMES: tuple[SelectionName, ...] = get_args(SelectionName.__value__)

# These constants set the default model size. They are heuristic, with no recorded sensitivity study.
PA_MIN_GAIN_PER_DOUBLING_DB = 0.05
DPD_MIN_GAIN_PER_DOUBLING_DB = 0.7
DPD_DEFAULT_MAX_COEFFICIENTS = 128


@dataclass(frozen=True)
class FitOptions:
    """Validated options of model identification. `labdpd.fit` documents those that it shares.

    Attributes:
        selection: The term selector.
        terms: The candidate terms, "gmp", or None to derive them from the data.
        stop: The stopping criterion of the search.
        max_coefficients: The maximum number of complex coefficients.
        refine: Whether to regularize the search and, for DOMP, to exchange and prune terms.
        regularization: The ridge, relative to the energy of each term.
        estimator: The estimator of the final coefficients.
        size_penalty_db: The penalty p of pruning, which minimizes validation NMSE (dB) + p log2(coefficients).

    Raises:
        InputError: If an option is invalid, or two options conflict.
    """

    selection: SelectionName = "domp"
    _: KW_ONLY
    terms: Terms = None
    stop: Stop = "bic"
    max_coefficients: int | None = None
    refine: bool = True
    regularization: float = 0.0
    estimator: str = LEAST_SQUARES
    size_penalty_db: float = PA_MIN_GAIN_PER_DOUBLING_DB

    def __post_init__(self) -> None:
        self._validate_values()
        if self.explicit_terms is not None:
            self._validate_explicit_terms(self.explicit_terms)
        elif self.stop is None and self.max_coefficients is None and self.selection != "ls":
            raise InputError("With `stop=None` the search is unbounded. Set `max_coefficients` too.")

    @property
    def explicit_terms(self) -> Sequence[Term] | None:
        """The caller's list of terms, or None if the selector generates the candidates."""
        return None if self.terms is None or self.terms == "gmp" else self.terms

    @property
    def uses_pruning(self) -> bool:
        """Whether the error on validation samples determines the model size."""
        return self.selection == "domp" and self.refine and self.stop is not None

    def configure_for_predistorter(self) -> Self:
        """Return the options with a predistorter's size defaults, unless `max_coefficients` is set.

        The defaults favor a small model, because each coefficient of a predistorter costs hardware.
        """
        if self.max_coefficients is not None:
            return self
        return replace(
            self,
            size_penalty_db=DPD_MIN_GAIN_PER_DOUBLING_DB,
            max_coefficients=DPD_DEFAULT_MAX_COEFFICIENTS if self.uses_pruning else None,
        )

    def _validate_values(self) -> None:
        compute_tolerance_db(self.stop, sample_count=1)  # raises if `stop` is invalid
        validate_estimator(self.estimator)
        if self.selection not in SELECTION_NAMES:
            raise InputError(f"`selection` is {self.selection!r}. Use one of {', '.join(map(repr, SELECTION_NAMES))}.")
        limit = self.max_coefficients
        if limit is not None and not (isinstance(limit, Integral) and limit >= 1):
            raise InputError(f"`max_coefficients` is {limit!r}. Use an integer of at least 1, or omit it.")
        if not 0 <= self.regularization < math.inf:
            raise InputError(
                f"`regularization` is {self.regularization}. Use 0 or a small positive number, such as 1e-6."
            )

    def _validate_explicit_terms(self, terms: Sequence[Term]) -> None:
        remedy = "Use 'gmp', or a list of valid terms such as labdpd.gmp(5, 2)."
        if len(terms) == 0 or isinstance(terms, str):
            raise InputError(f"`terms` is {terms!r}. {remedy}")
        for term in terms:
            if not (isinstance(term, Term) and term.is_valid):
                raise InputError(f"`terms` contains {term!r}, which is not a valid Term. {remedy}")
        if self.selection == "hc":
            raise InputError("Hill climbing selects its own GMP structure. Omit `terms`, or use selection='domp'.")
        if self.selection == "ls" and self.max_coefficients is not None and len(terms) > self.max_coefficients:
            raise InputError(
                f"Least squares keeps all {len(terms)} terms, but `max_coefficients` is {self.max_coefficients}. Use "
                "fewer terms, or selection='domp'."
            )
