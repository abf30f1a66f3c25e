"""MATLAB `.mat` files up to version 7, including the recordings of Keysight's 89600 VSA software."""

import io
import struct
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
lazy from scipy.io import loadmat, savemat

from labdpd.core.errors import InputError
from labdpd.formats import mat5_parser as mat5
from labdpd.formats.binary import BinaryArraySource, NumericArray
from labdpd.formats.codes import FormatCode
from labdpd.formats.errors import CorruptFileError
from labdpd.formats.sample_buffer import SampleBuffer
from labdpd.formats.sample_source import SampleSource
from labdpd.formats.variables import Variable, open_variables

_MAX_WRITTEN_SAMPLES = 2**27 - 8  # a Level 5 variable, with its header, must be smaller than 2 GiB
_TIME_DOMAIN = 2.0  # the value of XDomain in a time record


def open_mat(path: Path, selector: str | None) -> SampleSource:
    """Open the variable `selector`, which may be a structure field such as `capture.y`. The file is read in full."""
    with path.open("rb") as file:
        header = file.read(mat5.HEADER_BYTES)
    if header.startswith(b"MATLAB 7.3"):
        raise InputError(
            "version 7.3 (HDF5) MAT-files are not supported. In MATLAB, save the file with the -v7 option.",
            code=FormatCode.UNSUPPORTED_FILE_CONTENT,
        )
    is_level_4 = 0 in header[:4]  # Level 5 starts with text
    try:
        arrays = _load_level_4(path) if is_level_4 else mat5.parse_numeric_arrays(path.read_bytes())
    except ValueError as error:
        raise CorruptFileError(error) from None
    variables = {
        name: Variable(array.shape, BinaryArraySource(partial(io.BytesIO, array.tobytes()), array.dtype))
        for name, array in arrays.items()
    }
    return open_variables(variables, selector)


def _load_level_4(path: Path) -> dict[str, NumericArray]:
    try:
        contents = loadmat(str(path))
    except Exception as error:  # SciPy raises many exception types for a corrupt file
        raise ValueError(error) from error
    return {
        name: value for name, value in contents.items() if isinstance(value, np.ndarray) and value.dtype.kind in "iufc"
    }


def encode_mat(buffer: SampleBuffer) -> Iterator[bytes]:
    """Encode an 89600 recording: the complex column `Y`, with `XDelta`, `InputCenter` and `InputZoom`."""
    if buffer.sample_count > _MAX_WRITTEN_SAMPLES:
        raise InputError(
            f"{buffer.sample_count:,} samples exceed the .mat limit of {_MAX_WRITTEN_SAMPLES:,}. Write .npy or SigMF.",
            code=FormatCode.RECORDING_TOO_LARGE,
        )
    scalars = {
        "XDelta": 1 / buffer.require_sample_rate(),
        "XStart": 0.0,
        "XDomain": _TIME_DOMAIN,
        "InputCenter": float(buffer.carrier_hz or 0),
        "InputZoom": 1.0,
    }
    header = io.BytesIO()
    savemat(header, scalars)
    yield header.getvalue()
    yield from _encode_samples(buffer)


def _encode_samples(buffer: SampleBuffer) -> Iterator[bytes]:
    """Stream the element `Y`, which `savemat` would need in memory. Like `savemat`, use the native byte order."""
    flags = struct.pack("4I", mat5.MI_UINT32, 8, mat5.COMPLEX_FLAG | mat5.MX_DOUBLE_CLASS, 0)
    dimensions = struct.pack("4I", mat5.MI_INT32, 8, buffer.sample_count, 1)
    name = struct.pack("2I8s", mat5.MI_INT8, 1, b"Y")
    array_header = flags + dimensions + name
    component_size = buffer.sample_count * np.dtype(np.float64).itemsize
    yield struct.pack("2I", mat5.MI_MATRIX, len(array_header) + 2 * (mat5.TAG_BYTES + component_size))
    yield array_header
    for get_component in (np.real, np.imag):
        yield struct.pack("2I", mat5.MI_DOUBLE, component_size)
        for block in buffer.read_blocks():
            yield get_component(block).tobytes()
