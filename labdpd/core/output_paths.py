"""Checks of output paths, for use before a long computation whose result would otherwise be lost."""

import os
import uuid
from collections.abc import Iterable
from pathlib import Path

from labdpd.core.codes import CoreCode
from labdpd.core.errors import InputError


def validate_output_file(path: Path, protected_paths: Iterable[Path] = ()) -> None:
    """Check that the file `path` can be created or replaced. The check leaves nothing on disk.

    Args:
        path: The file to write. Its parent directories need not exist.
        protected_paths: Files that `path` must not overwrite, such as the inputs.

    Raises:
        InputError: If `path` is a protected file or a directory, or if its directory is not writable.
    """
    for protected_path in protected_paths:
        if _is_same_file(path, protected_path):
            raise InputError(
                f"Writing {path} would overwrite {protected_path}. Specify another output path.",
                code=CoreCode.OUTPUT_EXISTS,
            )
    if path.is_dir():
        raise InputError(f"{path} is a directory. Specify a file name.", code=CoreCode.FILE_NOT_WRITABLE)
    _test_write_access(path.parent, path)


def validate_report_path(path: Path | None, protected_paths: Iterable[Path] = ()) -> None:
    """Check the path of an HTML report before any long computation.

    Args:
        path: The report file, or None if no report is requested.
        protected_paths: The command's other output files.

    Raises:
        InputError: If the file is not writable or is protected, or if its extension is not .html or .htm, since the
            report could then overwrite a data file.
    """
    if path is None:
        return
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"The report path {path} is not an HTML file. Specify a name that ends in .html.")
    validate_output_file(path, protected_paths)


def validate_output_directory(directory: Path) -> None:
    """Check that files can be created in `directory`, which need not exist. The check leaves nothing on disk.

    Raises:
        InputError: If the directory cannot be created or is not writable.
    """
    _test_write_access(directory, directory)


def _is_same_file(first: Path, second: Path) -> bool:
    if first.exists() and second.exists():
        return first.samefile(second)
    return first.resolve() == second.resolve()


def _test_write_access(directory: Path, reported_path: Path) -> None:
    """Create and delete a file in the nearest existing ancestor, since `os.access` ignores Windows ACLs."""
    directory = directory.absolute()
    existing_ancestor = next((path for path in (directory, *directory.parents) if os.path.lexists(path)), directory)
    test_file = existing_ancestor / f".{uuid.uuid4().hex[:12]}.part"
    try:
        test_file.touch(exist_ok=False)
        test_file.unlink()
    except OSError as error:
        raise InputError(
            f"Cannot write {reported_path}: {existing_ancestor}: {error.strerror}. Specify a writable location.",
            code=CoreCode.FILE_NOT_WRITABLE,
        ) from error
