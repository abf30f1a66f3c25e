"""Creation of a new setup file from a preset, for `labdpd init`."""

from pathlib import Path

from labdpd.config.codes import ConfigCode
from labdpd.config.presets import YAML_SUFFIXES, list_presets
from labdpd.core.codes import CoreCode
from labdpd.core.errors import InputError

DEFAULT_PRESET = "classj"


def create_setup(name: str | Path = DEFAULT_PRESET, output_path: str | Path | None = None) -> Path:
    """Write a commented setup file to edit. An existing file is never overwritten.

    The limits, losses and bias in the file are those of a simulated amplifier. Replace them before using hardware.

    Args:
        name: The preset to copy. Without `output_path` it may be any other name or path, which receives a copy of
            the preset `classj`.
        output_path: The file to write. The default is `name` with the suffix ".yaml". Missing parent directories are
            created.

    Returns:
        The path of the new file.

    Raises:
        InputError: If the file exists or cannot be written, or if `output_path` is given and `name` is not a preset.
    """
    presets = list_presets()
    default_path = _add_yaml_suffix(name)
    if output_path is not None and default_path.stem not in presets:
        raise InputError(
            f"Unknown preset {str(name)!r}. Choose one of: {', '.join(presets)}.", code=ConfigCode.SETUP_NOT_FOUND
        )
    path = default_path if output_path is None else Path(output_path)
    _write_new_file(path, presets[select_preset(name)].read_bytes())
    return path


def select_preset(name: str | Path) -> str:
    """Return the name of the preset that `create_setup(name)` copies."""
    stem = _add_yaml_suffix(name).stem
    return stem if stem in list_presets() else DEFAULT_PRESET


def _add_yaml_suffix(name: str | Path) -> Path:
    return Path(name) if Path(name).suffix.lower() in YAML_SUFFIXES else Path(f"{name}.yaml")


def _write_new_file(path: Path, content: bytes) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("xb") as file:
            file.write(content)
    except OSError as error:
        if isinstance(error, FileExistsError) and path.exists():
            raise InputError(
                f"{path} already exists. Choose another file with --out.", code=CoreCode.OUTPUT_EXISTS
            ) from None
        raise InputError(
            f"Cannot write {path}: {error.strerror}. Check its directory, or choose another file with --out.",
            code=CoreCode.FILE_NOT_WRITABLE,
        ) from error
