"""Rohde & Schwarz `.wv` files. The codec is shared with the generator driver."""

import logging
import mmap
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from labdpd.core.errors import InputError
from labdpd.dsp.arrays import Samples
from labdpd.formats.binary import BinaryArraySource, read_interleaved
from labdpd.formats.codes import FormatCode
from labdpd.formats.sample_buffer import SampleBuffer
from labdpd.formats.sample_source import SampleSource, validate_sample_count
from labdpd.formats.selectors import select_channel
from labdpd_instruments.formats import wv
from labdpd_instruments.formats.int16 import FULL_SCALE_CODE

_logger = logging.getLogger(__name__)


def open_wv(path: Path, selector: str | None) -> SampleSource:
    """Open a single-segment waveform. The samples are fractions of full scale."""
    select_channel(1, selector)
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        try:
            layout = wv.parse(content)
        except ValueError as error:
            raise InputError(
                f"{error}. Export an unencrypted, single-segment waveform.", code=FormatCode.INVALID_WV_FILE
            ) from None
    sample_count = layout.count
    validate_sample_count(sample_count)

    word_blocks = BinaryArraySource.from_path(path, "<u4", layout.offset).read_rows(sample_count)
    # Writers disagree on the checksum's seed, so a mismatch does not prove corruption.
    if not wv.checksum_matches(layout, (block.astype(np.uint32) for block in word_blocks)):
        _logger.warning("%s: the checksum does not match the samples. The file may be corrupt.", path)

    def read_blocks() -> Iterator[Samples]:
        for block in read_interleaved(BinaryArraySource.from_path(path, "<i2", layout.offset), sample_count):
            yield block / FULL_SCALE_CODE

    return SampleSource(
        read_blocks=read_blocks, sample_count=sample_count, sample_rate_hz=layout.clock_hz, unit="full scale"
    )


def encode_wv(buffer: SampleBuffer) -> Iterator[bytes]:
    """Encode a waveform whose LEVEL OFFS tag gives the RMS and peak levels of the quantized samples."""
    return wv.encode_blocks(buffer.quantize_blocks, buffer.require_sample_rate(), "labdpd")
