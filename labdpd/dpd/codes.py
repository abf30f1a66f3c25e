"""Diagnostic codes of predistorter training."""

from labdpd.core.diagnostics import DiagnosticCode


class DpdCode(DiagnosticCode):
    """Predistorter training."""

    TRAINING_PEAKS_LIMITED = "training_peaks_limited", "A training drive reached the peak limit. Lower the power."
    BEYOND_SATURATION = (
        "beyond_saturation",
        "The signal's peaks exceed the saturated power. Lower the output power, or set `signal.crest_factor`.",
    )
    TRAINING_GAIN_DRIFT = (
        "training_gain_drift",
        "The gain changed between two captures of one drive. Let the amplifier and the instruments warm up.",
    )
    ON_PERIOD_TOO_SHORT = (
        "on_period_too_short",
        "The bursts have too few samples to train a model. Use longer bursts, or record more of them.",
    )
    MODEL_NOT_TRACKABLE = (
        "model_not_trackable",
        "The model has no sample rate, channel plan or peak limit. Track a model that `linearize` returned.",
    )
