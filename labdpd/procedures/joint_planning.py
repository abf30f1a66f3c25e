"""The sweeps that one joint model can span, and the coordinates of their points."""

import math
from collections.abc import Collection
from pathlib import Path

from labdpd.config.issues import ValidationIssue
from labdpd.config.schema.setup import Setup
from labdpd.config.sweep_axes import read_axes
from labdpd.core.errors import InputError
from labdpd.models.codes import ModelCode
from labdpd.models.joint_model import POWER_AXIS
from labdpd.models.serialization import load_joint_model

# Keeps the model file below the size that `load_model` accepts: 256 points * 128 terms * 270 bytes is 9 MB.
MAX_JOINT_POINTS = 256
_COORDINATE_KEYS = (
    "amplifier.output_power",
    "carrier",
    "amplifier.drain.voltage",
    "amplifier.drain.quiescent_current",
)


def get_point_coordinates(setup: Setup, frequency_offset_hz: float) -> dict[str, float]:
    """Return the coordinates of a point's setup, whose stimulus retunes the bench by `frequency_offset_hz`."""
    drain = setup.amplifier.drain
    coordinates = {POWER_AXIS: setup.amplifier.output_power_dbm, "carrier_hz": setup.carrier_hz + frequency_offset_hz}
    return coordinates | ({"drain_v": drain.voltage_v, "quiescent_a": drain.quiescent_current_a} if drain else {})


def validate_joint_sweep(setup: Setup, sample_rates_hz: Collection[float]) -> list[ValidationIssue]:
    """Return the reasons why the joint model that `setup` trains or freezes cannot span its sweep."""
    if isinstance(setup.dpd.frozen, Path):
        return _validate_frozen_axes(setup, setup.dpd.frozen)
    if not setup.dpd.joint:
        return []
    axes, axis_issues = read_axes(setup.sweep)
    point_count = math.prod(map(len, axes.values()))
    messages = [
        f"one model cannot span sweep.{key}, which is neither an operating point nor a signal. Remove that axis."
        for key in axes
        if key not in _COORDINATE_KEYS and not key.startswith("signal.")
    ]
    if point_count == 1 and not axis_issues:
        messages.append(
            f"needs a sweep of at least two points, over the signal or {', '.join(_COORDINATE_KEYS)}. Add one, or "
            "remove `joint`."
        )
    if point_count > MAX_JOINT_POINTS:
        messages.append(f"the sweep has {point_count} points, and the limit is {MAX_JOINT_POINTS}. Use larger steps.")
    if len(sample_rates_hz) > 1:
        rates = ", ".join(f"{rate_hz / 1e6:g}" for rate_hz in sorted(sample_rates_hz))
        messages.append(
            f"a model is valid at one sample rate only, but the points play at {rates} MS/s. Set one "
            "signal.sample_rate, or one signal.resample_to for files."
        )
    return [ValidationIssue("dpd.joint", message, ModelCode.INVALID_JOINT_SWEEP) for message in messages]


def _validate_frozen_axes(setup: Setup, path: Path) -> list[ValidationIssue]:
    try:
        axes = load_joint_model(path).axes
    except InputError:  # an ordinary model has no axes, and an unreadable file is reported with the other checks
        return []
    coordinates = get_point_coordinates(setup, frequency_offset_hz=0.0)
    if all(name in coordinates for name, values in axes.items() if len(values) > 1):
        return []
    message = f"{path} is interpolated over the bias. Give its values in amplifier.drain."
    return [ValidationIssue("dpd.frozen", message, ModelCode.INVALID_OPERATING_POINT)]
