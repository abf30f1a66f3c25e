"""Parsing of `optimize.variables`, and the points at which a search is validated before any bias is applied."""

import itertools
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from pydantic import ValidationError

from labdpd.config.codes import ConfigCode
from labdpd.config.issues import ValidationIssue
from labdpd.config.key_index import get_setup_keys
from labdpd.config.merge import BOUND_KEYS
from labdpd.config.schema.setup import Setup
from labdpd.config.sweep import OperatingPoint, build_point_setup, format_point_label, format_value, get_key_unit
from labdpd.config.sweep_axes import read_axes
from labdpd.config.tree import get_value
from labdpd.config.validation_errors import convert_input_error, convert_validation_error
from labdpd.core.errors import InputError

POWER_KEY = "amplifier.output_power"
MAX_VARIABLE_COUNT = 8  # each doubles the number of corners to validate
# Most values between two valid ones are invalid, or unrelated to them.
DISCRETE_KEYS = frozenset(
    f"signal.{name}" for name in ("bandwidth", "sample_rate", "subcarrier_spacing", "duration", "seed", "resample_to")
)

_VARIABLES_KEY = "optimize.variables"
_EXAMPLE = "{min: 27 dBm, max: 38 dBm}"


class Bounds(NamedTuple):
    """The range of a variable and its first value, in the base unit of its key."""

    minimum: float
    maximum: float
    start: float


def read_bounds(setup: Setup) -> tuple[dict[str, Bounds], list[ValidationIssue]]:
    """Return the bounds of each valid variable by its dotted key, and the issues of the others."""
    bounds, issues = {}, []
    for key, specification in setup.optimize.variables.items() if setup.optimize else ():
        try:
            minimum, maximum = _parse_bounds(key, specification)
        except InputError as error:
            issues.append(convert_input_error(f"{_VARIABLES_KEY}.{key}", error))
        else:
            bounds[key] = Bounds(minimum, maximum, _select_start(setup, key, minimum, maximum))
    return bounds, issues


def list_bound_points(setup: Setup) -> tuple[list[OperatingPoint], list[ValidationIssue]]:
    """Return the start of the search and then each corner of its bounds, and every reason not to search."""
    bounds, issues = read_bounds(setup)
    issues += _validate_search(setup)
    if issues:
        return [], issues
    corners = itertools.product(*((item.minimum, item.maximum) for item in bounds.values()))
    points: list[OperatingPoint] = []
    issues_by_key: dict[str, ValidationIssue] = {}
    for corner in ([item.start for item in bounds.values()], *corners):
        values = dict(zip(bounds, corner, strict=True))
        try:
            points.append(OperatingPoint(len(points), build_point_setup(setup, values), {**values}, ()))
        except ValidationError as error:
            for issue in convert_validation_error(error):
                issues_by_key.setdefault(issue.key, _assign_issue_to_variable(issue, values))
    return points, list(issues_by_key.values())


def _parse_bounds(key: str, specification: object) -> tuple[float, float]:
    bounds = specification if isinstance(specification, dict) else {}
    setup_key = get_setup_keys().get(key)
    if setup_key and setup_key.is_sweepable:
        if key in DISCRETE_KEYS or not setup_key.is_numeric:
            message = "takes only discrete values, so it cannot be a variable. Optimize once for each value."
            raise InputError(message, code=ConfigCode.KEY_NOT_SWEEPABLE)
        if bounds.keys() != BOUND_KEYS:
            raise InputError(f"needs exactly `min` and `max`, as in {_EXAMPLE}.", code=ConfigCode.INVALID_VALUE)
    minimum, maximum = _parse_values(key, [bounds.get("min"), bounds.get("max")])
    if minimum >= maximum:
        raise InputError(
            f"min ({format_value(key, minimum)}) is not below max ({format_value(key, maximum)}). Correct the bounds, "
            "or set a constant value outside `optimize`.",
            code=ConfigCode.VALUE_OUT_OF_RANGE,
        )
    return minimum, maximum


def _parse_values(key: str, values: list[object]) -> list[float]:
    """Parse `values` as a sweep of `key` does, which also checks that the key is sweepable."""
    axes, issues = read_axes({key: values})
    if issues:
        raise InputError(issues[0].message, code=issues[0].code)
    return [float(value) for value in axes[key]]


def _select_start(setup: Setup, key: str, minimum: float, maximum: float) -> float:
    """Return the setup's own value within the bounds. The output power starts no higher than mid-range."""
    middle = (minimum + maximum) / 2 if get_key_unit(key) else (minimum + maximum) // 2
    try:
        (value,) = _parse_values(key, [get_value(setup.to_document(), key)])
    except InputError:  # the key is unset or not a number, as without crest factor reduction
        value = middle
    return max(minimum, min(value, middle if key == POWER_KEY else maximum))


def _validate_search(setup: Setup) -> list[ValidationIssue]:
    if not (setup.optimize and setup.optimize.variables):
        message = f"missing. Add each key to vary with its bounds, as in `{POWER_KEY}: {_EXAMPLE}`."
        return [ValidationIssue(_VARIABLES_KEY, message, ConfigCode.MISSING_KEY)]
    objective, variables, dpd = setup.optimize.objective, setup.optimize.variables, setup.dpd
    issues = []
    if not setup.limits.model_dump(exclude_none=True):
        message = "missing. The optimum is the best point within the limits, so add one, such as `acpr: -50 dBc`."
        issues.append(ValidationIssue("limits", message, ConfigCode.MISSING_KEY))
    if len(variables) > MAX_VARIABLE_COUNT:
        message = f"{len(variables)} variables are listed. Give at most {MAX_VARIABLE_COUNT}."
        issues.append(ValidationIssue(_VARIABLES_KEY, message, ConfigCode.VALUE_OUT_OF_RANGE))
    conflicts = [
        (
            setup.sweep,
            "sweep",
            "the search chooses its own points. Move the swept keys to optimize.variables, or pass `--set sweep=null`.",
        ),
        (not dpd.row_names, "dpd.selection", "the limits apply to predistorted rows. Select one, such as `domp`."),
        (
            dpd.learning == "ilc",
            "dpd.learning",
            "`ilc` produces no model that another payload could confirm. Use `learning: ila`.",
        ),
        (
            objective == "output_power" and POWER_KEY not in variables,
            "optimize.objective",
            f"the output power is constant. Add {POWER_KEY} to optimize.variables.",
        ),
        (
            objective != "output_power" and setup.amplifier.bias == "manual",
            "optimize.objective",
            f"a manual bias gives no DC power, so {objective} is unknown. Use `objective: output_power`.",
        ),
        *(
            (
                dpd.frozen and key.startswith("dpd."),
                f"{_VARIABLES_KEY}.{key}",
                "has no effect, because dpd.frozen is set. Remove one of them.",
            )
            for key in variables
        ),
    ]
    return issues + [
        ValidationIssue(key, message, ConfigCode.CONFLICTING_KEYS) for applies, key, message in conflicts if applies
    ]


def _assign_issue_to_variable(issue: ValidationIssue, values: Mapping[str, float]) -> ValidationIssue:
    if issue.key in values:
        return replace(issue, key=f"{_VARIABLES_KEY}.{issue.key}")
    message = f"at {format_point_label(values)}, {issue.key}: {issue.message}"
    return replace(issue, key=_VARIABLES_KEY, message=message)
