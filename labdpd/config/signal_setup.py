"""Loading of the `signal` section from a setup that need not describe a bench."""

from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from labdpd.config.codes import ConfigCode
from labdpd.config.issues import build_validation_error
from labdpd.config.merge import Overrides, load_layered_config
from labdpd.config.schema.setup import Setup
from labdpd.config.schema.signal import SignalSettings
from labdpd.config.validation_errors import convert_validation_error
from labdpd.core.units import HERTZ


@dataclass(frozen=True, kw_only=True)
class SignalSetup:
    """The part of a setup that defines its waveform.

    Attributes:
        signal: The `signal` section.
        carrier_hz: The carrier frequency, or None if the setup has none.
        is_complete: Whether the setup also has every key that a run requires.
        locations: The source location of each key, for `build_validation_error`.
    """

    signal: SignalSettings
    carrier_hz: float | None
    is_complete: bool
    locations: dict[str, str]


def load_signal_setup(name: str | Path, overrides: Overrides = ()) -> SignalSetup:
    """Read a setup as `load_setup` does, except that a key outside `signal` may be missing.

    Raises:
        InputError: If the file cannot be found or read.
        SetupError: If the file is not valid YAML, or a key is invalid.
    """
    config = load_layered_config(name, overrides)
    issues, is_complete = list(config.issues), True
    try:
        Setup.model_validate(config.tree)
    except ValidationError as error:
        is_complete = False
        issues += [
            issue
            for issue in convert_validation_error(error)
            if issue.code != ConfigCode.MISSING_KEY or issue.key.partition(".")[0] == "signal"
        ]
    if issues:
        raise build_validation_error(issues, config.locations)
    return SignalSetup(
        signal=SignalSettings.model_validate(config.tree["signal"]),
        carrier_hz=HERTZ.parse(config.tree["carrier"]) if "carrier" in config.tree else None,
        is_complete=is_complete,
        locations=config.locations,
    )
