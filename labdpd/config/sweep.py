"""Expansion of a sweep into operating points, and the labels of those points."""

import itertools
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import PureWindowsPath

from pydantic import ValidationError

from labdpd.config.codes import ConfigCode
from labdpd.config.issues import ValidationIssue
from labdpd.config.key_index import get_setup_keys
from labdpd.config.merge import PATH_KEYS
from labdpd.config.schema.setup import Setup
from labdpd.config.schema.signal import SignalSettings
from labdpd.config.sweep_axes import SweepValue, read_axes
from labdpd.config.tree import get_value, merge_trees, replace_value
from labdpd.config.validation_errors import convert_validation_error
from labdpd.core.units import Unit

type Axes = Mapping[str, Sequence[SweepValue]]

_LABEL_SIGNIFICANT_DIGITS = 10


@dataclass(frozen=True)
class OperatingPoint:
    """One point of a sweep.

    Attributes:
        index: The zero-based position in the order of execution.
        setup: The complete setup of this point, without a sweep.
        values: The value of each swept key: a number in the base unit that `get_key_unit` returns, or text.
        coordinates: The zero-based index along each axis of the grid.
        axes: All values of each swept key, from which `label` distinguishes a file.
    """

    index: int
    setup: Setup
    values: dict[str, SweepValue]
    coordinates: tuple[int, ...]
    axes: Axes = field(default=frozendict(), repr=False)

    @property
    def label(self) -> str:
        """The swept values as text. It is empty for a setup without a sweep."""
        return format_point_label(self.values, self.axes)


def expand_sweep(setup: Setup) -> tuple[list[OperatingPoint], list[ValidationIssue]]:
    """Expand the sweep of `setup` into a grid in which the last key changes fastest.

    Returns:
        The valid points in the order of execution, and the issues of the invalid axes and points. A setup without a
        sweep has one point.
    """
    axes, issues = read_axes(setup.sweep)
    points = []
    grid = itertools.product(*(range(len(axis)) for axis in axes.values()))
    for index, coordinates in enumerate(grid):
        values = {key: axes[key][coordinate] for key, coordinate in zip(axes, coordinates, strict=True)}
        try:
            point_setup = build_point_setup(setup, values)
        except ValidationError as error:
            issues += [_assign_issue_to_axis(issue, axes) for issue in convert_validation_error(error)]
        else:
            points.append(
                OperatingPoint(index, point_setup, _normalize_choices(values, point_setup), coordinates, axes)
            )
    return points, issues + _validate_swept_training(setup, axes)


def build_point_setup(setup: Setup, values: Mapping[str, SweepValue]) -> Setup:
    """Return the setup of one operating point, without a sweep.

    Args:
        setup: The setup of the whole run.
        values: The value of each swept key. A number is in its base unit.

    Raises:
        pydantic.ValidationError: If the values make the setup invalid.
    """
    tree = replace_value(setup.to_document(), "sweep", {})
    for key, value in values.items():
        if isinstance(value, str):
            tree = replace_value(tree, key, value)
        else:
            unit = get_key_unit(key)
            tree = replace_value(tree, key, unit.format(value) if unit else int(value))
    if "signal.duplex" in values and setup.signal.duration_s == SignalSettings.model_fields["duration_s"].default:
        tree = merge_trees(tree, {"signal": {"duration": None}})  # TDD has another default
    return Setup.model_validate(tree)


def find_nearest_point(point: OperatingPoint, others: Iterable[OperatingPoint]) -> OperatingPoint | None:
    """Return the point of `others` with the smallest Manhattan distance to `point` in grid coordinates.

    A categorical axis has no order, so two different values on it are at distance 1. A tie goes to the highest index.
    The result is None if `others` is empty.
    """

    def compute_distance(other: OperatingPoint) -> int:
        distances = (abs(first - second) for first, second in zip(point.coordinates, other.coordinates, strict=True))
        return sum(
            min(distance, 1) if isinstance(value, str) else distance
            for distance, value in itertools.zip_longest(distances, point.values.values(), fillvalue=0)
        )

    return min(others, key=lambda other: (compute_distance(other), -other.index), default=None)


def get_key_unit(key: str) -> Unit | None:
    """Return the unit of the dotted `key`, or None for an integer or a categorical key."""
    return get_setup_keys()[key].unit


def collect_axes(point_values: Iterable[Mapping[str, SweepValue]]) -> dict[str, list[SweepValue]]:
    """Return the distinct values of each key in `point_values`, in the order of their first occurrence."""
    axes: dict[str, dict[SweepValue, None]] = {}
    for values in point_values:
        for key, value in values.items():
            axes.setdefault(key, {})[value] = None
    return {key: list(values) for key, values in axes.items()}


def format_value(key: str, value: SweepValue, axes: Axes = frozendict()) -> str:
    """Return a value of the dotted `key` as text, such as "50 mA".

    A number is rounded. A file has its name, and as many directories as distinguish it from the others in `axes`.
    """
    if isinstance(value, str):
        return _abbreviate_path(value, axes.get(key, ())) if key in PATH_KEYS else value
    unit = get_key_unit(key)
    return unit.format(float(f"{value:.{_LABEL_SIGNIFICANT_DIGITS}g}")) if unit else f"{value:.0f}"


def format_point_label(values: Mapping[str, SweepValue], axes: Axes = frozendict()) -> str:
    """Return swept values as text, such as "output_power 27 dBm, quiescent_current 50 mA"."""
    return ", ".join(f"{abbreviate_key(key, values)} {format_value(key, value, axes)}" for key, value in values.items())


def abbreviate_key(key: str, swept_keys: Iterable[str]) -> str:
    """Return the last component of the dotted `key` if it is unique among `swept_keys`, or else the whole key."""
    name = key.rpartition(".")[2]
    names = [swept_key.rpartition(".")[2] for swept_key in swept_keys]
    return name if names.count(name) == 1 else key


def _abbreviate_path(path: str, axis: Iterable[SweepValue]) -> str:
    # A Windows path accepts both separators, and a run may be reported on another system than it was measured on.
    parts = PureWindowsPath(path).parts
    others = [PureWindowsPath(str(other)).parts for other in axis if other != path]
    lengths = (length for length in range(1, len(parts)) if all(parts[-length:] != other[-length:] for other in others))
    length = next(lengths, None)
    return "/".join(parts[-length:]) if length else path


def _normalize_choices(values: Mapping[str, SweepValue], setup: Setup) -> dict[str, SweepValue]:
    """Return `values` with each choice as the point's `setup` spells it, such as "tm3.1a" for "TM3_1a"."""
    return {
        key: str(get_value(setup.to_document(), key))
        if isinstance(value, str) and get_setup_keys()[key].choices
        else value
        for key, value in values.items()
    }


def _assign_issue_to_axis(issue: ValidationIssue, swept_keys: Collection[str]) -> ValidationIssue:
    """Move the issue of a point to the axis of its key, or else to the whole sweep."""
    if issue.key in swept_keys:
        return replace(issue, key=f"sweep.{issue.key}")
    return replace(issue, key="sweep", message=f"{issue.key}: {issue.message}")


def _validate_swept_training(setup: Setup, swept_keys: Collection[str]) -> list[ValidationIssue]:
    """Return an issue for each swept key of `dpd` if no point after the first trains a predistorter."""
    if setup.dpd.row_names and not setup.dpd.frozen:
        return []
    cause = "dpd.frozen is set" if setup.dpd.frozen else "dpd.selection is none"
    message = f"has no effect, because {cause}. Remove the axis, or let each point train a predistorter."
    return [
        ValidationIssue(f"sweep.{key}", message, ConfigCode.CONFLICTING_KEYS)
        for key in swept_keys
        if key.startswith("dpd.")
    ]
