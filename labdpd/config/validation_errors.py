"""Conversion of pydantic's validation errors to issues with a setup key, a code and a remedy."""

import difflib
from collections.abc import Iterable
from dataclasses import replace

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from labdpd.config.codes import ConfigCode
from labdpd.config.issues import SetupError, ValidationIssue, join_key
from labdpd.config.key_index import SetupKey, get_setup_keys
from labdpd.config.key_suggestions import list_section_keys, suggest_key
from labdpd.core.errors import InputError
from labdpd.core.units import QuantityError

_RANGE_ERROR_TYPES = ("greater_than", "greater_than_equal", "less_than", "less_than_equal")


def convert_validation_error(error: ValidationError) -> list[ValidationIssue]:
    """Return one issue per invalid key, without locations.

    A misspelled key is one issue: the intended key is not also reported as missing.

    Args:
        error: The exception of `Setup.model_validate`.
    """
    issues_by_key: dict[str, ValidationIssue] = {}
    intended_keys: set[str | None] = set()
    for details in error.errors():
        if details["type"] == "extra_forbidden":
            section, name = _find_setup_key(details["loc"][:-1]), str(details["loc"][-1])
            intended_keys.add(suggest_key(section, name))
            issue = ValidationIssue(
                join_key(section, name), _describe_unknown_key(section, name), ConfigCode.UNKNOWN_KEY
            )
            issues_by_key[issue.key] = issue
            continue
        for issue in _convert_error_details(details):
            # A union gives one error per member. The first is kept, unless another member has a more specific cause.
            previous = issues_by_key.setdefault(issue.key, issue)
            if previous.code == ConfigCode.INVALID_VALUE and issue.code == ConfigCode.VALUE_OUT_OF_RANGE:
                issues_by_key[issue.key] = issue
    return [
        issue
        for issue in issues_by_key.values()
        if not (issue.code == ConfigCode.MISSING_KEY and issue.key in intended_keys)
    ]


def convert_input_error(key: str, error: InputError) -> ValidationIssue:
    """Return the issue for an exception that the value of `key` caused."""
    return ValidationIssue(
        key, str(error), ConfigCode.INVALID_QUANTITY if isinstance(error, QuantityError) else error.code
    )


def _find_setup_key(location: Iterable[int | str]) -> str:
    """Return the longest setup key in pydantic's location, which also has list indices and union member names."""
    key = ""
    for part in location:
        if join_key(key, str(part)) not in get_setup_keys():
            break
        key = join_key(key, str(part))
    return key


def _convert_error_details(details: ErrorDetails) -> list[ValidationIssue]:
    key = _find_setup_key(details["loc"])
    cause = details.get("ctx", {}).get("error")
    if isinstance(cause, SetupError):
        return [replace(issue, key=join_key(key, issue.key)) for issue in cause.issues]
    if isinstance(cause, InputError):
        return [convert_input_error(key, cause)]
    return [_build_schema_issue(get_setup_keys()[key], details)]


def _build_schema_issue(key: SetupKey, details: ErrorDetails) -> ValidationIssue:
    expected = key.format_valid_values()
    if details["type"] == "missing":
        return ValidationIssue(key.name, f"missing. Add {expected}. {key.description}", ConfigCode.MISSING_KEY)
    value = details["input"]
    value_text = _format_input(key, value)
    if details["type"] in _RANGE_ERROR_TYPES:
        message = f"{value_text} is out of range. Expected {expected}."
        return ValidationIssue(key.name, message, ConfigCode.VALUE_OUT_OF_RANGE)
    message = f"{value_text} is not valid. Expected {expected}."
    if similar_choices := difflib.get_close_matches(str(value).lower(), key.choices, n=1):
        message += f" Did you mean {similar_choices[0]}?"
    return ValidationIssue(key.name, message, ConfigCode.INVALID_VALUE)


def _format_input(key: SetupKey, value: object) -> str:
    if key.unit and isinstance(value, float):  # pydantic checks bounds after the conversion to the base unit
        return key.unit.format(value)
    return repr(value) if isinstance(value, str | int | float) else "the value"


def _describe_unknown_key(section: str, name: str) -> str:
    if ":" in name:
        return "unknown key. Put a space after the colon."
    if name[:1].isdecimal():
        return "unknown key. If it follows a decimal comma, write a decimal point instead."
    suggested_key = suggest_key(section, name)
    if suggested_key is None:
        return f"unknown key. The valid keys are: {', '.join(list_section_keys(section))}."
    suggested_section, _, suggested_name = suggested_key.rpartition(".")
    if suggested_section == section:
        return f"unknown key. Did you mean {suggested_name}?"
    position = f"indented under {suggested_section}" if suggested_section else "without indentation"
    return f"unknown key in this section. Did you mean {suggested_key}? Write `{suggested_name}:` {position}."
