"""The table of waveform file formats, which the reader and the writer share."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from labdpd.core.atomic_write import open_atomic
from labdpd.formats import iqtar, matlab, npy, raw, sigmf, wv
from labdpd.formats.sample_buffer import SampleBuffer
from labdpd.formats.sample_source import SampleSource
from labdpd.formats.text.reader import open_text
from labdpd.formats.text.writer import encode_text

type FormatReader = Callable[[Path, str | None], SampleSource]
type FormatWriter = Callable[[Path, SampleBuffer], None]


@dataclass(frozen=True)
class FileFormat:
    """A waveform file format.

    Attributes:
        extensions: The lowercase extensions that select the format.
        open_source: Opens a file, given its path and a selector. It raises `InputError` without the path.
        write_file: Writes a file atomically. None for a read-only format.
        is_integer: Whether written samples are quantized relative to a full scale.
    """

    extensions: tuple[str, ...]
    open_source: FormatReader
    write_file: FormatWriter | None = None
    is_integer: bool = False


def _create_writer(encode: Callable[[SampleBuffer], Iterable[bytes]]) -> FormatWriter:
    def write_file(path: Path, buffer: SampleBuffer) -> None:
        with open_atomic(path) as file:
            file.writelines(encode(buffer))

    return write_file


_FORMATS = (
    FileFormat((".csv",), open_text, _create_writer(partial(encode_text, delimiter=","))),
    FileFormat((".tsv", ".txt"), open_text, _create_writer(partial(encode_text, delimiter="\t"))),
    FileFormat((".dat",), open_text),
    FileFormat((".wv",), wv.open_wv, _create_writer(wv.encode_wv), is_integer=True),
    FileFormat((".tar",), iqtar.open_iqtar, _create_writer(iqtar.encode_iqtar)),
    FileFormat((".mat",), matlab.open_mat, _create_writer(matlab.encode_mat)),
    FileFormat((".npy",), npy.open_npy, _create_writer(npy.encode_npy)),
    FileFormat((".npz",), npy.open_npz, npy.write_npz),
    FileFormat((".sigmf",), sigmf.open_sigmf_archive, _create_writer(sigmf.encode_sigmf_archive)),
    FileFormat((sigmf.META_EXTENSION, sigmf.DATA_EXTENSION), sigmf.open_sigmf_pair, sigmf.write_sigmf_pair),
    FileFormat((".bin",), raw.open_bin, _create_writer(raw.encode_arb), is_integer=True),
    FileFormat(
        (".wfm",), partial(raw.open_raw, default_layout="keysight"), _create_writer(raw.encode_arb), is_integer=True
    ),
    FileFormat(
        (".cf32", ".fc32", ".f32", ".cfile"),
        partial(raw.open_raw, default_layout="float32"),
        _create_writer(raw.encode_float32),
    ),
    FileFormat(
        (".ci16", ".cs16", ".sc16", ".i16"),
        partial(raw.open_raw, default_layout="int16"),
        _create_writer(raw.encode_int16),
        is_integer=True,
    ),
    FileFormat((".iqw", ".iq", ".raw"), raw.open_raw),
)

FORMATS_BY_EXTENSION = {extension: file_format for file_format in _FORMATS for extension in file_format.extensions}
WRITABLE_EXTENSIONS = tuple(
    extension for extension, file_format in FORMATS_BY_EXTENSION.items() if file_format.write_file is not None
)
