"""The behavioral model of an amplifier or of its predistorter."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
lazy from pydantic import ValidationError

from labdpd.core.atomic_write import write_text_atomic
from labdpd.core.errors import InputError
from labdpd.dsp.arrays import Samples, iterate_blocks
from labdpd.dsp.peak_limiting import clip_magnitude
from labdpd.models.basis import Basis
from labdpd.models.codes import ModelCode
from labdpd.models.search_history import SearchHistory
from labdpd.models.terms import FORMULA, Term, compute_memory_span
from labdpd.signals.channel_plan import ChannelPlan
lazy from labdpd.models.schema import DOCUMENT_KIND, FORMAT_VERSION, Document, ModelDocument, describe_validation_error

type Role = Literal["dpd", "pa"]

# These two affect only speed. A block's working arrays should fit in the CPU cache, and its overlap should be small.
BLOCK_LENGTH = 8192
MIN_BLOCK_TO_MEMORY_RATIO = 4


@dataclass(frozen=True, eq=False)
class Model:
    """A model that is linear in its coefficients, in the unit of the data that it was fitted on.

    With phi_k the basis function of term k (see `Term`), the output is

        y(n) = input_scale * sum over k of coefficients[k] * phi_k(n),

    and |y| is then clipped to `max_peak`.

    Attributes:
        terms: The basis functions.
        coefficients: The complex coefficient of each term, shape (terms,).
        input_scale: The peak amplitude of the training input. Above it, the model's gain is constant.
        input_rms: The RMS amplitude of the training input.
        max_peak: The maximum output amplitude, or None for no limit.
        role: "pa" for an amplifier model, "dpd" for a predistorter, or None if unspecified.
        sample_rate_hz: The sample rate of the training data, if known.
        channel_plan: The channel plan of the training signal, if known.
        operating_point: The conditions of training, such as the carrier frequency and the bias, as JSON values.
        origin: The provenance of the training data, as JSON values.
        search: How the terms were selected, if they were.

    Raises:
        InputError: If `terms` is empty, or differs in length from `coefficients`.
    """

    terms: tuple[Term, ...] = field(repr=False)
    coefficients: Samples = field(repr=False)
    input_scale: float
    input_rms: float
    max_peak: float | None = None
    role: Role | None = None
    sample_rate_hz: float | None = None
    channel_plan: ChannelPlan | None = None
    operating_point: dict[str, Any] = field(default_factory=dict)
    origin: dict[str, Any] = field(default_factory=dict)
    search: SearchHistory | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if not self.terms or len(self.terms) != len(self.coefficients):
            raise InputError(
                f"The model has {len(self.terms)} terms and {len(self.coefficients)} coefficients. Pass at least one "
                "term, and one coefficient per term.",
                code=ModelCode.INVALID_MODEL,
            )

    def __call__(self, x: ArrayLike, periodic: bool = False) -> Samples:  # noqa: FBT001, FBT002
        """Evaluate the model.

        Args:
            x: The complex input, shape (samples,).
            periodic: Whether `x` is one period of a loop. Otherwise the input is zero before and after `x`.

        Returns:
            The output, with the shape of `x`.

        Raises:
            InputError: If `x` is not a vector, or contains NaN or infinity.
        """
        samples = np.asarray(x, np.complex128)
        _validate_input(samples)
        carrier_groups = self._group_by_carrier()
        memory_span = self.memory_span
        block_length = max(BLOCK_LENGTH, MIN_BLOCK_TO_MEMORY_RATIO * sum(memory_span))
        output = np.zeros(len(samples), np.complex128)
        for block in iterate_blocks(range(len(samples)), block_length):
            basis = Basis(samples, block, memory_span, scale=self.input_scale, periodic=periodic)
            block_output = output[block.start : block.stop]
            for terms, coefficients in carrier_groups:
                block_output += basis.compute_gain(terms, coefficients) * basis.compute_carrier(terms[0])
            if self.max_peak is not None:
                block_output[:] = clip_magnitude(block_output, self.max_peak)
        return output

    @property
    def memory_span(self) -> tuple[int, int]:
        """The history length and the lookahead: how many past and future input samples the model reads."""
        return compute_memory_span(self.terms)

    def rescale_input(self, factor: float) -> Self:
        """Return the model m for another amplitude unit, with m(factor * x) = factor * self(x)."""
        return replace(
            self,
            input_scale=self.input_scale * factor,
            input_rms=self.input_rms * factor,
            max_peak=None if self.max_peak is None else self.max_peak * factor,
        )

    def divide_gain(self, factor: float) -> Self:
        """Return the model m with m(factor * x) = self(x). A predistorter's target gain is divided by `factor`."""
        return replace(
            self,
            coefficients=self.coefficients / factor,
            input_scale=self.input_scale * factor,
            input_rms=self.input_rms * factor,
        )

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model atomically as a JSON file, which `load_model` reads back exactly.

        Args:
            path: The destination. Missing parent directories are created, and an existing file is replaced.

        Raises:
            InputError: If a field is not finite or is out of range, so that the file could not be loaded.
            OSError: If the file cannot be written.
        """
        save_document(path, self.to_document)

    def to_document(self) -> ModelDocument:
        """Return the model in the schema of a model file."""
        term_records = [
            {**term._asdict(), "coefficient": (coefficient.real, coefficient.imag)}
            for term, coefficient in zip(self.terms, self.coefficients, strict=True)
        ]
        channel_record = None
        if self.channel_plan is not None:
            channel_record = {
                "bandwidth_hz": self.channel_plan.bandwidth_hz,
                "occupied_hz": self.channel_plan.occupied_hz,
                "carrier_offsets_hz": self.channel_plan.carrier_offsets_hz,
            }
        return ModelDocument.model_validate(
            {
                "format": FORMAT_VERSION,
                "kind": DOCUMENT_KIND,
                "role": self.role,
                "formula": FORMULA,
                "sample_rate_hz": self.sample_rate_hz,
                "channel_plan": channel_record,
                "input_scale": self.input_scale,
                "trained_amplitude": {"rms": self.input_rms, "peak": self.input_scale},
                "max_peak": self.max_peak,
                "operating_point": self.operating_point,
                "origin": self.origin,
                "terms": term_records,
                "search": None if self.search is None else asdict(self.search),
            }
        )

    @classmethod
    def from_document(cls, document: ModelDocument) -> Self:
        """Return the model that a validated model file describes."""
        return cls(
            terms=tuple(record.to_term() for record in document.terms),
            coefficients=np.array([complex(*record.coefficient) for record in document.terms]),
            input_scale=document.input_scale,
            input_rms=document.trained_amplitude.rms,
            max_peak=document.max_peak,
            role=document.role,
            sample_rate_hz=document.sample_rate_hz,
            channel_plan=None if document.channel_plan is None else ChannelPlan(**dict(document.channel_plan)),
            operating_point=document.operating_point,
            origin=document.origin,
            search=None if document.search is None else SearchHistory(**dict(document.search)),
        )

    def _group_by_carrier(self) -> list[tuple[list[Term], Samples]]:
        """Group the terms by their complex factor, so that each group costs one complex multiplication per sample."""
        indices_by_carrier: dict[tuple[int, int, int], list[int]] = defaultdict(list)
        for index, term in enumerate(self.terms):
            indices_by_carrier[term.delay, term.harmonic, term.partner].append(index)
        scaled_coefficients = np.asarray(self.coefficients * self.input_scale, np.complex128)
        return [
            ([self.terms[index] for index in indices], scaled_coefficients[indices])
            for indices in indices_by_carrier.values()
        ]


def save_document(path: str | PathLike[str], build_document: Callable[[], Document]) -> None:
    """Validate and write a model file. `Model.save` documents the errors."""
    try:
        text = build_document().to_json()
    except (ValueError, TypeError) as error:
        cause = describe_validation_error(error) if isinstance(error, ValidationError) else str(error)
        raise InputError(
            f"Cannot save the model to {path}: {cause}. Correct that value.", code=ModelCode.INVALID_MODEL
        ) from error
    write_text_atomic(Path(path), text)


def _validate_input(samples: Samples) -> None:
    if samples.ndim != 1:
        raise InputError(
            f"`x` has shape {samples.shape}. Pass one complex vector, such as i + 1j * q.",
            code=ModelCode.INVALID_MODEL_INPUT,
        )
    # Checked in blocks, so that a long input needs no temporary array of its own length.
    for block in iterate_blocks(range(len(samples)), BLOCK_LENGTH):
        is_finite = np.isfinite(samples[block.start : block.stop])
        if not is_finite.all():
            raise InputError(
                f"`x` contains NaN or infinity at index {block.start + is_finite.argmin()}. Record it again, or "
                "remove that segment.",
                code=ModelCode.INVALID_MODEL_INPUT,
            )
