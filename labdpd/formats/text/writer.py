"""Encoding of samples as delimited text."""

from collections.abc import Iterator

from labdpd.formats.binary import convert_complex_to_pairs
from labdpd.formats.sample_buffer import SampleBuffer


def encode_text(buffer: SampleBuffer, delimiter: str) -> Iterator[bytes]:
    """Encode the columns I and Q, with the shortest decimal representation that restores each value exactly."""
    yield f"I{delimiter}Q\n".encode("ascii")
    row_template = f"%r{delimiter}%r\n"
    for block in buffer.read_blocks():
        # One formatting operation per block is faster than one per row.
        values = tuple(convert_complex_to_pairs(block).ravel().tolist())
        yield (row_template * len(block) % values).encode("ascii")
