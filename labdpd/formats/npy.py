"""NumPy `.npy` and `.npz` files. Only headers and numeric arrays are read, so nothing is unpickled."""

import io
import math
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tokenize import TokenError
from typing import IO

import numpy as np
from numpy.lib import format as npy_format

from labdpd.core.atomic_write import open_atomic
from labdpd.core.errors import InputError
from labdpd.formats.binary import BinaryArraySource, FileOpener
from labdpd.formats.codes import FormatCode
from labdpd.formats.errors import CorruptFileError
from labdpd.formats.sample_buffer import SampleBuffer
from labdpd.formats.sample_source import SampleSource
from labdpd.formats.variables import Variable, open_variables

_CRC_BLOCK_BYTES = 2**20


def open_npy(path: Path, selector: str | None) -> SampleSource:
    """Open a file of one numeric array."""
    with path.open("rb") as file:
        variable = _parse_header(file, path.stat().st_size, lambda: path.open("rb"))
    if variable is None:
        raise InputError(
            "the array contains strings, records or pickled objects. Save a complex array.",
            code=FormatCode.UNSUPPORTED_FILE_CONTENT,
        )
    return open_variables({"array": variable}, selector)


def open_npz(path: Path, selector: str | None) -> SampleSource:
    """Open the array `selector` of an archive."""
    variables = {}
    with _open_archive(path) as archive:
        for entry in archive.infolist():
            if not entry.filename.endswith(".npy"):
                continue
            with archive.open(entry) as file:
                variable = _parse_header(file, entry.file_size, _ArchiveMember(path, entry).open_file)
            if variable is not None:
                variables[entry.filename.removesuffix(".npy")] = variable
    return open_variables(variables, selector)


@contextmanager
def _open_archive(path: Path) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(path) as archive:
            yield archive
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, UnicodeError) as error:
        raise CorruptFileError(error) from None


@dataclass
class _ArchiveMember:
    """A member of an `.npz` file, whose CRC is verified on first use."""

    path: Path
    entry: zipfile.ZipInfo
    is_verified: bool = False

    @contextmanager
    def open_file(self) -> Iterator[IO[bytes]]:
        with _open_archive(self.path) as archive:
            if not self.is_verified:
                # zipfile checks the CRC at the end of a sequential read, and skips the check after a seek.
                with archive.open(self.entry) as file:
                    while file.read(_CRC_BLOCK_BYTES):
                        pass
                self.is_verified = True
            with archive.open(self.entry) as file:
                yield file


def _parse_header(file: IO[bytes], file_size: int, open_file: FileOpener) -> Variable | None:
    """Return the array that the header of `file` declares, or None if it is not numeric."""
    try:
        if npy_format.read_magic(file) == (1, 0):
            shape, is_fortran_order, dtype = npy_format.read_array_header_1_0(file)
        else:
            shape, is_fortran_order, dtype = npy_format.read_array_header_2_0(file)
    except ValueError, TypeError, SyntaxError, TokenError:
        raise CorruptFileError("invalid NumPy header") from None
    if dtype.kind not in "iufc":
        return None
    offset = file.tell()
    if file_size - offset != math.prod(shape) * dtype.itemsize:
        raise CorruptFileError(f"{file_size - offset:,} bytes do not match a {dtype.name} array of shape {shape}")
    return Variable(shape[::-1] if is_fortran_order else shape, BinaryArraySource(open_file, dtype, offset))


def encode_npy(buffer: SampleBuffer) -> Iterator[bytes]:
    """Encode a complex128 vector."""
    header = io.BytesIO()
    npy_format.write_array_header_1_0(
        header, {"descr": "<c16", "fortran_order": False, "shape": (buffer.sample_count,)}
    )
    yield header.getvalue()
    yield from buffer.encode_floats("<f8")


def write_npz(path: Path, buffer: SampleBuffer) -> None:
    """Write an archive of `samples` and, if known, `sample_rate_hz` and `carrier_hz`."""
    with open_atomic(path) as file, zipfile.ZipFile(file, "w") as archive:
        with archive.open("samples.npy", "w", force_zip64=True) as member:
            member.writelines(encode_npy(buffer))
        for name, value in (("sample_rate_hz", buffer.sample_rate_hz), ("carrier_hz", buffer.carrier_hz)):
            if value is not None:
                with archive.open(f"{name}.npy", "w") as member:
                    np.save(member, float(value))
