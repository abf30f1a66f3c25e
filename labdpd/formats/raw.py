"""Headerless files: raw floats, raw 16-bit integers and Keysight ARB waveforms."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from labdpd.core.errors import InputError
from labdpd.dsp.arrays import Samples
from labdpd.formats.binary import BinaryArraySource, count_samples, read_interleaved, read_planar
from labdpd.formats.codes import FormatCode
from labdpd.formats.errors import SelectorError
from labdpd.formats.sample_buffer import SampleBuffer
from labdpd.formats.sample_source import SampleSource
from labdpd.formats.selectors import select_by_name
from labdpd_instruments.formats.int16 import FULL_SCALE_CODE


class _Layout(NamedTuple):
    dtype: str
    is_planar: bool = False


_LAYOUTS = {
    "float32": _Layout("<f4"),
    "float32-planar": _Layout("<f4", is_planar=True),
    "float64": _Layout("<f8"),
    "int16": _Layout("<i2"),
    "keysight": _Layout(">i2"),
}
_MIN_ARB_SAMPLES = 60  # the shortest segment that Keysight generators play
_ARB_SAMPLE_BYTES = 4

# The layout check of `.bin` files. Its thresholds are heuristic, and only ever cause a request for a selector.
_PROBE_BYTES = 2**16
_PROBE_ALIGNMENT_BYTES = 16  # a multiple of the sample size of every layout
_MIN_PLAUSIBLE_FLOAT = 1e-12
_MAX_PLAUSIBLE_FLOAT = 1e6
_MIN_PLAUSIBLE_FRACTION = 0.9
_MAX_VARIATION_RATIO = 0.7


def open_raw(path: Path, selector: str | None, default_layout: str | None = None) -> SampleSource:
    """Open a file in the layout `selector`, or else in `default_layout`. Integers are scaled to full scale 1."""
    layout = select_by_name(_LAYOUTS, selector or default_layout, "layout")
    source = BinaryArraySource.from_path(path, layout.dtype)
    sample_count = count_samples(path.stat().st_size, 2 * source.dtype.itemsize)
    is_integer = source.dtype.kind == "i"

    def read_blocks() -> Iterator[Samples]:
        if layout.is_planar:
            blocks = read_planar(source, source, sample_count, quadrature_start_index=sample_count)
        else:
            blocks = read_interleaved(source, sample_count)
        return (block / FULL_SCALE_CODE for block in blocks) if is_integer else blocks

    return SampleSource(read_blocks=read_blocks, sample_count=sample_count, unit="full scale" if is_integer else "")


def open_bin(path: Path, selector: str | None) -> SampleSource:
    """Open a Keysight ARB file. Many programs write `.bin`, so data that resembles another layout needs a selector."""
    if selector is None and (likely_layout := _detect_non_arb_layout(path)):
        raise SelectorError(
            f"a .bin file defaults to the layout keysight (big-endian int16), but the data resembles {likely_layout}.",
            example=likely_layout,
        )
    return open_raw(path, selector, "keysight")


def _detect_non_arb_layout(path: Path) -> str | None:
    data = _read_probe(path)
    if len(data) < _MIN_ARB_SAMPLES * _ARB_SAMPLE_BYTES:
        return None
    for name in ("float32", "float64"):
        values = np.frombuffer(data, _LAYOUTS[name].dtype)
        magnitudes = np.abs(values[values != 0])
        is_plausible = (magnitudes > _MIN_PLAUSIBLE_FLOAT) & (magnitudes < _MAX_PLAUSIBLE_FLOAT)
        if len(magnitudes) and is_plausible.mean() > _MIN_PLAUSIBLE_FRACTION:
            return name
    # In the wrong byte order, an oversampled signal becomes full-scale white noise.
    if _compute_total_variation(data, "<i2") < _MAX_VARIATION_RATIO * _compute_total_variation(data, ">i2"):
        return "int16"
    return None


def _read_probe(path: Path) -> bytes:
    """Return bytes from the middle of the file, because a burst may start with zeros."""
    size = path.stat().st_size
    size -= size % _PROBE_ALIGNMENT_BYTES
    offset = max(size - _PROBE_BYTES, 0) // 2
    with path.open("rb") as file:
        file.seek(offset - offset % _PROBE_ALIGNMENT_BYTES)
        return file.read(min(size, _PROBE_BYTES))


def _compute_total_variation(data: bytes, dtype: str) -> float:
    pairs = np.frombuffer(data, dtype).reshape(-1, 2).astype(np.float64)
    return float(np.abs(np.diff(pairs, axis=0)).sum())


def encode_float32(buffer: SampleBuffer) -> Iterator[bytes]:
    """Encode interleaved little-endian float32."""
    return buffer.encode_floats("<f4")


def encode_int16(buffer: SampleBuffer) -> Iterator[bytes]:
    """Encode interleaved little-endian int16."""
    return (codes.astype("<i2").tobytes() for codes in buffer.quantize_blocks())


def encode_arb(buffer: SampleBuffer) -> Iterator[bytes]:
    """Encode a Keysight ARB waveform: interleaved big-endian int16."""
    if buffer.sample_count < _MIN_ARB_SAMPLES or buffer.sample_count % 2:
        raise InputError(
            f"a Keysight ARB waveform needs an even number of samples, at least {_MIN_ARB_SAMPLES}, but this one has "
            f"{buffer.sample_count}. Repeat the waveform.",
            code=FormatCode.INVALID_ARB_LENGTH,
        )
    return (codes.astype(">i2").tobytes() for codes in buffer.quantize_blocks())
