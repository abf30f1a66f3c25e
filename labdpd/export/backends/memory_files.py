"""The memory initialization backend: hex files for `$readmemh`, and Xilinx .coe files."""

import math
from pathlib import Path

from labdpd.export.integer_math import Codes
from labdpd.export.result import ExportResult

_INPUT_VECTOR_FILE = "vectors/input.hex"
_OUTPUT_VECTOR_FILE = "vectors/output.hex"
_TABLE_SUFFIXES = (".hex", ".coe")
_COE_HEADER = "memory_initialization_radix=16;\nmemory_initialization_vector=\n"


def list_files(table_count: int) -> list[str]:
    """Return the names of this backend's files."""
    table_files = [_format_table_name(index, suffix) for index in range(table_count) for suffix in _TABLE_SUFFIXES]
    return [*table_files, _INPUT_VECTOR_FILE, _OUTPUT_VECTOR_FILE]


def render_files(result: ExportResult) -> dict[str, bytes]:
    """Return the content of each file by its name."""
    model = result.fixed_point_model
    files = {}
    for index, table in enumerate(model.tables):
        words = pack_hex_words(table.gains, model.coefficient_bits)
        files[_format_table_name(index, ".hex")] = _format_hex_file(words)
        files[_format_table_name(index, ".coe")] = (_COE_HEADER + ",\n".join(words) + ";\n").encode("ascii")
    files[_INPUT_VECTOR_FILE] = _format_hex_file(pack_hex_words(result.vectors.input_codes, model.data_bits))
    files[_OUTPUT_VECTOR_FILE] = _format_hex_file(pack_hex_words(result.vectors.output_codes, model.data_bits))
    return files


def find_table_files(directory: Path) -> list[Path]:
    """Return the table files that an earlier export wrote to `directory`."""
    return [path for suffix in _TABLE_SUFFIXES for path in directory.glob(f"tables/[0-9][0-9][0-9]{suffix}")]


def pack_hex_words(codes: Codes, bits: int) -> list[str]:
    """Pack complex codes into hexadecimal words of 2 * `bits` bits.

    Args:
        codes: I and Q, shape (2, n).
        bits: The width of I, which is the high half, and of Q. Both are in two's complement.
    """
    in_phase, quadrature = codes & ((1 << bits) - 1)
    digit_count = math.ceil(2 * bits / 4)
    return [f"{word:0{digit_count}X}" for word in (in_phase << bits | quadrature).tolist()]


def _format_table_name(index: int, suffix: str) -> str:
    return f"tables/{index:03d}{suffix}"


def _format_hex_file(words: list[str]) -> bytes:
    return ("\n".join(words) + "\n").encode("ascii")
