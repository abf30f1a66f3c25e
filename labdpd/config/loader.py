"""Loading of a setup from its name or path."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from labdpd.config.issues import SetupError, ValidationIssue, build_validation_error
from labdpd.config.merge import Overrides, load_layered_config
from labdpd.config.schema.setup import Setup
from labdpd.config.validation_errors import convert_validation_error
from labdpd.config.wiring import resolve_wiring


@dataclass(frozen=True)
class LoadedSetup:
    """A valid setup, and the source location of each of its keys for `build_validation_error`."""

    setup: Setup
    locations: dict[str, str]


def load_setup(
    name: str | Path, overrides: Overrides = (), *, validate: Callable[[Setup], list[ValidationIssue]] | None = None
) -> LoadedSetup:
    """Read a setup with its parents and overrides, and validate it.

    Args:
        name: A YAML file, or the name of a preset.
        overrides: Values by dotted key, or "KEY=VALUE" strings. They are applied last.
        validate: Further checks, whose issues are reported together with those of the file.

    Raises:
        InputError: If the file cannot be found or read.
        SetupError: If the file is not valid YAML, or the setup is invalid.
    """
    config = load_layered_config(name, overrides)
    try:
        setup = Setup.model_validate(config.tree)
        resolve_wiring(setup.bench, setup.amplifier)
    except ValidationError as error:
        raise build_validation_error([*config.issues, *convert_validation_error(error)], config.locations) from None
    except SetupError as error:
        raise build_validation_error([*config.issues, *error.issues], config.locations) from None
    if issues := config.issues + (validate(setup) if validate else []):
        raise build_validation_error(issues, config.locations)
    return LoadedSetup(setup, config.locations)
