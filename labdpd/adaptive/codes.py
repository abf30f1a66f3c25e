"""Diagnostic codes of the adaptive filters."""

from labdpd.core.diagnostics import DiagnosticCode


class AdaptiveCode(DiagnosticCode):
    """Adaptive filters."""

    UNKNOWN_ADAPTIVE_RULE = "unknown_adaptive_rule", "No adaptive rule has this name. The message lists the rules."
    INVALID_FILTER_SETTING = (
        "invalid_filter_setting",
        "A setting is out of range, or the rule does not accept it. The message gives the valid values.",
    )
    INVALID_FILTER_DATA = (
        "invalid_filter_data",
        "An array is missing, has the wrong shape, or is not finite. The message names the argument.",
    )
    FILTER_STATE_MISMATCH = (
        "filter_state_mismatch",
        "`state` belongs to another filter. Keep the rule, the structure and the number of weights between blocks.",
    )
    UNSTABLE_STEP_SIZE = "unstable_step_size", "`step` exceeds the stability bound. The message gives the bound."
    FILTER_DIVERGED = "filter_diverged", "The output of an adaptive filter grew without bound. Reduce `step`."
    RLS_PRECISION_LOST = (
        "rls_precision_lost",
        "The regressors are ill-conditioned, or zero for too long. Use `qr-rls`, or raise `eps` or `forgetting`.",
    )
