"""Diagnostic codes of models and model files."""

from labdpd.core.diagnostics import DiagnosticCode


class ModelCode(DiagnosticCode):
    """Models and model files."""

    INVALID_MODEL = (
        "invalid_model",
        "A model has no terms, a term out of range, or coefficients that do not match its terms. Fit it again.",
    )
    INVALID_MODEL_INPUT = (
        "invalid_model_input",
        "A model's input is not one vector of finite samples. Pass a complex vector without NaN or infinity.",
    )
    NOT_A_MODEL_FILE = (
        "not_a_model_file",
        "The file is not a labdpd model in JSON. Use a file from `labdpd fit` or from `models/` in a run directory.",
    )
    CORRUPT_MODEL_FILE = (
        "corrupt_model_file",
        "A key of the model file is missing, unknown or out of range. Restore the file, or fit the model again.",
    )
    INVALID_OPERATING_POINT = (
        "invalid_operating_point",
        "A joint model needs a value for each swept axis, and an ordinary model accepts none. Correct the options.",
    )
    OUTSIDE_TRAINED_RANGE = (
        "outside_trained_range",
        "A joint model is not extrapolated. `apply` and `export` refuse the point, and a run measures it with the "
        "coefficients of the nearest trained point. Train on a wider sweep.",
    )
    INVALID_JOINT_SWEEP = (
        "invalid_joint_sweep",
        "`dpd.joint` needs a sweep over power, carrier, bias or the signal, at one sample rate. Correct the sweep.",
    )
    JOINT_MODEL_MISMATCH = (
        "joint_model_mismatch",
        "The file has a joint model where an ordinary one is required, or the reverse. Give the other kind.",
    )
