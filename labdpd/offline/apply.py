"""Application of a model to a waveform file of any length."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Literal

import numpy as np

from labdpd.core.decibels import convert_amplitude_to_db, convert_power_to_db
from labdpd.core.diagnostics import Diagnostic, Severity
from labdpd.core.errors import InputError
from labdpd.dsp.arrays import Samples
from labdpd.dsp.linear_prediction import is_continuous_at_wrap
from labdpd.dsp.resampling import is_same_rate
from labdpd.formats.reader import open_recording
from labdpd.formats.sample_source import SampleSource
from labdpd.formats.writer import write_blocks
from labdpd.models.joint_model import JointModel, resolve_model
from labdpd.models.model import Model
from labdpd.models.serialization import load_model
from labdpd.offline.codes import OfflineCode
from labdpd.offline.paths import validate_output_path
from labdpd.offline.streaming import StreamStatistics, filter_blocks, shift_blocks
from labdpd.offline.waveform_profile import WaveformProfile

type ScaleMode = Literal["auto", "as-is", "rms"]

# A signal generator plays these formats periodically.
_GENERATOR_SUFFIXES = (".wv", ".bin", ".wfm")
# The number of samples at each end from which the continuity at the wrap is judged.
_WRAP_TEST_LENGTH = 2048
# Heuristic limits on the input's RMS relative to the training RMS. Within the first, the units are taken to be equal.
# Outside the other two, the units probably differ, as with integer codes and volts.
_SAME_LEVEL_TOLERANCE_DB = 0.5
_MIN_PLAUSIBLE_LEVEL_DB = -50.0
_MAX_PLAUSIBLE_LEVEL_DB = 20.0
# A relative margin of 0.01 dB for rounding in peak comparisons.
_PEAK_TOLERANCE = 1e-3


@dataclass(frozen=True, kw_only=True)
class ApplyResult:
    """The result of `apply_model`.

    Attributes:
        output_path: The file that was written.
        sample_count: The length of the input and of the output.
        sample_rate_hz: The sample rate of the output.
        periodic: Whether the waveform was processed as one period of a periodic signal.
        duty_cycle: The fraction of the samples that are in the on-period.
        carrier_shift_hz: The frequency shift before the model, which was undone after it.
        rms_change_db: The output's mean power relative to the input's.
        peak_change_db: The output's peak power relative to the input's.
        full_scale: For an integer format, the magnitude in the input's unit that code 32767 represents. Otherwise None.
        diagnostics: The assumptions that were made, and warnings about peaks.
    """

    output_path: Path
    sample_count: int
    sample_rate_hz: float
    periodic: bool
    duty_cycle: float
    carrier_shift_hz: float
    rms_change_db: float
    peak_change_db: float
    full_scale: float | None
    diagnostics: tuple[Diagnostic, ...]

    def to_dict(self) -> dict[str, object]:
        """Return the keys of `labdpd apply --json`."""
        return {
            "file": str(self.output_path),
            "samples": self.sample_count,
            "sample_rate_hz": self.sample_rate_hz,
            "looped": self.periodic,
            "duty_cycle": self.duty_cycle,
            "carrier_shift_hz": self.carrier_shift_hz,
            "rms_change_db": self.rms_change_db,
            "peak_change_db": self.peak_change_db,
            "full_scale": self.full_scale,
            "findings": [diagnostic.message for diagnostic in self.diagnostics],
            "diagnostics": [diagnostic.to_dict() for diagnostic in self.diagnostics],
        }


def apply_model(  # noqa: PLR0913
    model: Model | JointModel | str | PathLike[str],
    input_path: str | PathLike[str],
    output_path: str | PathLike[str],
    *,
    sample_rate_hz: float | None = None,
    scale: ScaleMode = "auto",
    periodic: bool | None = None,
    full_scale: float | None = None,
    operating_point: Mapping[str, float] | None = None,
) -> ApplyResult:
    """Process a waveform file with a model and write the output, as `labdpd apply` does.

    The file is streamed, so memory use is independent of its length. The output has the unit of the input. The RMS
    of a burst signal is that of its on-period. A waveform outside the model's channel is shifted into it and back.

    Args:
        model: A model, or the path of a model file.
        input_path: The waveform. "FILE:NAME" selects a variable or columns.
        output_path: The file to write. Its extension selects the format.
        sample_rate_hz: The sample rate, if the waveform file stores none. By default the model's is assumed.
        scale: "as-is" passes the samples to the model unchanged. "rms" processes them at the training RMS and scales
            the output back. "auto" is "as-is" if the file has the unit of the training data or its RMS within 0.5 dB,
            and "rms" otherwise.
        periodic: Whether the model's memory wraps around the ends. By default it does if the waveform is continuous at
            the wrap and the output is a signal generator's format (.wv, .bin, .wfm).
        full_scale: For an integer format, the magnitude that code 32767 represents. By default it is the peak.
        operating_point: The point at which a joint model is used; see `JointModel.interpolate`.

    Returns:
        The changes of level, the full scale and the diagnostics.

    Raises:
        InputError: If a file cannot be read or written, the output would overwrite an input, the sample rates differ,
            the waveform is zero or its level is implausible, the output would exceed `full_scale`, or the model does
            not cover `operating_point`.
    """
    if scale not in ("auto", "as-is", "rms"):
        raise InputError(f"scale is {scale!r}. Specify 'auto', 'as-is' or 'rms'.")
    input_path, output_path = Path(input_path), Path(output_path)
    validate_output_path(output_path, [input_path, Path(model)] if isinstance(model, str | PathLike) else [input_path])
    model = resolve_model(load_model(model) if isinstance(model, str | PathLike) else model, operating_point)
    source = open_recording(input_path, sample_rate_hz=sample_rate_hz)
    sample_rate_hz = _resolve_sample_rate_hz(model, source, input_path)

    input_statistics = _measure_input(source, input_path, edge_length=max(_WRAP_TEST_LENGTH, *model.memory_span))
    input_rms, duty_cycle = input_statistics.measure_on_period(source.read_blocks())
    shift_hz = input_statistics.estimate_carrier_shift_hz(model, sample_rate_hz)
    if scale == "auto":
        scale = _select_scale_mode(model, source, input_rms, input_path)
    if scale == "rms":
        model = model.rescale_input(input_rms / model.input_rms)
    if periodic is None:
        periodic = output_path.suffix.lower() in _GENERATOR_SUFFIXES and _is_periodic(input_statistics)

    output_statistics = StreamStatistics()
    input_blocks = _read_with_context(source, input_statistics, model.memory_span, periodic=periodic)
    shift_cycles = shift_hz / sample_rate_hz
    model_blocks = filter_blocks(model, shift_blocks(input_blocks, shift_cycles, -model.memory_span[0]))
    output_blocks = output_statistics.monitor_blocks(shift_blocks(model_blocks, -shift_cycles))
    stored_full_scale = write_blocks(
        output_path, output_blocks, sample_rate_hz, carrier_hz=source.carrier_hz, full_scale=full_scale
    )
    return ApplyResult(
        output_path=output_path,
        sample_count=output_statistics.sample_count,
        sample_rate_hz=sample_rate_hz,
        periodic=periodic,
        duty_cycle=duty_cycle,
        carrier_shift_hz=shift_hz,
        rms_change_db=convert_power_to_db(output_statistics.energy / input_statistics.energy),
        peak_change_db=convert_amplitude_to_db(output_statistics.peak / input_statistics.peak),
        full_scale=stored_full_scale,
        diagnostics=(
            *_describe_assumptions(source, sample_rate_hz, scale, shift_hz),
            *_diagnose_peaks(model, input_statistics.peak, output_statistics.peak),
        ),
    )


def _resolve_sample_rate_hz(model: Model, source: SampleSource, input_path: Path) -> float:
    file_rate_hz, model_rate_hz = source.sample_rate_hz, model.sample_rate_hz
    if file_rate_hz and model_rate_hz and not is_same_rate(file_rate_hz, model_rate_hz):
        raise InputError(
            f"{input_path} has a sample rate of {file_rate_hz / 1e6:.9g} MHz, but the model's is "
            f"{model_rate_hz / 1e6:.9g} MHz. The model's delays are in samples, so resample the waveform to its rate.",
            code=OfflineCode.MODEL_RATE_MISMATCH,
        )
    sample_rate_hz = file_rate_hz or model_rate_hz
    if not sample_rate_hz:
        raise InputError(
            f"Neither {input_path} nor the model stores a sample rate. Specify --sample-rate.",
            code=OfflineCode.MODEL_RATE_UNKNOWN,
        )
    return sample_rate_hz


def _measure_input(source: SampleSource, input_path: Path, edge_length: int) -> WaveformProfile:
    statistics = WaveformProfile(edge_length)
    for block in source.read_blocks():
        statistics.add_block(block)
    if statistics.energy == 0:
        raise InputError(
            f"Every sample of {input_path} is zero. Check the file and the selected variable.",
            code=OfflineCode.ZERO_WAVEFORM,
        )
    return statistics


def _select_scale_mode(model: Model, source: SampleSource, input_rms: float, input_path: Path) -> ScaleMode:
    level_db = convert_amplitude_to_db(input_rms / model.input_rms)
    if source.unit != model.origin.get("unit", ""):
        return "as-is" if abs(level_db) < _SAME_LEVEL_TOLERANCE_DB else "rms"
    if not _MIN_PLAUSIBLE_LEVEL_DB < level_db < _MAX_PLAUSIBLE_LEVEL_DB:
        raise InputError(
            f"The RMS of {input_path} is {level_db:+.0f} dB relative to the model's training RMS, which suggests "
            "another unit. Specify --scale rms to process it at the training RMS, or --scale as-is.",
            code=OfflineCode.INPUT_LEVEL_IMPLAUSIBLE,
        )
    return "as-is"


def _is_periodic(statistics: StreamStatistics) -> bool:
    if statistics.sample_count < _WRAP_TEST_LENGTH:
        return False
    return bool(is_continuous_at_wrap(statistics.tail, statistics.head))


def _read_with_context(
    source: SampleSource, statistics: StreamStatistics, memory_span: tuple[int, int], *, periodic: bool
) -> Iterator[Samples]:
    """Yield the waveform between the history and the lookahead that the model reads: zeros, or the other end."""
    history_length, lookahead = memory_span
    if periodic:
        history = np.take(statistics.tail, range(-history_length, 0), mode="wrap")
        future = np.take(statistics.head, range(lookahead), mode="wrap")
    else:
        history = np.zeros(history_length, np.complex128)
        future = np.zeros(lookahead, np.complex128)
    yield history
    yield from source.read_blocks()
    yield future


def _describe_assumptions(
    source: SampleSource, sample_rate_hz: float, scale: ScaleMode, shift_hz: float
) -> list[Diagnostic]:
    diagnostics = []
    if source.sample_rate_hz is None:
        message = f"The input stores no sample rate. The model is valid only at {sample_rate_hz / 1e6:.9g} MHz."
        diagnostics.append(Diagnostic(OfflineCode.MODEL_RATE_ASSUMED, message, Severity.INFO))
    if scale == "rms":
        message = "The input was processed at the model's training RMS, and the output was scaled back to its unit."
        diagnostics.append(Diagnostic(OfflineCode.INPUT_RESCALED, message, Severity.INFO))
    if shift_hz:
        message = (
            f"The waveform is outside the model's channel, so it was shifted by {shift_hz / 1e6:+g} MHz, processed and "
            "shifted back. Tune the generator so that the carrier has the radio frequency of the training."
        )
        diagnostics.append(Diagnostic(OfflineCode.CARRIER_SHIFTED, message, Severity.INFO))
    return diagnostics


def _diagnose_peaks(model: Model, input_peak: float, output_peak: float) -> list[Diagnostic]:
    diagnostics = []
    if input_peak > (1 + _PEAK_TOLERANCE) * model.input_scale:
        excess_db = convert_amplitude_to_db(input_peak / model.input_scale)
        message = f"The input's peak is {excess_db:.1f} dB above the training peak, beyond which the gain is constant."
        diagnostics.append(Diagnostic(OfflineCode.INPUT_ABOVE_TRAINING_PEAK, message))
    if model.max_peak and output_peak > (1 - _PEAK_TOLERANCE) * model.max_peak:
        message = f"The output was clipped at the model's peak limit, {model.max_peak:.4g} in the input's unit."
        diagnostics.append(Diagnostic(OfflineCode.OUTPUT_PEAK_LIMITED, message))
    return diagnostics
