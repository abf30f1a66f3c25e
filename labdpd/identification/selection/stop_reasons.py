"""Why a term search ended."""

from enum import StrEnum


class SearchStopReason(StrEnum):
    """Each value is the template of the `stopped` text that model files and results store. No code parses it."""

    ALL_TERMS_KEPT = "Least squares keeps every term."
    LOCAL_OPTIMUM = (
        "No neighbor of GMP{structure} within the size limit lowers the NMSE by {tolerance_db:.3g} dB per coefficient."
    )
    BELOW_TOLERANCE = (
        "DOMP stopped at {count} coefficients: the next lowered the NMSE by less than the {tolerance_db:.3g} dB that "
        "the {criterion} requires."
    )
    COEFFICIENT_LIMIT = "DOMP stopped at {count} coefficients: that is the size limit."
    CANDIDATES_EXHAUSTED = "DOMP stopped at {count} coefficients: no independent candidate was left."
    EXACT_FIT = "DOMP stopped at {count} coefficients: the fit is exact."
    PRUNED = "Refinement kept {count}: twice as many lower the NMSE by less than {size_penalty_db:g} dB."
