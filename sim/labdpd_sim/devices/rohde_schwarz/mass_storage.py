"""The disks of the R&S generators: Windows on the SMU200A, and Linux on its successors."""

import ntpath
import posixpath
from typing import override

from labdpd_sim.scpi.errors import ErrorCode, ScpiError


class MassStorage:
    """An in-memory file system with case-insensitive Windows paths, which may be relative to `directory`."""

    def __init__(self) -> None:
        self.directory = "D:\\"
        self._files: dict[str, bytes] = {}

    def resolve_path(self, name: str) -> str:
        """Return the normalized absolute path of a file, directory or drive."""
        if name.endswith(":"):
            name += "\\"
        return ntpath.normpath(ntpath.join(self.directory, name))

    def change_directory(self, name: str) -> None:
        """Set the current directory."""
        self.directory = self.resolve_path(name)

    def write_file(self, name: str, data: bytes) -> None:
        """Create or replace a file, or raise `ScpiError` (-257) for an invalid name."""
        path = self.resolve_path(name)
        file_name = ntpath.basename(path)
        if not file_name or file_name[0].isdigit() or not self._is_writable(path):
            raise ScpiError(ErrorCode.FILE_NAME_ERROR)
        self._files[self._get_key(path)] = data

    def read_file(self, name: str) -> bytes:
        """Return the contents of a file, or raise `ScpiError` (-256)."""
        return self._files[self._find_key(name)]

    def delete_file(self, name: str) -> None:
        """Delete a file, or raise `ScpiError` (-256)."""
        del self._files[self._find_key(name)]

    def _is_writable(self, path: str) -> bool:
        # Drivers for the newer, Linux-based generators write to /var/user, which does not exist here.
        return not path[2:].lower().startswith("\\var\\")

    def _get_key(self, path: str) -> str:
        return path.lower()

    def _find_key(self, name: str) -> str:
        key = self._get_key(self.resolve_path(name))
        if key not in self._files:
            raise ScpiError(ErrorCode.FILE_NAME_NOT_FOUND)
        return key


class LinuxMassStorage(MassStorage):
    """A file system with case-sensitive POSIX paths, in which only `/var/user` is writable."""

    def __init__(self) -> None:
        super().__init__()
        self.directory = "/var/user"

    @override
    def resolve_path(self, name: str) -> str:
        return posixpath.normpath(posixpath.join(self.directory, name))

    @override
    def _is_writable(self, path: str) -> bool:
        return path.startswith("/var/user/") and "\\" not in path

    @override
    def _get_key(self, path: str) -> str:
        return path
