"""The base class of the stored schemas."""

from pydantic import BaseModel, ConfigDict

# The released key of each attribute whose name differs. Changing a key changes the stored format.
STORED_KEYS = {
    "capture_file": "capture",
    "capture_files": "captures",
    "coefficient_count": "coefficients",
    "completed_point_count": "after",
    "dominant_error": "limited_by",
    "drift_checks": "references",
    "hardware_message": "hardware",
    "has_drift": "drift",
    "exceeds_threshold": "drifted",
    "input_hashes": "inputs",
    "is_accepted": "used",
    "is_best": "kept",
    "is_confirmation": "confirmation",
    "is_peak_limited": "limited",
    "model_file": "model",
    "point_count": "points",
    "point_index": "point",
    "procedure": "kind",
    "step_index": "step",
    "stimulus_file": "payload",
    "stop_reason": "stopped",
    "sweep_values": "sweep",
    "update_count": "updates",
    "usage_counts": "cost",
    "waveform_file": "waveform",
}


class StoredRecord(BaseModel):
    """Base of the stored schemas. They are immutable, and serialize under the keys of `STORED_KEYS`."""

    model_config = ConfigDict(
        frozen=True,
        allow_inf_nan=False,
        alias_generator=lambda name: STORED_KEYS.get(name, name),
        validate_by_name=True,
        serialize_by_alias=True,
        from_attributes=True,
    )
