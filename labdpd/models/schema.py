"""The schema of model files. Aliases hold the stored spelling of keys. Old files must remain valid."""

import json
from typing import Any, Final, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, ValidationError, model_validator

from labdpd.models.terms import Term

FORMAT_VERSION: Final = 1
JOINT_FORMAT_VERSION: Final = 2
DOCUMENT_KIND: Final = "labdpd model"


class _Record(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, validate_by_name=True, serialize_by_alias=True)


class TermRecord(_Record):
    """The fields of a `Term`, and its coefficient as (real, imaginary)."""

    delay: int
    order: int
    lag: int
    knot: float
    window: int
    harmonic: int
    partner: int
    coefficient: tuple[float, float]

    def to_term(self) -> Term:
        """Return the term without its coefficient."""
        return Term(**self.model_dump(exclude={"coefficient"}))

    @model_validator(mode="after")
    def _validate_ranges(self) -> Self:
        term = self.to_term()
        if not term.is_valid:
            raise ValueError(f"{term} is out of range")
        return self


class AmplitudeRecord(_Record):
    """The amplitude of the training input."""

    rms: PositiveFloat
    peak: PositiveFloat


class ChannelRecord(_Record):
    """A stored `ChannelPlan`."""

    bandwidth_hz: float
    occupied_hz: float
    carrier_offsets_hz: tuple[float, ...] = Field(default=(0.0,), exclude_if=lambda offsets: offsets == (0.0,))


class SearchRecord(_Record):
    """A stored `SearchHistory`."""

    selection: str
    sample_count: int = Field(alias="samples")
    tolerance_db: float | None
    stopped: str
    pursuit: tuple[tuple[int, float], ...] = ()
    neighbors: tuple[tuple[int, float], ...] = Field(default=(), alias="neighbours")
    optima: tuple[tuple[int, float], ...] = ()
    structure: tuple[int, ...] = ()
    held_out: tuple[tuple[int, float], ...] = ()
    estimator: str = "ls"
    learning_curve: tuple[tuple[int, float], ...] = ()


class Document(_Record):
    """The content of a file."""

    def to_json(self) -> str:
        """Return the text of the file. Every float is written with enough digits to be read back exactly.

        Raises:
            ValueError: If `operating_point` or `origin` contains NaN or infinity.
            TypeError: If either contains a value that JSON cannot represent.
        """
        # `model_dump_json` would silently write a NaN in the metadata as null.
        return json.dumps(self.model_dump(), indent=2, ensure_ascii=False, allow_nan=False) + "\n"


class ModelDocument(Document):
    """The content of a model file. `Model` documents the fields."""

    format: Literal[1]
    kind: Literal["labdpd model"]
    role: Literal["dpd", "pa"] | None
    formula: str
    sample_rate_hz: PositiveFloat | None
    channel_plan: ChannelRecord | None = Field(alias="channel")
    input_scale: PositiveFloat
    trained_amplitude: AmplitudeRecord
    max_peak: PositiveFloat | None
    operating_point: dict[str, Any]
    origin: dict[str, Any]
    terms: list[TermRecord] = Field(min_length=1)
    search: SearchRecord | None


class JointModelDocument(Document):
    """The content of a joint model file: one document of format 1 for each trained point."""

    format: Literal[2]
    kind: Literal["labdpd model"]
    points: list[ModelDocument] = Field(min_length=1)


def describe_validation_error(error: ValidationError) -> str:
    """Return the key and the cause of the first violation, such as "terms.0.delay: Field required"."""
    violation = error.errors()[0]
    return f"{'.'.join(map(str, violation['loc']))}: {violation['msg']}"
