"""The output formats of an export. Each backend is a module that implements `Backend`."""

from typing import Protocol

from labdpd.export.result import ExportResult


class Backend(Protocol):
    """Converts an export to files. File names are relative to the export directory, with forward slashes."""

    def list_files(self, table_count: int) -> list[str]:
        """Return the names that `render_files` produces for a model with `table_count` tables."""

    def render_files(self, result: ExportResult) -> dict[str, bytes]:
        """Return the content of each file by its name."""
