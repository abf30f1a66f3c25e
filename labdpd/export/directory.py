"""The export directory: its file names, its protection against overwriting, and writing it."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from labdpd.core.atomic_write import open_atomic
from labdpd.core.codes import CoreCode
from labdpd.core.errors import InputError
from labdpd.core.output_paths import validate_output_directory
from labdpd.export.backends import Backend, c_reference, manifest, matlab, memory_files
from labdpd.export.result import ExportResult

# The manifest is first, so that an interrupted export is still recognized and can be replaced.
_BACKENDS: tuple[Backend, ...] = (manifest, c_reference, memory_files, matlab)


def list_export_files(table_count: int) -> tuple[str, ...]:
    """Return the sorted file names of an export with `table_count` tables, relative to its directory."""
    return tuple(sorted(name for backend in _BACKENDS for name in backend.list_files(table_count)))


def validate_export_directory(directory: Path, file_names: tuple[str, ...]) -> None:
    """Check that `file_names` can be written to `directory`, and would overwrite nothing but an earlier export.

    Raises:
        InputError: If the directory is not writable, or contains one of the names without being an export.
    """
    validate_output_directory(directory)
    if manifest.has_manifest(directory):
        return
    for name in file_names:
        if (directory / name).exists():
            raise InputError(
                f"{directory / name} exists and does not belong to an earlier export. Specify another directory.",
                code=CoreCode.OUTPUT_EXISTS,
            )


def write_export_directory(result: ExportResult) -> None:
    """Write the files of every backend to `result.output_directory`, and delete the tables of an earlier export.

    Raises:
        InputError: If a file cannot be written.
    """
    directory = result.output_directory
    contents = {name: content for backend in _BACKENDS for name, content in backend.render_files(result).items()}
    stale_paths = memory_files.find_table_files(directory) if manifest.has_manifest(directory) else []
    write_files(directory, contents, stale_paths)


def find_export_files(directory: Path) -> list[Path]:
    """Return the files of an earlier export in `directory`, or nothing if it has no manifest."""
    if not manifest.has_manifest(directory):
        return []
    paths = (directory / name for name in list_export_files(table_count=0))
    return [*memory_files.find_table_files(directory), *filter(Path.exists, paths)]


def write_files(directory: Path, contents: Mapping[str, bytes], stale_paths: Iterable[Path]) -> None:
    """Delete `stale_paths`, and write each of `contents` by its name relative to `directory`.

    Raises:
        InputError: If a file cannot be deleted or written.
    """
    try:
        for stale_path in stale_paths:
            stale_path.unlink()
        for name, content in contents.items():
            with open_atomic(directory / name) as file:
                file.write(content)
    except OSError as error:
        raise InputError(
            f"Cannot write {error.filename}: {error.strerror}. The export in {directory} is incomplete. Check the "
            "permissions and the free disk space, then export again.",
            code=CoreCode.FILE_NOT_WRITABLE,
        ) from error
