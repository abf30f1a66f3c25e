"""Protection of recordings against being overwritten by a command's output."""

from collections.abc import Iterable
from pathlib import Path

from labdpd.core.output_paths import validate_output_file
from labdpd.formats.reader import split_selector

_SIGMF_PAIR_SUFFIXES = (".sigmf-meta", ".sigmf-data")


def validate_output_path(output_path: Path, input_paths: Iterable[Path]) -> None:
    """Check that `output_path` is writable and belongs to none of the inputs.

    Args:
        output_path: The file to write.
        input_paths: The files that are read. Each may end in a selector, as in "capture.mat:y".

    Raises:
        InputError: If the output would overwrite an input or cannot be written.
    """
    validate_output_file(output_path, [file for path in input_paths for file in _list_component_files(path)])


def _list_component_files(path: Path) -> list[Path]:
    """Return the files of one recording. Either name of a SigMF pair refers to both files."""
    file, _ = split_selector(path)
    if file.suffix.lower() not in _SIGMF_PAIR_SUFFIXES:
        return [file]
    return [file.with_suffix(spelling) for suffix in _SIGMF_PAIR_SUFFIXES for spelling in (suffix, suffix.upper())]
