"""SigMF: JSON metadata and raw samples, as a pair of files or in one tar archive.

The `sigmf` package parses and serializes the metadata. The samples are streamed here, at their full precision.
"""

import hashlib
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
lazy from sigmf import SigMFFile
lazy from sigmf.sigmffile import dtype_info

from labdpd.core.atomic_write import open_atomic
from labdpd.core.codes import CoreCode
from labdpd.core.errors import InputError
from labdpd.dsp.arrays import Samples
from labdpd.formats.binary import BinaryArraySource, count_samples, read_interleaved
from labdpd.formats.codes import FormatCode
from labdpd.formats.errors import CorruptFileError
from labdpd.formats.sample_buffer import SampleBuffer
from labdpd.formats.sample_source import SampleSource, validate_sample_count
from labdpd.formats.selectors import select_by_name, select_channel
from labdpd.formats.tar import FileRegion, encode_tar, list_members

META_EXTENSION = ".sigmf-meta"
DATA_EXTENSION = ".sigmf-data"

# The complex types of the specification. `dtype_info` alone accepts any string that contains a bit width.
_COMPLEX_DATATYPE = re.compile(r"c(?:[iu]8|(?:[iu]16|[iuf]32|f64)_[lb]e)")
_MAX_FIELD_VALUE = 2**64  # the range of the specification's `uint`

type _Fields = Mapping[str, object]


class _Metadata(NamedTuple):
    global_fields: _Fields
    captures: Sequence[_Fields]  # never empty


def open_sigmf_pair(path: Path, selector: str | None) -> SampleSource:
    """Open the channel `selector` of a recording, given the path of either of its files."""
    meta_path = _replace_extension(path, META_EXTENSION)
    metadata = _parse_metadata(_get_file_region(meta_path))
    if dataset := metadata.global_fields.get("core:dataset"):
        data_path = meta_path.parent / Path(str(dataset)).name
    else:
        data_path = _replace_extension(path, DATA_EXTENSION)
    return _open_dataset(metadata, _get_file_region(data_path), selector)


def open_sigmf_archive(path: Path, selector: str | None) -> SampleSource:
    """Open an archive. `selector` names the recording if there are several, and otherwise the channel."""
    members = list_members(path)
    stems = [name.removesuffix(META_EXTENSION) for name in members if name.endswith(META_EXTENSION)]
    recordings = {stem: stem for stem in stems if stem + DATA_EXTENSION in members}
    if not recordings:
        raise CorruptFileError(f"the archive has no pair of {META_EXTENSION} and {DATA_EXTENSION} members")
    recording_selector, channel_selector = (selector, None) if len(recordings) > 1 else (None, selector)
    stem = select_by_name(recordings, recording_selector, "recording")
    metadata = _parse_metadata(members[stem + META_EXTENSION])
    return _open_dataset(metadata, members[stem + DATA_EXTENSION], channel_selector)


def _replace_extension(path: Path, extension: str) -> Path:
    """Replace the extension and preserve its case."""
    return path.with_suffix(extension.upper() if path.suffix.isupper() else extension)


def _get_file_region(path: Path) -> FileRegion:
    if not path.is_file():
        raise InputError(
            f"{path.name} is missing. Keep both files of a SigMF recording in one directory.",
            code=CoreCode.FILE_NOT_READABLE,
        )
    return FileRegion(path, 0, path.stat().st_size)


def _parse_metadata(region: FileRegion) -> _Metadata:
    document = region.read_metadata()
    try:
        recording = SigMFFile(metadata=document)
        captures = [dict(capture) for capture in recording.get_captures() or [{}]]
    except ValueError as error:
        cause = f"is not valid JSON ({error})"
    except AttributeError, KeyError, TypeError, RecursionError:
        cause = 'needs the object "global" and, optionally, the list of objects "captures"'
    else:
        return _Metadata(recording.get_global_info(), captures)
    raise InputError(f"the SigMF metadata {cause}. Correct it.", code=FormatCode.INVALID_FILE_METADATA)


def _open_dataset(metadata: _Metadata, data: FileRegion, selector: str | None) -> SampleSource:
    global_fields, captures = metadata
    dtype = _get_component_dtype(global_fields)
    _validate_contiguous(captures)
    channel_count = int(_get_number(global_fields, "core:num_channels", default=1))
    channel_index = select_channel(channel_count, selector)
    header_size = int(_get_number(captures[0], "core:header_bytes"))
    trailer_size = int(_get_number(global_fields, "core:trailing_bytes"))
    sample_count = count_samples(data.size - header_size - trailer_size, 2 * channel_count * dtype.itemsize)
    validate_sample_count(sample_count)
    if (expected_digest := global_fields.get("core:sha512")) is not None:
        _verify_digest(data, str(expected_digest))

    source = BinaryArraySource.from_path(data.path, dtype, data.offset + header_size)
    is_integer = dtype.kind != "f"
    full_scale = 2 ** (8 * dtype.itemsize - 1) if is_integer else 1
    zero_code = full_scale * (1 + 1j) if dtype.kind == "u" else 0  # offset binary

    def read_blocks() -> Iterator[Samples]:
        for block in read_interleaved(source, sample_count, channel_index, channel_count):
            yield np.asarray((block - zero_code) / full_scale, np.complex128)

    return SampleSource(
        read_blocks=read_blocks,
        sample_count=sample_count,
        sample_rate_hz=_get_number(global_fields, "core:sample_rate") or None,
        carrier_hz=_get_frequency_hz(captures[0]) or None,
        unit="full scale" if is_integer else "",
    )


def _get_component_dtype(global_fields: _Fields) -> np.dtype[np.number]:
    datatype = global_fields.get("core:datatype")
    if not _COMPLEX_DATATYPE.fullmatch(str(datatype)):
        raise InputError(
            f"core:datatype {datatype!r} is not supported. Export complex samples, such as cf32_le.",
            code=FormatCode.UNSUPPORTED_FILE_CONTENT,
        )
    dtype: np.dtype[np.number] = dtype_info(datatype)["component_dtype"]
    return dtype


def _validate_contiguous(captures: Sequence[_Fields]) -> None:
    for index, (previous, capture) in enumerate(pairwise(captures), 1):
        is_retuned = _get_frequency_hz(capture) != _get_frequency_hz(previous)
        has_gap = _get_index_offset(capture) != _get_index_offset(previous)
        if is_retuned or has_gap or capture.get("core:header_bytes"):
            raise InputError(
                f"captures[{index}] follows a gap, a header or a frequency change. Export one capture per recording.",
                code=FormatCode.UNSUPPORTED_FILE_CONTENT,
            )


def _get_index_offset(capture: _Fields) -> float:
    """Return the number of samples of the original stream that the file omits before `capture`."""
    start_index = _get_number(capture, "core:sample_start")
    return _get_number(capture, "core:global_index", default=start_index) - start_index


def _get_frequency_hz(capture: _Fields) -> float:
    return _get_number(capture, "core:frequency", minimum=-_MAX_FIELD_VALUE)


def _get_number(fields: _Fields, key: str, *, default: float = 0, minimum: float = 0) -> float:
    value = fields.get(key)
    if value is None:
        return default
    if not isinstance(value, int | float) or not minimum <= value < _MAX_FIELD_VALUE:
        expected = "finite, non-negative" if minimum == 0 else "finite"
        raise InputError(
            f"{key} is {value!r}, expected a {expected} number without quotes. Correct the SigMF metadata.",
            code=FormatCode.INVALID_FILE_METADATA,
        )
    return float(value)


def _verify_digest(data: FileRegion, expected_digest: str) -> None:
    blocks = BinaryArraySource.from_path(data.path, "u1", data.offset).read_rows(data.size)
    if _compute_sha512(block.tobytes() for block in blocks) != expected_digest.lower():
        raise InputError(
            "the samples do not match core:sha512. Copy or export the recording again.",
            code=FormatCode.FILE_CHECKSUM_MISMATCH,
        )


def _compute_sha512(blocks: Iterable[bytes]) -> str:
    digest = hashlib.sha512()
    for block in blocks:
        digest.update(block)
    return digest.hexdigest()


def write_sigmf_pair(path: Path, buffer: SampleBuffer) -> None:
    """Write both files of a cf32_le recording, given the path of either."""
    metadata = _encode_metadata(buffer)
    with (
        open_atomic(_replace_extension(path, META_EXTENSION)) as meta_file,
        open_atomic(_replace_extension(path, DATA_EXTENSION)) as data_file,
    ):
        meta_file.write(metadata)
        data_file.writelines(buffer.encode_floats("<f4"))


def encode_sigmf_archive(buffer: SampleBuffer) -> Iterator[bytes]:
    """Encode an archive of one cf32_le recording."""
    metadata = _encode_metadata(buffer)
    data_size = buffer.sample_count * np.dtype(np.complex64).itemsize
    return encode_tar(
        (f"samples/samples{META_EXTENSION}", len(metadata), [metadata]),
        (f"samples/samples{DATA_EXTENSION}", data_size, buffer.encode_floats("<f4")),
    )


def _encode_metadata(buffer: SampleBuffer) -> bytes:
    recording = SigMFFile(
        global_info={
            "core:datatype": "cf32_le",
            "core:sample_rate": float(buffer.require_sample_rate()),
            "core:sha512": _compute_sha512(buffer.encode_floats("<f4")),
            "core:recorder": "labdpd",
        }
    )
    recording.add_capture(0, {} if buffer.carrier_hz is None else {"core:frequency": float(buffer.carrier_hz)})
    document: str = recording.dumps()
    return document.encode("utf-8")
