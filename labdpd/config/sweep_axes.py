"""Parsing of the `sweep` section into one list of values per swept key."""

import difflib
import math
from collections.abc import Mapping
from decimal import Decimal

from labdpd.config.base import convert_to_list
from labdpd.config.codes import ConfigCode
from labdpd.config.issues import ValidationIssue
from labdpd.config.key_index import get_setup_keys, list_sweepable_keys
from labdpd.config.key_suggestions import STRICT_SIMILARITY, suggest_key
from labdpd.config.merge import RANGE_KEYS
from labdpd.config.validation_errors import convert_input_error
from labdpd.core.errors import InputError
from labdpd.core.units import DBM, DECIBELS, Unit

# A number in the base unit of its key, or else the name of a choice, of an array or the absolute path of a file.
type SweepValue = float | str

MAX_POINTS = 10_000  # a guard against a step in the wrong unit

# An end point that is converted from watts is inexact. It is included if the last step misses it by this fraction.
_RANGE_END_TOLERANCE = 1e-9
_RANGE_SIGNIFICANT_DIGITS = 12


def read_axes(sweep: Mapping[str, object]) -> tuple[dict[str, list[SweepValue]], list[ValidationIssue]]:
    """Parse the `sweep` section.

    Args:
        sweep: A value, a list of values or a range `{from, to, step}` for each dotted key.

    Returns:
        The values of each valid axis, and the issues of the other axes. There are no axes if the grid exceeds
        `MAX_POINTS`.
    """
    axes: dict[str, list[SweepValue]] = {}
    issues = []
    for key, specification in sweep.items():
        try:
            axes[key] = _parse_axis(key, specification)
        except InputError as error:
            issues.append(convert_input_error(f"sweep.{key}", error))
    point_count = math.prod(len(values) for values in axes.values())
    if point_count > MAX_POINTS:
        message = f"the grid has {point_count:,} points. Split it into runs of at most {MAX_POINTS:,}."
        return {}, [*issues, ValidationIssue("sweep", message, ConfigCode.SWEEP_TOO_LARGE)]
    return axes, issues


def _parse_axis(key: str, specification: object) -> list[SweepValue]:
    setup_key = get_setup_keys().get(key)
    if setup_key is None:
        raise InputError(f"unknown key. {_suggest_sweepable_key(key)}", code=ConfigCode.UNKNOWN_KEY)
    if not setup_key.is_sweepable:
        raise InputError(
            "cannot be swept, because it describes the wiring, a limit or a method, or is read only once per run. Make "
            f"one run for each value, or sweep one of: {', '.join(list_sweepable_keys())}.",
            code=ConfigCode.KEY_NOT_SWEEPABLE,
        )
    if isinstance(specification, dict):
        if not setup_key.is_numeric:
            raise InputError(
                "a range needs a numeric key. Give a list, as in [a, b].", code=ConfigCode.INVALID_SWEEP_AXIS
            )
        return list(_expand_range(setup_key.unit, specification))
    values = convert_to_list(specification)
    if not values:
        raise InputError("the list is empty. Add values, or remove the key.", code=ConfigCode.INVALID_SWEEP_AXIS)
    return [_parse_number(setup_key.unit, value) if setup_key.is_numeric else _parse_text(value) for value in values]


def _suggest_sweepable_key(key: str) -> str:
    sweepable_keys = list_sweepable_keys()
    similar_keys = difflib.get_close_matches(key, sweepable_keys, n=1, cutoff=STRICT_SIMILARITY)
    suggested_key = similar_keys[0] if similar_keys else suggest_key("", key.rpartition(".")[2])
    if suggested_key in sweepable_keys:
        return f"Did you mean {suggested_key}?"
    return "Give a dotted key, such as amplifier.output_power."


def _expand_range(unit: Unit | None, specification: Mapping[str, object]) -> list[float]:
    """Return the values from `from` toward `to`, inclusive. The sign of `step` is ignored."""
    if specification.keys() != RANGE_KEYS:
        raise InputError(
            "a range needs exactly `from`, `to` and `step`, as in {from: 25 dBm, to: 31 dBm, step: 1 dB}.",
            code=ConfigCode.INVALID_SWEEP_AXIS,
        )
    start, stop = _parse_number(unit, specification["from"]), _parse_number(unit, specification["to"])
    step = math.copysign(_parse_number(DECIBELS if unit is DBM else unit, specification["step"]), stop - start)
    if step == 0:
        raise InputError("the step is 0. Give a positive step.", code=ConfigCode.INVALID_SWEEP_AXIS)
    step_count = (stop - start) / step
    if step_count >= MAX_POINTS:
        raise InputError(
            f"a step of {specification['step']} gives more than {MAX_POINTS:,} points. Increase the step.",
            code=ConfigCode.SWEEP_TOO_LARGE,
        )
    # In binary arithmetic, -0.3 + 3 * 0.1 is 5.6e-17 instead of 0.
    decimal_start, decimal_step = Decimal(repr(start)), Decimal(repr(step))
    return [
        float(f"{decimal_start + index * decimal_step:.{_RANGE_SIGNIFICANT_DIGITS}g}")
        for index in range(math.floor(step_count + _RANGE_END_TOLERANCE) + 1)
    ]


def _parse_text(value: object) -> str:
    """Return an item of a categorical axis. YAML parses names such as the test model 3.1 as numbers."""
    if isinstance(value, bool) or not isinstance(value, str | int | float) or value == "":
        raise InputError(
            f"{value!r} is not a name. Give one name per item, as in [a, b].", code=ConfigCode.INVALID_VALUE
        )
    return str(value)


def _parse_number(unit: Unit | None, value: object) -> float:
    if unit:
        return unit.parse(value)
    if not str(value).isdecimal():
        raise InputError(
            f"{value!r} is not a nonnegative integer. Example: [20, 40, 60].", code=ConfigCode.INVALID_VALUE
        )
    return int(str(value))
