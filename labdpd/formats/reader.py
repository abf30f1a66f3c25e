"""Reading of waveform files. The extension selects the format."""

import math
import os
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from labdpd.core.codes import CoreCode
from labdpd.core.errors import InputError
from labdpd.dsp.arrays import Samples
from labdpd.dsp.resampling import RATE_TOLERANCE, is_same_rate
from labdpd.formats.codes import FormatCode
from labdpd.formats.errors import convert_read_errors
from labdpd.formats.registry import FORMATS_BY_EXTENSION
from labdpd.formats.sample_source import SampleSource, validate_finite, validate_sample_count
from labdpd.signals.waveform import Waveform


def read(path: str | os.PathLike[str], *, sample_rate_hz: float | None = None, variable: str | None = None) -> Waveform:
    """Read a waveform file into memory.

    Args:
        path: The file. Its extension selects the format. It may end in a selector, as in "capture.mat:y".
        sample_rate_hz: The sample rate. Required if the file stores none; otherwise it must match the stored rate.
        variable: The selector: a variable, a column pair, a channel, or the layout of a raw file. It takes
            precedence over a selector in `path`.

    Returns:
        The complex128 samples, their rate and, if stored, the carrier frequency. Integer formats give fractions of
        full scale, except iq-tar, which gives volts.

    Raises:
        InputError: If the file is missing, corrupt or ambiguous, or the sample rate is missing or contradictory.
    """
    return load_waveform(open_recording(path, sample_rate_hz=sample_rate_hz, variable=variable), path)


def load_waveform(recording: SampleSource, path: str | os.PathLike[str]) -> Waveform:
    """Read an open recording into memory.

    Args:
        recording: The result of `open_recording`.
        path: Its path, for error messages.

    Raises:
        InputError: If the sample rate is unknown, or the samples are invalid or exceed the available memory.
    """
    if recording.sample_rate_hz is None:
        raise InputError(
            f"{path} does not store its sample rate. Specify it with --sample-rate in a command, signal.sample_rate "
            "in a setup, or sample_rate_hz in Python.",
            code=FormatCode.FILE_SAMPLE_RATE_MISSING,
        )
    try:
        return Waveform(recording.read_samples(), recording.sample_rate_hz, recording.carrier_hz)
    except MemoryError:
        raise InputError(
            f"{path} does not fit in memory at 16 bytes per sample. Split the recording into shorter files.",
            code=FormatCode.RECORDING_TOO_LARGE,
        ) from None


def open_recording(
    path: str | os.PathLike[str], *, sample_rate_hz: float | None = None, variable: str | None = None
) -> SampleSource:
    """Open a waveform file for reading in blocks. The arguments are those of `read`.

    Returns:
        The recording. Its sample rate is None if neither the file nor the caller gives one.

    Raises:
        InputError: If the file is missing, corrupt or ambiguous. Invalid samples raise it while the blocks are read.
    """
    file_path, path_selector = split_selector(Path(path))
    with convert_read_errors(file_path):
        _validate_file(file_path)
        recording = FORMATS_BY_EXTENSION[file_path.suffix.lower()].open_source(file_path, variable or path_selector)
        if recording.sample_count is not None:
            validate_sample_count(recording.sample_count)
        return replace(
            recording,
            read_blocks=partial(_read_validated_blocks, recording, file_path),
            sample_rate_hz=_resolve_sample_rate(recording, sample_rate_hz),
        )


def split_selector(path: Path) -> tuple[Path, str | None]:
    """Split "capture.mat:y" into the file path and the selector, which is None if absent."""
    file_name, _, selector = path.name.partition(":")
    if selector and Path(file_name).suffix.lower() in FORMATS_BY_EXTENSION:
        return path.with_name(file_name), selector
    return path, None


def _validate_file(path: Path) -> None:
    if path.is_dir():
        raise InputError("the path is a directory. Specify a file.", code=CoreCode.FILE_NOT_READABLE)
    if not path.is_file():
        raise InputError("no such file. Check the path.", code=CoreCode.FILE_NOT_READABLE)
    if path.suffix.lower() not in FORMATS_BY_EXTENSION:
        raise InputError(
            f"the extension {path.suffix!r} matches no format. Use one of {', '.join(FORMATS_BY_EXTENSION)}.",
            code=FormatCode.UNKNOWN_FILE_FORMAT,
        )
    if not path.stat().st_size:
        raise InputError("the file is empty. Export the recording again.", code=FormatCode.EMPTY_FILE)


def _resolve_sample_rate(recording: SampleSource, requested_rate_hz: float | None) -> float | None:
    stored_rate_hz = recording.sample_rate_hz
    if stored_rate_hz is not None and not 0 < stored_rate_hz < math.inf:
        raise InputError(
            f"the stored sample rate is {stored_rate_hz:g} Hz, expected a positive number. Export the recording again.",
            code=FormatCode.INVALID_FILE_METADATA,
        )
    if requested_rate_hz is None:
        # Coarsely rounded time stamps can confirm a rate, but cannot define one.
        return stored_rate_hz if recording.rate_tolerance <= RATE_TOLERANCE else None
    if not 0 < requested_rate_hz < math.inf:
        raise InputError(f"the specified sample rate is {requested_rate_hz:g} Hz. Specify a positive, finite rate.")
    if stored_rate_hz is not None and not is_same_rate(stored_rate_hz, requested_rate_hz, recording.rate_tolerance):
        raise InputError(
            f"the stored sample rate is {stored_rate_hz / 1e6:.9g} MHz, but {requested_rate_hz / 1e6:.9g} MHz was "
            "specified. Omit the rate, or check that this is the intended file.",
            code=FormatCode.FILE_SAMPLE_RATE_MISMATCH,
        )
    return float(requested_rate_hz)


def _read_validated_blocks(recording: SampleSource, path: Path) -> Iterator[Samples]:
    sample_count = 0
    with convert_read_errors(path):
        blocks = recording.read_blocks()
        while True:
            # `validate_finite` reports what NumPy would warn of. The state must not extend over the `yield`.
            with np.errstate(invalid="ignore", over="ignore"):
                block = next(blocks, None)
            if block is None:
                break
            validate_finite(block, sample_count)
            sample_count += len(block)
            validate_sample_count(sample_count)
            yield block
        validate_sample_count(sample_count)
