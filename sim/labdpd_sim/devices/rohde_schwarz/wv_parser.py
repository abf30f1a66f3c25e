"""The simulated generator's parser for R&S `.wv` files. It is independent of the drivers' writer, which it checks."""

import math
import re
from dataclasses import dataclass, field

import numpy as np

from labdpd_sim.devices.signal_generator import BYTES_PER_SAMPLE, decode_samples
from labdpd_sim.physics.converters import DAC_RATE_HZ
from labdpd_sim.physics.rf_source import Waveform
from labdpd_sim.scpi.errors import ErrorCode, ScpiError

MIN_CLOCK_HZ = 400.0  # not confirmed for the SMU200A
SMU_MEMORY_SAMPLES = 16 * 2**20  # option SMU-B11

# A text tag is {NAME:value}. A binary tag is {NAME-length:#data}, where the length includes the "#".
_TAG = re.compile(rb"\s*\{(?:(?P<binary_name>[^:{}]+)-(?P<length>\d+): *(?=#)|(?P<name>[^:{}]+):(?P<value>[^}]*)\})")
_CHECKSUM_SEED = 0xA50F74FF
_MAX_RMS_OFFSET_DB = 100


@dataclass(frozen=True, eq=False, kw_only=True)
class WaveformFile(Waveform):
    """A parsed `.wv` file.

    Attributes:
        clock_hz: The value of the CLOCK tag.
        rms_offset_db: The RMS level below full scale according to the LEVEL OFFS tag, whatever the samples are.
        peak_offset_db: The peak level below full scale according to the same tag.
        tags: All text tags by name.
    """

    clock_hz: float
    rms_offset_db: float = 0.0
    peak_offset_db: float = 0.0
    tags: dict[str, str] = field(default_factory=dict)


def parse_wv(
    data: bytes, max_clock_hz: float = DAC_RATE_HZ, max_sample_count: int = SMU_MEMORY_SAMPLES
) -> WaveformFile:
    """Parse the contents of a `.wv` file, for an ARB with the given limits.

    Raises:
        ScpiError: If the file is malformed (-250), or its clock or level offset is out of range (-222).
    """
    tags, binary_tags = _split_tags(data)
    file_type, _, checksum = (part.strip() for part in tags.get("TYPE", "").partition(","))
    if next(iter(tags), "") != "TYPE" or file_type != "SMU-WV":
        raise ScpiError(ErrorCode.MASS_STORAGE_ERROR, "the first tag is not TYPE: SMU-WV")
    sample_bytes = binary_tags.get("WAVEFORM", memoryview(b""))
    stored_count, remainder = divmod(len(sample_bytes), BYTES_PER_SAMPLE)
    if not stored_count or remainder:
        raise ScpiError(ErrorCode.MASS_STORAGE_ERROR, "the WAVEFORM tag is missing, empty or ends in a partial sample")
    # A checksum that is 0 or not a number disables the check.
    if checksum.isdecimal() and int(checksum) not in (0, _compute_checksum(sample_bytes)):
        raise ScpiError(ErrorCode.MASS_STORAGE_ERROR, "checksum mismatch")

    [clock_hz] = _parse_numeric_tag(tags, "CLOCK", value_count=1)
    [sample_count] = _parse_numeric_tag(tags, "SAMPLES", value_count=1, default=str(stored_count))
    rms_offset_db, peak_offset_db = _parse_numeric_tag(tags, "LEVEL OFFS", value_count=2, default="0,0")
    if not MIN_CLOCK_HZ <= clock_hz <= max_clock_hz or abs(rms_offset_db) > _MAX_RMS_OFFSET_DB:
        raise ScpiError(ErrorCode.DATA_OUT_OF_RANGE, "CLOCK or LEVEL OFFS")
    if not 1 <= sample_count <= min(stored_count, max_sample_count):
        raise ScpiError(ErrorCode.MASS_STORAGE_ERROR, "SAMPLES is below 1 or exceeds the data or the waveform memory")
    return WaveformFile(
        decode_samples(sample_bytes, "<i2", int(sample_count)),
        clock_hz=clock_hz,
        rms_offset_db=rms_offset_db,
        peak_offset_db=peak_offset_db,
        tags=tags,
    )


def _split_tags(data: bytes) -> tuple[dict[str, str], dict[str, memoryview]]:
    text_tags, binary_tags = {}, {}
    position = 0
    while tag := _TAG.match(data, position):
        position = tag.end()
        if tag["name"]:
            text_tags[tag["name"].decode("latin-1").strip()] = tag["value"].decode("latin-1").strip()
            continue
        end = position + int(tag["length"])
        if data[end : end + 1] != b"}":
            raise ScpiError(ErrorCode.MASS_STORAGE_ERROR, "a binary tag does not end at its declared length")
        binary_tags[tag["binary_name"].decode("latin-1").strip()] = memoryview(data)[position + 1 : end]
        position = end + 1
    return text_tags, binary_tags


def _compute_checksum(sample_bytes: memoryview) -> int:
    return _CHECKSUM_SEED ^ int(np.bitwise_xor.reduce(np.frombuffer(sample_bytes, "<u4")))


def _parse_numeric_tag(tags: dict[str, str], name: str, *, value_count: int, default: str = "") -> list[float]:
    try:
        values = [float(part) for part in tags.get(name, default).split(",")]
    except ValueError:
        values = []
    if len(values) != value_count or not all(map(math.isfinite, values)):
        raise ScpiError(ErrorCode.MASS_STORAGE_ERROR, f"invalid or missing {name} tag")
    return values
