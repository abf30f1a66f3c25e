"""Diagnostic codes of model identification."""

from labdpd.core.diagnostics import DiagnosticCode


class IdentificationCode(DiagnosticCode):
    """Model identification."""

    FIT_LENGTH_MISMATCH = "fit_length_mismatch", "`x` and `y` differ in length. Align them with `labdpd.align`."
    FIT_UNDERDETERMINED = (
        "fit_underdetermined",
        "Too few samples remain for the terms and their memory span. Record more samples, or use fewer terms.",
    )
    FIT_RANGE_SILENT = (
        "fit_range_silent",
        "A signal is zero except at its ends, which the fit excludes. Record a longer segment of it.",
    )
    TOO_MANY_CANDIDATES = "too_many_candidates", "The Gram matrix of the terms would exceed 1 GB. Use fewer terms."
    TARGET_UNCORRELATED = (
        "target_uncorrelated",
        "No candidate term correlates with the target. Check `terms`, `weights` and the alignment of the signals.",
    )
