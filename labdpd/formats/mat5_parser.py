"""A parser for the numeric arrays of Level 5 MAT-files (MATLAB 5 to 7).

`scipy.io.loadmat` does not validate data type tags, so one corrupt byte can crash the interpreter with a
segmentation fault. tests/formats/test_matlab.py reproduces the crash.
"""

import math
import struct
import zlib
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from labdpd.formats.binary import NumericArray

# Constants of MathWorks' "MAT-File Format": MI_* are data types, and MX_* are array classes.
HEADER_BYTES = 128
TAG_BYTES = 8
MI_INT8 = 1
MI_INT32 = 5
MI_UINT32 = 6
MI_DOUBLE = 9
MI_MATRIX = 14
MX_DOUBLE_CLASS = 6
COMPLEX_FLAG = 0x800
_MI_COMPRESSED = 15
_MX_STRUCT_CLASS = 2
_MX_NUMERIC_CLASSES = range(6, 16)
_CLASS_MASK = 0xFF
_LOGICAL_FLAG = 0x200
_DTYPES = {1: "i1", 2: "u1", 3: "i2", 4: "u2", 5: "i4", 6: "u4", 7: "f4", 9: "f8", 12: "i8", 13: "u8"}
_BYTE_ORDERS = {b"IM": "<", b"MI": ">"}


class _Element(NamedTuple):
    data_type: int
    data: memoryview


def parse_numeric_arrays(content: bytes) -> dict[str, NumericArray]:
    """Return the numeric arrays of a MAT-file by name. A field of a scalar structure is named `structure.field`.

    Cell, character, logical and sparse arrays, structure arrays and objects are skipped.

    Raises:
        ValueError: If the file is malformed.
    """
    byte_order = _BYTE_ORDERS.get(content[HEADER_BYTES - 2 : HEADER_BYTES])
    if byte_order is None:
        raise ValueError("no MAT-file header")
    arrays: dict[str, NumericArray] = {}
    try:
        for element in _iterate_variables(memoryview(content)[HEADER_BYTES:], byte_order):
            if element.data_type != MI_MATRIX:
                raise ValueError(f"a variable has the unknown data type {element.data_type}")
            arrays.update(_parse_matrix(element.data, byte_order))
    except (struct.error, zlib.error, KeyError, IndexError, RecursionError) as error:
        raise ValueError(f"malformed array: {error}") from None
    return arrays


def _iterate_variables(data: memoryview, byte_order: str) -> Iterator[_Element]:
    for element in _iterate_elements(data, byte_order):
        if element.data_type == _MI_COMPRESSED:
            yield from _iterate_elements(memoryview(zlib.decompress(element.data)), byte_order)
        else:
            yield element


def _iterate_elements(data: memoryview, byte_order: str) -> Iterator[_Element]:
    offset = 0
    while offset < len(data):
        data_type, size = struct.unpack_from(f"{byte_order}2I", data, offset)
        offset += TAG_BYTES
        # In the small element format, the first word packs size and type, and the second is the data.
        if small_size := data_type >> 16:
            yield _Element(data_type & 0xFFFF, data[offset - 4 : offset][:small_size])
            continue
        if offset + size > len(data):
            raise ValueError(f"an element of {size:,} bytes extends past the end of the data")
        yield _Element(data_type, data[offset : offset + size])
        padding = 0 if data_type == _MI_COMPRESSED else -size % TAG_BYTES
        offset += size + padding


def _parse_matrix(data: memoryview, byte_order: str, name: str | None = None) -> Iterator[tuple[str, NumericArray]]:
    elements = list(_iterate_elements(data, byte_order))
    if not elements:  # an empty structure field
        return
    (flags,) = struct.unpack_from(f"{byte_order}I", elements[0].data)
    array_class = flags & _CLASS_MASK
    if array_class not in (_MX_STRUCT_CLASS, *_MX_NUMERIC_CLASSES) or flags & _LOGICAL_FLAG:
        return
    _, dimensions, stored_name, *contents = elements
    shape = tuple(np.frombuffer(dimensions.data, f"{byte_order}u4").tolist())
    name = name or _decode_name(stored_name.data)
    if array_class == _MX_STRUCT_CLASS:
        if math.prod(shape) == 1:
            yield from _parse_fields(contents, byte_order, name)
    elif name:  # the unnamed array is MATLAB's internal storage for objects
        components = [
            np.frombuffer(element.data, byte_order + _DTYPES[element.data_type]).reshape(shape, order="F")
            for element in contents
        ]
        yield name, _combine_components(components[0], components[1]) if flags & COMPLEX_FLAG else components[0]


def _parse_fields(contents: list[_Element], byte_order: str, name: str) -> Iterator[tuple[str, NumericArray]]:
    name_length_element, field_names, *fields = contents
    (name_length,) = struct.unpack_from(f"{byte_order}I", name_length_element.data)
    for index, field in enumerate(fields):
        field_name = _decode_name(field_names.data[index * name_length : (index + 1) * name_length])
        yield from _parse_matrix(field.data, byte_order, f"{name}.{field_name}")


def _combine_components(real: NumericArray, imaginary: NumericArray) -> NDArray[np.complex128]:
    values = np.empty(real.shape, np.complex128)
    with np.errstate(invalid="ignore"):  # the reader reports a NaN later, with its index
        values.real = real
        values.imag = imaginary
    return values


def _decode_name(data: memoryview) -> str:
    return bytes(data).partition(b"\0")[0].decode("latin-1")
