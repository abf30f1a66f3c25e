"""Uncompressed tar archives, read in place and written as a stream. Nothing is extracted to disk."""

import tarfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path, PurePosixPath

from labdpd.formats.errors import CorruptFileError

# Limits on the memory and time that a corrupt archive can consume.
_MAX_METADATA_BYTES = 2**26
_MAX_MEMBERS = 1000

_APPLE_DOUBLE_PREFIX = "._"  # macOS adds one such member per file


@dataclass(frozen=True)
class FileRegion:
    """The `size` bytes that start at byte `offset` of the file `path`."""

    path: Path
    offset: int
    size: int

    def read_metadata(self) -> bytes:
        """Return the content of a region that stores metadata.

        Raises:
            CorruptFileError: If the region exceeds 64 MiB.
        """
        if self.size > _MAX_METADATA_BYTES:
            raise CorruptFileError(f"{self.size:,} bytes of metadata exceed the limit of {_MAX_METADATA_BYTES:,}")
        with self.path.open("rb") as file:
            file.seek(self.offset)
            return file.read(self.size)


def list_members(path: Path) -> dict[str, FileRegion]:
    """Return the regular files of an archive, by base name.

    Raises:
        CorruptFileError: If `path` is not a complete, uncompressed tar archive.
    """
    try:
        with tarfile.open(path, "r:") as archive:
            entries = [entry for entry in islice(archive, _MAX_MEMBERS) if entry.isfile() and not entry.issparse()]
    except (tarfile.TarError, ValueError) as error:
        raise CorruptFileError(f"not a complete, uncompressed tar archive: {error}") from None
    members = {PurePosixPath(entry.name).name: FileRegion(path, entry.offset_data, entry.size) for entry in entries}
    return {name: region for name, region in members.items() if not name.startswith(_APPLE_DOUBLE_PREFIX)}


def encode_tar(*members: tuple[str, int, Iterable[bytes]]) -> Iterator[bytes]:
    """Yield an archive of `members`, each given as (name, size in bytes, content)."""
    for name, size, content in members:
        entry = tarfile.TarInfo(name)
        entry.size = size
        yield entry.tobuf()
        yield from content
        yield bytes(-size % tarfile.BLOCKSIZE)
    yield bytes(2 * tarfile.BLOCKSIZE)  # the end-of-archive marker
