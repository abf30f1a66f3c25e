"""The export directory of a joint model: one complete export for each trained point, and an index of them."""

import json
from pathlib import Path

from labdpd.core.codes import CoreCode
from labdpd.core.errors import InputError
from labdpd.core.output_paths import validate_output_directory
from labdpd.export.backends import manifest
from labdpd.export.directory import find_export_files, validate_export_directory, write_export_directory, write_files
from labdpd.export.result import ExportResult

INDEX_FILE = "export.json"
_FORMAT_VERSION = 2


def format_point_directory(index: int) -> str:
    """Return the name of a trained point's subdirectory."""
    return f"points/{index:03d}"


def validate_joint_directory(directory: Path, point_count: int, file_names: tuple[str, ...]) -> None:
    """Check that the export of each point, with `file_names`, would overwrite nothing but an earlier joint export.

    Raises:
        InputError: If the directory is not writable, or contains one of the names otherwise.
    """
    validate_output_directory(directory)
    if (directory / INDEX_FILE).exists() and not manifest.has_manifest(directory, {"format", "points", "tables"}):
        raise InputError(
            f"{directory / INDEX_FILE} exists and does not belong to a joint export. Specify another directory.",
            code=CoreCode.OUTPUT_EXISTS,
        )
    for index in range(point_count):
        validate_export_directory(directory / format_point_directory(index), file_names)


def write_joint_directory(result: ExportResult) -> None:
    """Write the index and the export of each of `result.points`, and delete the other points of an earlier export.

    Raises:
        InputError: If a file cannot be written.
    """
    directory = result.output_directory
    index = {"format": _FORMAT_VERSION, **result.to_dict()}
    del index["files"]
    point_directories = {point.output_directory for point in result.points}
    stale_paths = [
        path
        for point_directory in set(directory.glob("points/[0-9][0-9][0-9]")) - point_directories
        for path in find_export_files(point_directory)
    ]
    write_files(directory, {INDEX_FILE: json.dumps(index, indent=1).encode("ascii")}, stale_paths)
    for point in result.points:
        write_export_directory(point)
