"""The description of an export: export.json for programs and README.txt for people."""

import itertools
import json
from collections.abc import Set
from pathlib import Path

from labdpd.export.backends.rendering import render_template
from labdpd.export.fixed_point import FixedPointModel
from labdpd.export.result import ExportResult

_FORMAT_VERSION = 1
_MANIFEST_FILE = "export.json"
_README_FILE = "README.txt"
_REQUIRED_KEYS = frozenset({"format", "branches", "coefficient_bits"})


def list_files(table_count: int) -> list[str]:
    """Return the names of this backend's files."""
    return [_MANIFEST_FILE, _README_FILE]


def render_files(result: ExportResult) -> dict[str, bytes]:
    """Return the content of each file by its name."""
    manifest = {"format": _FORMAT_VERSION, **result.to_dict(), "branches": _describe_branches(result.fixed_point_model)}
    del manifest["files"]
    return {
        _MANIFEST_FILE: json.dumps(manifest, indent=1).encode("ascii"),
        _README_FILE: render_template(_README_FILE, result),
    }


def has_manifest(directory: Path, required_keys: Set[str] = _REQUIRED_KEYS) -> bool:
    """Return whether `directory` contains the manifest of an export, as opposed to another file of that name."""
    try:
        manifest = json.loads((directory / _MANIFEST_FILE).read_bytes())
    except OSError, ValueError, RecursionError:
        return False
    return isinstance(manifest, dict) and manifest.keys() >= required_keys


def _describe_branches(model: FixedPointModel) -> list[dict[str, object]]:
    table_indices = itertools.count()
    return [
        {
            "delay": branch.delay,
            "harmonic": branch.harmonic,
            "partner": branch.partner,
            "shift": branch.shift,
            "constant": branch.constant.ravel().tolist(),
            "tables": [
                {"table": next(table_indices), "delay": table.delay, "window": table.window} for table in branch.tables
            ],
        }
        for branch in model.branches
    ]
