"""Diagnostic codes of the signal processing primitives."""

from labdpd.core.diagnostics import DiagnosticCode


class DspCode(DiagnosticCode):
    """Sample arrays and alignment."""

    INVALID_SAMPLE_SHAPE = "invalid_sample_shape", "An array is not a vector. Pass one complex vector, as i + 1j * q."
    TOO_FEW_SAMPLES = "too_few_samples", "A signal is too short. The message gives the minimum length."
    NON_FINITE_SAMPLES = "non_finite_samples", "A signal contains NaN or infinity. Remove that segment, or recapture."
    ZERO_SIGNAL = "zero_signal", "A signal has no power. Check that RF was on, and check the cables."
    LENGTH_MISMATCH = "length_mismatch", "Two signals differ in length. Align them with `labdpd.align` first."
    ALIGNMENT_FAILED = (
        "alignment_failed",
        "The capture does not overlap its reference, or is uncorrelated with it. Check that both come from the same "
        "measurement.",
    )
