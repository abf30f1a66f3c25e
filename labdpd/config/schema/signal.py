"""The `signal` section."""

import re
from collections.abc import Mapping
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from labdpd.config.base import (
    NORMALIZE_CHOICE,
    ConfigModel,
    Decibels,
    Hertz,
    ScalarOrList,
    Seconds,
    Text,
    normalize_choice,
)
from labdpd.config.codes import ConfigCode
from labdpd.config.issues import SetupError, ValidationIssue, build_key_error
from labdpd.core.errors import InputError
from labdpd.core.units import HERTZ

MAX_CARRIER_COUNT = 8
TDD_PERIOD_S = 5e-3
# Of the bandwidth. Contiguous carriers lie on a raster, as 19.98 MHz apart for 20 MHz NR and 4.8 MHz for 5 MHz LTE.
_MIN_NR_CARRIER_SPACING = 0.99
_MIN_FILE_CARRIER_SPACING = 0.96

_MODULATED_KEYS = ("carrier_offsets", "adjacent_bandwidth", "crest_factor")
_NR_KEYS = ("standard", "subcarrier_spacing", "duplex", "seed", *_MODULATED_KEYS)
# The keys of each signal source, besides `bandwidth` and `sample_rate`.
_KEYS_BY_SOURCE = {
    "nr": (*_NR_KEYS, "modulation", "duration", "max_papr"),
    "test_model": (*_NR_KEYS, "test_model"),
    "file": ("file", "variable", "occupied_bandwidth", "resample_to", *_MODULATED_KEYS),
    "cw": ("standard", "duration"),
    "two-tone": ("standard", "duration", "tone_spacing"),
}
_SOURCE_NAMES = {
    "nr": "an NR signal",
    "test_model": "a test model",
    "file": "a waveform file",
    "cw": "a CW signal",
    "two-tone": "a two-tone signal",
}
_REQUIRED_KEY_EXAMPLES = {
    "nr": {"bandwidth": "20 MHz", "modulation": "64qam"},
    "test_model": {"bandwidth": "20 MHz"},
    "file": {"bandwidth": "20 MHz"},
    "cw": {},
    "two-tone": {"tone_spacing": "1 MHz"},
}


def identify_source(signal: Mapping[str, object]) -> str | None:
    """Return the source that an unvalidated `signal` section selects, or None if it selects no valid one."""
    if signal.get("file"):
        return "file"
    standard = normalize_choice(signal.get("standard"))
    if standard in ("cw", "two-tone"):
        return str(standard)
    return "test_model" if signal.get("test_model") else "nr" if standard == "nr" else None


def list_inapplicable_keys(source: str) -> tuple[str, ...]:
    """Return the keys that apply only to sources other than `source`, a result of `identify_source`."""
    keys = dict.fromkeys(key for source_keys in _KEYS_BY_SOURCE.values() for key in source_keys)
    return tuple(key for key in keys if key not in _KEYS_BY_SOURCE[source])


def _normalize_test_model(value: object) -> object:
    """Convert spellings such as "NR-FR1-TM3.1a", "TM3_1a" and 3.1 to "tm3.1a" and "tm3.1"."""
    match = re.fullmatch(r"(?:nr-)?(?:fr1-)?(?:tm)?[ -]?(\d)[.-](\d[a-z]?)", str(normalize_choice(value)))
    return f"tm{match[1]}.{match[2]}" if match else value


def _split_offsets(value: object) -> object:
    """Split a list without brackets, such as "-20 MHz, 20 MHz". A comma after a digit may be a decimal comma."""
    return re.split(r"(?<=Hz)\s*,\s*", value) if isinstance(value, str) else value


def _sort_offsets(offsets_hz: tuple[float, ...]) -> tuple[float, ...]:
    if not 1 <= len(offsets_hz) <= MAX_CARRIER_COUNT:
        message = f"{len(offsets_hz)} carriers are listed. Give 1 to {MAX_CARRIER_COUNT}."
        raise InputError(message, code=ConfigCode.VALUE_OUT_OF_RANGE)
    return tuple(sorted(offsets_hz))


# Zero needs no unit, as in `[0, 20 MHz]`.
_Offset = Annotated[Hertz, BeforeValidator(lambda value: "0 Hz" if value in (0, "0") else value)]
_Offsets = Annotated[
    tuple[_Offset, ...], ScalarOrList(), BeforeValidator(_split_offsets), AfterValidator(_sort_offsets)
]


NrTestModelName = Annotated[Literal["tm1.1", "tm3.1", "tm3.1a", "tm3.1b"], BeforeValidator(_normalize_test_model)]


class SignalSettings(ConfigModel):
    """The [stimulus](signals.md): a generated signal, or a waveform file."""

    sweepable_keys = (
        "bandwidth",
        "sample_rate",
        "subcarrier_spacing",
        "duration",
        "max_papr",
        "seed",
        "occupied_bandwidth",
        "adjacent_bandwidth",
        "resample_to",
        "crest_factor",
        "test_model",
        "duplex",
        "modulation",
        "file",
        "variable",
    )

    standard: Annotated[Literal["nr", "cw", "two-tone"], NORMALIZE_CHOICE] | None = Field(
        default=None, description="The type of signal to generate. Give either this key or `file`."
    )
    bandwidth_hz: Hertz | None = Field(
        default=None,
        alias="bandwidth",
        gt=0,
        description="The channel bandwidth of each carrier, which is also the adjacent channel offset. It is required "
        "for NR and for a file.",
    )
    sample_rate_hz: Hertz | None = Field(
        default=None,
        alias="sample_rate",
        gt=0,
        description="The sample rate of a generated signal, or of a file that does not store its rate. By default, a "
        "generated signal has at least 4.608 times its width, or the best rate that the generator can play.",
    )
    carrier_offsets_hz: _Offsets | None = Field(
        default=None,
        alias="carrier_offsets",
        description="The centers of up to 8 carriers, relative to `carrier`. By default, an NR signal has one at 0 Hz, "
        "and those of a file are estimated from its spectrum.",
    )
    test_model: NrTestModelName | None = Field(
        default=None,
        description="NR only. A 3GPP test model, which fixes the modulation, the payload and the duration. By default, "
        "the data is random.",
    )
    duplex: Annotated[Literal["fdd", "tdd"], NORMALIZE_CHOICE] = Field(
        default="fdd", description="NR only. `tdd` sends only the downlink symbols: the first 26/35 of each 5 ms."
    )
    subcarrier_spacing_hz: Hertz | None = Field(
        default=None,
        alias="subcarrier_spacing",
        gt=0,
        description="NR only. The subcarrier spacing: 15, 30 or 60 kHz. The default is 30 kHz, or 15 kHz at 3 MHz.",
    )
    modulation: Annotated[Literal["qpsk", "16qam", "64qam", "256qam", "1024qam"], NORMALIZE_CHOICE] | None = Field(
        default=None, description="NR only, required without `test_model`. The modulation of the data symbols."
    )
    duration_s: Seconds = Field(
        default=0.5e-3,
        alias="duration",
        gt=0,
        le=0.02,
        description="The period of NR without `test_model`: a multiple of 0.5 ms, or in TDD of 5 ms, which is then the "
        "default. For CW and two-tone, the minimum period.",
    )
    max_papr_db: Decibels = Field(
        default=11.0,
        alias="max_papr",
        description="NR without `test_model` only. An OFDM symbol whose peak exceeds the average power by more is "
        "generated again.",
    )
    seed: int = Field(
        default=1, ge=0, description="NR only. The random seed of the measured data. Training uses different data."
    )
    tone_spacing_hz: Hertz | None = Field(
        default=None, alias="tone_spacing", gt=0, description="Two-tone only, required. The distance between the tones."
    )
    file: Path | None = Field(default=None, description="A waveform file in any [supported format](formats.md).")
    variable: Text | None = Field(default=None, description="File only. The array to read from a file with several.")
    occupied_hz: Hertz | None = Field(
        default=None,
        alias="occupied_bandwidth",
        gt=0,
        description="File only. The width of the carrier's own filter. By default, it is estimated from the spectrum.",
    )
    adjacent_hz: Hertz | None = Field(
        default=None,
        alias="adjacent_bandwidth",
        gt=0,
        description="The width of the adjacent-channel filters. By default, it is 3GPP's for an NR channel "
        "bandwidth, else 90 % of `bandwidth`, and at least `occupied_bandwidth`.",
    )
    resample_to_hz: Hertz | None = Field(
        default=None,
        alias="resample_to",
        gt=0,
        description="File only. The playback sample rate. By default, a rate below 4.4 times `bandwidth` or above the "
        "generator's maximum is converted to 4.608 times `bandwidth`. With `carrier_offsets`, the width of all "
        "carriers replaces `bandwidth`.",
    )
    crest_factor_db: Decibels | None = Field(
        default=None,
        alias="crest_factor",
        ge=3,
        description="The target PAPR of crest factor reduction, which increases the EVM. By default, none is applied.",
    )

    @property
    def inapplicable_keys(self) -> tuple[str, ...]:
        """The keys that apply only to other signal sources."""
        return list_inapplicable_keys(identify_source(dict(self)) or "nr")

    @property
    def description(self) -> str:
        """The signal as a phrase, such as "5G NR TM3.1a TDD, 2 carriers of 20 MHz bandwidth"."""
        if self.file:
            name = self.file.name
        elif self.standard == "nr":
            payload = self.test_model.replace("tm", "TM") if self.test_model else str(self.modulation).upper()
            name = f"5G NR {payload}{' TDD' if self.duplex == 'tdd' else ''}"
        else:
            return f"Two tones, {HERTZ.format(self.tone_spacing_hz)} apart" if self.tone_spacing_hz else "CW"
        carrier_count = len(self.carrier_offsets_hz or ())
        carriers = f"{carrier_count} carriers of " if carrier_count > 1 else ""
        return f"{name}, {carriers}{HERTZ.format(self.bandwidth_hz or 0.0)} bandwidth"

    @model_validator(mode="after")
    def _validate_source_keys(self) -> Self:
        if not (self.standard or self.file):
            message = "missing. Add `standard: nr`, or `file:` with the path of a waveform."
            raise build_key_error("standard", message, ConfigCode.MISSING_KEY)
        source = identify_source(dict(self)) or "nr"
        written_keys = {type(self).model_fields[name].alias or name for name in self.model_fields_set}
        issues = [
            ValidationIssue(key, _describe_inapplicable_key(key, source), ConfigCode.CONFLICTING_KEYS)
            for key in self.inapplicable_keys
            if key in written_keys
        ]
        issues += [
            ValidationIssue(
                key,
                f"missing. It is required for {_SOURCE_NAMES[source]}, as in `{key}: {value}`.",
                ConfigCode.MISSING_KEY,
            )
            for key, value in _REQUIRED_KEY_EXAMPLES[source].items()
            if key not in written_keys
        ]
        if source == "nr" and self.duplex == "tdd":
            if "duration" not in written_keys:
                object.__setattr__(self, "duration_s", TDD_PERIOD_S)
            elif not round(self.duration_s / TDD_PERIOD_S, 9).is_integer():
                message = "the TDD pattern repeats every 5 ms. Use 5, 10, 15 or 20 ms."
                issues.append(ValidationIssue("duration", message, ConfigCode.CONFLICTING_KEYS))
        if issues := issues or self._validate_carrier_spacing():
            raise SetupError(issues)
        return self

    def _validate_carrier_spacing(self) -> list[ValidationIssue]:
        bandwidth_hz = self.bandwidth_hz or 0.0
        min_spacing_hz = bandwidth_hz * (_MIN_FILE_CARRIER_SPACING if self.file else _MIN_NR_CARRIER_SPACING)
        for lower_hz, upper_hz in pairwise(self.carrier_offsets_hz or ()):
            if round(upper_hz - lower_hz) < round(min_spacing_hz):
                message = (
                    f"the carriers at {lower_hz / 1e6:+g} and {upper_hz / 1e6:+g} MHz overlap. Space them by at least "
                    f"`bandwidth` ({bandwidth_hz / 1e6:g} MHz), which is the width of one carrier."
                )
                return [ValidationIssue("carrier_offsets", message, ConfigCode.CONFLICTING_KEYS)]
        return []


def _describe_inapplicable_key(key: str, source: str) -> str:
    if source == "test_model" and key in _KEYS_BY_SOURCE["nr"]:
        alternative = " and use `crest_factor`" if key == "max_papr" else ""
        return f"a test model fixes every symbol. Remove the key{alternative}, or remove `test_model`."
    return f"does not apply to {_SOURCE_NAMES[source]}. Remove the key."
