"""The `characterization` section."""

import math
from typing import Annotated, Self

from pydantic import Field, field_validator, model_validator

from labdpd.config.base import ConfigModel, Decibels, Hertz, ScalarOrList
from labdpd.config.codes import ConfigCode
from labdpd.config.issues import build_key_error
from labdpd.core.errors import InputError

MIN_TONE_SPACING_HZ = 1e3  # a capture that resolves it takes 64 ms
MAX_FREQUENCY_COUNT = 1001  # a guard against a step in the wrong unit
_END_TOLERANCE = 1e-9  # of a step; floating-point error


class FrequencyRange(ConfigModel):
    """Equally spaced frequencies, including both ends."""

    start_hz: Hertz = Field(alias="from", gt=0, description="The first frequency.")
    stop_hz: Hertz = Field(alias="to", gt=0, description="The last frequency.")
    step_hz: Hertz = Field(alias="step", gt=0, description="The distance between two frequencies.")

    @property
    def frequencies_hz(self) -> list[float]:
        """The frequencies from `from` toward `to`."""
        step_hz = math.copysign(self.step_hz, self.stop_hz - self.start_hz)
        return [self.start_hz + index * step_hz for index in range(self._count_frequencies())]

    def _count_frequencies(self) -> int:
        return math.floor(abs(self.stop_hz - self.start_hz) / self.step_hz + _END_TOLERANCE) + 1

    @model_validator(mode="after")
    def _validate_count(self) -> Self:
        if (count := self._count_frequencies()) > MAX_FREQUENCY_COUNT:
            message = f"gives {count:,} frequencies, and the maximum is {MAX_FREQUENCY_COUNT:,}. Increase the step."
            raise build_key_error("step", message, ConfigCode.SWEEP_TOO_LARGE)
        return self


class CharacterizationSettings(ConfigModel):
    """The sweeps of [`labdpd characterize`](characterization.md)."""

    max_compression_db: Decibels = Field(
        default=3.0,
        alias="max_compression",
        ge=0.2,
        le=10,
        description="The gain compression at which a sweep stops, counted from the highest gain at any lower drive.",
    )
    tone_spacings_hz: Annotated[tuple[Hertz, ...], ScalarOrList()] = Field(
        default=(100e3, 1e6, 10e6),
        alias="tone_spacings",
        description="The spacings of the two tones, each at least 1 kHz. An empty list omits the two-tone sweeps.",
    )
    frequencies: FrequencyRange | None = Field(
        default=None,
        description="The frequencies of the small-signal gain. By default, there are 11 over about 6 % to each side of "
        "the carrier, as far as the loss files and the instruments reach.",
    )

    @field_validator("tone_spacings_hz")
    @classmethod
    def _sort_spacings(cls, spacings_hz: tuple[float, ...]) -> tuple[float, ...]:
        if spacings_hz and min(spacings_hz) < MIN_TONE_SPACING_HZ:
            message = f"a spacing of {min(spacings_hz):g} Hz is too narrow. Give at least {MIN_TONE_SPACING_HZ:g} Hz."
            raise InputError(message, code=ConfigCode.VALUE_OUT_OF_RANGE)
        return tuple(sorted(set(spacings_hz)))
