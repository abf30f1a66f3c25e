"""The Rohde & Schwarz `.wv` waveform format.

A file is a sequence of text tags, `{NAME:value}`, and binary tags, `{NAME-length:#bytes}`, where `length` includes
the `#`. The binary tag `WAVEFORM` contains the samples as little-endian int16 I/Q pairs.

The messages of the `ValueError`s are clauses without a final period, so that a caller can add a path and a remedy.
"""

import math
import mmap
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from labdpd_instruments.formats.int16 import (
    FULL_SCALE_CODE,
    compute_peak,
    measure_level_offsets,
    quantize_samples,
    split_blocks,
)

MAX_TAGS = 1000
"""An arbitrary bound on the number of tags, which limits the time spent on a corrupt file."""

_BYTES_PER_SAMPLE = 4
_MAX_PADDING_SAMPLES = 4  # an example in an R&S manual has 16 bytes more than its SAMPLES tag implies
_CHECKSUM_SEEDS = (0xA50F74FF, 0xA50F7500)  # the SMU200A manual's seed, and that of a third-party SMBV driver

_FILE_SIGNATURE = re.compile(rb"\s*\{TYPE:")
_SIGNATURE_SEARCH_BYTES = 80
_TEXT_TAG = re.compile(rb"\s*\{([^:{}]{1,80}):([^}]*)\}")
_BINARY_TAG_HEADER = re.compile(rb"\s*\{([^:{}]{1,80})-(\d{1,18}): *#")
_END_OF_FILE = re.compile(rb"[\s\0]*\Z")
_TYPE_WITH_CHECKSUM = re.compile(r"[^,]*,\s*(\d{1,10})")
_INVALID_COMMENT_CHARACTER = re.compile(r"[^ -z|~]")  # braces, control characters and non-ASCII characters


@dataclass(frozen=True, kw_only=True)
class Layout:
    """The metadata of a file and the location of its samples.

    Attributes:
        tags: The values of the text tags, by name.
        clock_hz: The sample rate.
        offset: The byte offset of the first sample.
        count: The number of complex samples.
    """

    tags: dict[str, str]
    clock_hz: float
    offset: int
    count: int


def encode(
    samples: NDArray[np.complex128], clock_hz: float, *, full_scale: float | None = None, comment: str = ""
) -> bytes:
    """Quantize a waveform and encode it as a complete file.

    Args:
        samples: Shape (N,).
        clock_hz: The sample rate.
        full_scale: The magnitude that maps to 32767. The default is the peak magnitude of `samples`.
        comment: As for `encode_blocks`.

    Returns:
        The contents of the file.

    Raises:
        ValueError: If `samples` is empty, all zero, not finite or above `full_scale`, or `clock_hz` is invalid.
    """
    if not np.any(samples):
        raise ValueError("the waveform is empty or all zero, so its level is undefined")
    if full_scale is None:
        full_scale = compute_peak(samples)
    codes = quantize_samples(samples, full_scale)
    return b"".join(encode_blocks(lambda: split_blocks(codes), clock_hz, comment))


def encode_blocks(
    codes: Callable[[], Iterable[NDArray[np.int16]]], clock_hz: float, comment: str = ""
) -> Iterator[bytes]:
    """Encode a quantized waveform without keeping it in memory.

    The `LEVEL OFFS` tag is computed from the samples c, as 20 log10(32767 / rms|c|) and 20 log10(32767 / max|c|).
    A generator uses it to make its level setting equal to the average power.

    Args:
        codes: Returns the I/Q pairs as blocks of shape (N, 2). It is called twice, because the tags that describe
            the samples precede them.
        clock_hz: The sample rate.
        comment: The `COMMENT` tag. Braces, and characters other than printable ASCII, are replaced with `?`.

    Yields:
        Consecutive parts of the file.

    Raises:
        ValueError: If `clock_hz` is not positive and finite, or every sample is zero.
    """
    if not 0 < clock_hz < math.inf:
        raise ValueError(f"clock_hz must be positive and finite, not {clock_hz:g}")
    sample_count, rms_offset_db, peak_offset_db = measure_level_offsets(codes())
    yield (
        "{TYPE: SMU-WV,0}"  # a checksum of 0 disables verification
        f"{{COMMENT:{_INVALID_COMMENT_CHARACTER.sub('?', comment)}}}"
        f"{{CLOCK:{clock_hz:.15g}}}"
        f"{{LEVEL OFFS:{rms_offset_db:.6f},{peak_offset_db:.6f}}}"
        f"{{SAMPLES:{sample_count}}}"
        f"{{WAVEFORM-{_BYTES_PER_SAMPLE * sample_count + 1}:#"
    ).encode("ascii")
    for block in codes():
        yield block.astype("<i2").tobytes()
    yield b"}"


def decode(data: bytes) -> tuple[NDArray[np.complex128], Layout]:
    """Decode a complete file, without verifying its checksum.

    Args:
        data: The contents of the file.

    Returns:
        The samples, shape (N,), with full scale at magnitude 1, and the layout.

    Raises:
        ValueError: As for `parse`.
    """
    layout = parse(data)
    codes = np.frombuffer(data, "<i2", count=2 * layout.count, offset=layout.offset)
    return (codes / FULL_SCALE_CODE).view(np.complex128), layout


def parse(data: bytes | mmap.mmap) -> Layout:
    """Parse the tags of a file without reading its samples.

    Args:
        data: The contents of the file.

    Returns:
        The text tags and the location of the samples.

    Raises:
        ValueError: If the file is truncated, corrupt, encrypted or multi-segment.
    """
    if not _FILE_SIGNATURE.match(data[:_SIGNATURE_SEARCH_BYTES]):
        raise ValueError("the file does not start with a TYPE tag")
    text_tags, binary_ranges = _split_tags(data)
    if "MWV" in text_tags.get("TYPE", ""):
        raise ValueError("multi-segment waveforms (type MWV) are not supported")
    if "WWAVEFORM" in binary_ranges:
        raise ValueError("encrypted waveforms (tag WWAVEFORM) are not supported")
    if "WAVEFORM" not in binary_ranges:
        raise ValueError("the file has no WAVEFORM tag")
    sample_bytes = binary_ranges["WAVEFORM"]
    sample_count = _get_sample_count(text_tags, len(sample_bytes))
    clock_hz = _parse_positive_tag(text_tags, "CLOCK")
    return Layout(tags=text_tags, clock_hz=clock_hz, offset=sample_bytes.start, count=sample_count)


def checksum_matches(layout: Layout, words: Iterable[NDArray[np.uint32]]) -> bool:
    """Verify the checksum in the `TYPE` tag, which is the XOR of a seed and every 32-bit word of the samples.

    Args:
        layout: The result of `parse`.
        words: The samples as blocks of little-endian 32-bit words, one word per I/Q pair.

    Returns:
        True if the checksum matches with either known seed, or if it is 0, absent or not a number.
    """
    match = _TYPE_WITH_CHECKSUM.fullmatch(layout.tags.get("TYPE", ""))
    checksum = int(match[1]) if match else 0
    if checksum == 0:
        return True
    data_checksum = 0
    for block in words:
        data_checksum ^= int(np.bitwise_xor.reduce(block, axis=None))
    return checksum ^ data_checksum in _CHECKSUM_SEEDS


def _split_tags(data: bytes | mmap.mmap) -> tuple[dict[str, str], dict[str, range]]:
    """Return the value of each text tag and the byte range of each binary tag, by name."""
    text_tags: dict[str, str] = {}
    binary_ranges: dict[str, range] = {}
    position = 0
    for _ in range(MAX_TAGS):
        if match := _BINARY_TAG_HEADER.match(data, position):
            name = match[1].decode("latin-1")
            if name == "WAVEFORM" and name in binary_ranges:
                raise ValueError("the file has more than one WAVEFORM tag")
            # Binary data may contain braces, so the tag is skipped by its length.
            byte_count = int(match[2]) - 1
            end = match.end() + byte_count
            if data[end : end + 1] != b"}":
                raise ValueError(f"the {name!r} tag does not end after {byte_count} bytes; it is truncated or corrupt")
            binary_ranges[name] = range(match.end(), end)
            position = end + 1
        elif match := _TEXT_TAG.match(data, position):
            text_tags[match[1].decode("latin-1").strip()] = match[2].decode("latin-1").strip()
            position = match.end()
        elif _END_OF_FILE.match(data, position):
            return text_tags, binary_ranges
        else:
            raise ValueError(f"the tag at byte {position} is truncated or corrupt")
    raise ValueError(f"the file has {MAX_TAGS} or more tags")


def _get_sample_count(tags: dict[str, str], byte_count: int) -> int:
    """Return the sample count, after checking the optional `SAMPLES` tag against the size of the data."""
    stored_count, remainder = divmod(byte_count, _BYTES_PER_SAMPLE)
    if remainder:
        raise ValueError(f"the WAVEFORM tag has {byte_count} bytes, which is not a whole number of samples")
    if "SAMPLES" not in tags:
        return stored_count
    declared_count = _parse_positive_tag(tags, "SAMPLES")
    if not declared_count.is_integer() or not 0 <= stored_count - declared_count <= _MAX_PADDING_SAMPLES:
        raise ValueError(f"the SAMPLES tag is {declared_count:.15g}, but the WAVEFORM tag has {stored_count} samples")
    return int(declared_count)


def _parse_positive_tag(tags: dict[str, str], name: str) -> float:
    if name not in tags:
        raise ValueError(f"the file has no {name} tag")
    try:
        value = float(tags[name])
    except ValueError:
        value = math.nan
    if not 0 < value < math.inf:
        raise ValueError(f"the {name} tag must be a positive number, not {tags[name][:40]!r}")
    return value
