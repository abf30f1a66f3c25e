"""The C backend: the model's constants, the bit-exact reference program, and decimal test vectors for it."""

from labdpd.export.backends.rendering import render_template
from labdpd.export.integer_math import Codes
from labdpd.export.result import ExportResult

_SOURCE_FILES = ("model.h", "reference.c")
_INPUT_VECTOR_FILE = "vectors/input.txt"
_OUTPUT_VECTOR_FILE = "vectors/output.txt"


def list_files(table_count: int) -> list[str]:
    """Return the names of this backend's files."""
    return [*_SOURCE_FILES, _INPUT_VECTOR_FILE, _OUTPUT_VECTOR_FILE]


def render_files(result: ExportResult) -> dict[str, bytes]:
    """Return the content of each file by its name."""
    return {
        **{name: render_template(name, result) for name in _SOURCE_FILES},
        _INPUT_VECTOR_FILE: _format_decimal_lines(result.vectors.input_codes),
        _OUTPUT_VECTOR_FILE: _format_decimal_lines(result.vectors.output_codes),
    }


def _format_decimal_lines(codes: Codes) -> bytes:
    return "".join(f"{i} {q}\n" for i, q in codes.T.tolist()).encode("ascii")
