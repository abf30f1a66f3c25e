"""Rohde & Schwarz iq-tar: a tar archive of XML metadata and binary samples in volts."""

import math
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from labdpd.core.errors import InputError
from labdpd.dsp.arrays import Samples
from labdpd.formats.binary import BinaryArraySource, read_interleaved
from labdpd.formats.codes import FormatCode
from labdpd.formats.errors import CorruptFileError, quote_text
from labdpd.formats.sample_buffer import SampleBuffer
from labdpd.formats.sample_source import SampleSource, validate_sample_count
from labdpd.formats.selectors import select_channel
from labdpd.formats.tar import FileRegion, encode_tar, list_members

_DTYPES = {"int8": "i1", "int16": "<i2", "int32": "<i4", "float32": "<f4", "float64": "<f8"}
_DATA_NAME = "samples.complex.1ch.float32"
_METADATA_TEMPLATE = """<?xml version="1.0" encoding="UTF-8"?>
<RS_IQ_TAR_FileFormat fileFormatVersion="1">
  <Name>labdpd</Name>
  <Comment></Comment>
  <DateTime>{timestamp}</DateTime>
  <Samples>{sample_count}</Samples>
  <Clock unit="Hz">{sample_rate_hz:.15g}</Clock>
  <Format>complex</Format>
  <DataType>float32</DataType>
  <ScalingFactor unit="V">1</ScalingFactor>
  <NumberOfChannels>1</NumberOfChannels>
  <DataFilename>{data_name}</DataFilename>
  {user_data}
</RS_IQ_TAR_FileFormat>
"""
_CARRIER_TEMPLATE = (
    '<UserData><RohdeSchwarz><SpectrumAnalyzer><CenterFrequency unit="Hz">{:.15g}</CenterFrequency>'
    "</SpectrumAnalyzer></RohdeSchwarz></UserData>"
)


def open_iqtar(path: Path, selector: str | None) -> SampleSource:
    """Open the channel `selector` of a complex or polar recording. The samples are in volts."""
    members = list_members(path)
    metadata = _parse_metadata(members)
    sample_format = metadata.findtext("Format", "").strip()
    data_type = metadata.findtext("DataType", "").strip()
    data_name = metadata.findtext("DataFilename", "").strip()
    if sample_format not in ("complex", "polar") or data_type not in _DTYPES:
        raise InputError(
            f"Format {sample_format!r} with DataType {data_type!r} is not supported. Export complex float32 samples.",
            code=FormatCode.UNSUPPORTED_FILE_CONTENT,
        )
    if data_name not in members:
        raise CorruptFileError(f"the archive has no member {data_name!r}")

    sample_count = int(_get_number(metadata, "Samples"))
    validate_sample_count(sample_count)
    channel_count = int(_get_number(metadata, "NumberOfChannels", default="1"))
    channel_index = select_channel(channel_count, selector)
    scale_v = _get_number(metadata, "ScalingFactor", default="1")
    data = members[data_name]
    source = BinaryArraySource.from_path(path, _DTYPES[data_type], data.offset)
    expected_size = 2 * sample_count * channel_count * source.dtype.itemsize
    if data.size != expected_size:
        raise CorruptFileError(f"{data_name} has {data.size:,} bytes, but the metadata declares {expected_size:,}")

    def read_blocks() -> Iterator[Samples]:
        for block in read_interleaved(source, sample_count, channel_index, channel_count):
            if sample_format == "polar":  # pairs of magnitude and phase in radians
                yield np.asarray(scale_v * block.real * np.exp(1j * block.imag), np.complex128)
            else:
                yield scale_v * block

    return SampleSource(
        read_blocks=read_blocks,
        sample_count=sample_count,
        sample_rate_hz=_get_number(metadata, "Clock"),
        carrier_hz=_get_number(metadata, "UserData//CenterFrequency", default="0") or None,
        unit="V",
    )


def _parse_metadata(members: dict[str, FileRegion]) -> ElementTree.Element:
    xml_members = [member for name, member in members.items() if name.lower().endswith(".xml")]
    if len(xml_members) != 1:
        raise CorruptFileError(f"the archive has {len(xml_members)} XML members, expected 1")
    document = xml_members[0].read_metadata()
    try:
        return ElementTree.fromstring(document)
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise CorruptFileError(f"invalid XML: {error}") from None


def _get_number(metadata: ElementTree.Element, tag: str, default: str = "") -> float:
    text = metadata.findtext(tag, default)
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise InputError(
            f"the XML element {tag} is {quote_text(text)}, expected a finite number. Export the recording again.",
            code=FormatCode.INVALID_FILE_METADATA,
        )
    return value


def encode_iqtar(buffer: SampleBuffer) -> Iterator[bytes]:
    """Encode a single-channel recording of complex float32 samples."""
    metadata = _METADATA_TEMPLATE.format(
        timestamp=datetime.now().isoformat(timespec="seconds"),
        sample_count=buffer.sample_count,
        sample_rate_hz=buffer.require_sample_rate(),
        data_name=_DATA_NAME,
        user_data="" if buffer.carrier_hz is None else _CARRIER_TEMPLATE.format(buffer.carrier_hz),
    ).encode("utf-8")
    data_size = buffer.sample_count * np.dtype(np.complex64).itemsize
    return encode_tar(("samples.xml", len(metadata), [metadata]), (_DATA_NAME, data_size, buffer.encode_floats("<f4")))
