"""The history of a term search, which a model carries for reports."""

from dataclasses import KW_ONLY, dataclass

type SizeErrorPoint = tuple[int, float]
"""A coefficient count and an NMSE in dB."""


@dataclass(frozen=True)
class SearchHistory:
    """How a model was identified. A curve is empty if its method was not used.

    Attributes:
        selection: The selector: "domp", "hc" or "ls".
        sample_count: The number of samples M that the search used.
        tolerance_db: The NMSE reduction required per coefficient, or None if there was no stopping criterion.
        stopped: Why the search ended, as text for display.
        pursuit: The training NMSE after each DOMP step.
        neighbors: Every GMP structure that hill climbing fitted.
        optima: The GMP structures that hill climbing moved to, in order.
        structure: The last of those structures, as the arguments of `gmp`.
        held_out: The validation NMSE of each model size that pruning evaluated.
        estimator: The estimator of the final coefficients.
        learning_curve: For an adaptive estimator, pairs of the samples processed and the NMSE in dB.
    """

    selection: str
    sample_count: int
    tolerance_db: float | None
    stopped: str
    _: KW_ONLY
    pursuit: tuple[SizeErrorPoint, ...] = ()
    neighbors: tuple[SizeErrorPoint, ...] = ()
    optima: tuple[SizeErrorPoint, ...] = ()
    structure: tuple[int, ...] = ()
    held_out: tuple[SizeErrorPoint, ...] = ()
    estimator: str = "ls"
    learning_curve: tuple[tuple[int, float], ...] = ()
