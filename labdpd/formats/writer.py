"""Writing of waveform files. The extension selects the format."""

import math
import os
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from labdpd.core.codes import CoreCode
from labdpd.core.errors import InputError
from labdpd.dsp.arrays import Samples
from labdpd.formats.codes import FormatCode
from labdpd.formats.errors import add_path_to_errors
from labdpd.formats.registry import FORMATS_BY_EXTENSION, WRITABLE_EXTENSIONS, FormatWriter
from labdpd.formats.sample_buffer import buffer_samples
from labdpd.signals.waveform import Waveform


def write(path: str | os.PathLike[str], waveform: Waveform, *, full_scale: float | None = None) -> float | None:
    """Write a waveform file atomically: a failure preserves the previous file.

    Args:
        path: The destination. Its extension selects the format. Missing directories are created.
        waveform: A complex vector, with its sample rate and, optionally, its carrier frequency.
        full_scale: The magnitude that an integer format stores as 32767. The default is the peak. Floating-point
            formats store the samples unscaled.

    Returns:
        For an integer format, the full scale: `read(path).samples` times this value restores the waveform.
        Otherwise None.

    Raises:
        InputError: If the samples are empty, not finite or would clip, if the format stores a sample rate and the
            waveform has none, or if the file cannot be written.
    """
    samples = np.asarray(waveform.samples, np.complex128)
    if samples.ndim != 1:
        raise InputError(f"waveform.samples has shape {samples.shape}. Pass one complex vector, such as i + 1j * q.")
    return write_blocks(path, [samples], waveform.sample_rate_hz, carrier_hz=waveform.carrier_hz, full_scale=full_scale)


def find_file_writer(path: Path) -> tuple[FormatWriter, bool]:
    """Return the function that writes the format of `path`, and whether that format stores integers.

    Raises:
        InputError: If the extension matches no writable format.
    """
    file_format = FORMATS_BY_EXTENSION.get(path.suffix.lower())
    if file_format is None or file_format.write_file is None:
        raise InputError(
            f"{path}: the extension {path.suffix!r} matches no writable format. "
            f"Use one of {', '.join(WRITABLE_EXTENSIONS)}.",
            code=FormatCode.UNKNOWN_FILE_FORMAT,
        )
    return file_format.write_file, file_format.is_integer


def write_blocks(
    path: str | os.PathLike[str],
    blocks: Iterable[Samples],
    sample_rate_hz: float | None,
    *,
    carrier_hz: float | None = None,
    full_scale: float | None = None,
) -> float | None:
    """Write a stream of complex vectors in bounded memory. `blocks` is iterated once; otherwise see `write`."""
    path = Path(path)
    write_file, is_integer = find_file_writer(path)
    for name, value in (("sample_rate_hz", sample_rate_hz), ("full_scale", full_scale)):
        if value is not None and not 0 < value < math.inf:
            raise InputError(f"{name} is {value:g}. Specify a positive, finite number.")
    if carrier_hz is not None and not math.isfinite(carrier_hz):
        raise InputError(f"carrier_hz is {carrier_hz:g}. Specify a finite number, or None.")

    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        # An error from `blocks` concerns the caller's input, so it does not get the output path.
        with (
            buffer_samples(
                blocks, path.parent, sample_rate_hz=sample_rate_hz, carrier_hz=carrier_hz, full_scale=full_scale
            ) as buffer,
            add_path_to_errors(path),
        ):
            write_file(path, buffer)
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror or error}. Check the directory and the free disk space.",
            code=CoreCode.FILE_NOT_WRITABLE,
        ) from None
    return buffer.full_scale if is_integer else None
