"""Lookup of setup files, and of the presets: the setups that are installed with labdpd."""

from pathlib import Path

from labdpd.config.codes import ConfigCode
from labdpd.core.errors import InputError

YAML_SUFFIXES = (".yaml", ".yml")
_PRESET_DIRECTORY_NAME = "setups"


def list_presets() -> dict[str, Path]:
    """Return the file of each preset by its name."""
    package_directory = Path(__file__).parent.parent
    directory = package_directory / _PRESET_DIRECTORY_NAME
    if not directory.is_dir():  # a wheel has the directory inside the package, and a source checkout beside it
        directory = package_directory.parent / _PRESET_DIRECTORY_NAME
    return {path.stem: path for path in sorted(directory.glob("*.yaml"))}


def find_setup(name: str | Path, directory: Path = Path(), *, exclude: Path | None = None) -> Path:
    """Return the setup file `name`. A file in `directory` takes precedence over a preset of the same name.

    Args:
        name: A path, with or without its YAML suffix, or the name of a preset.
        directory: The base of a relative path.
        exclude: A file that is never returned, so that a user's classj.yaml can extend the preset `classj`.

    Raises:
        InputError: If neither a file nor a preset matches.
    """
    path = Path(name).expanduser()
    presets = list_presets()
    candidates = [directory / path, *(directory / f"{path}{suffix}" for suffix in YAML_SUFFIXES)]
    has_preset_form = path.parent in (Path(), Path(_PRESET_DIRECTORY_NAME)) and path.suffix in ("", *YAML_SUFFIXES)
    if has_preset_form and path.stem in presets:
        candidates.append(presets[path.stem])
    for candidate in candidates:
        if candidate.is_file() and not (exclude and candidate.samefile(exclude)):
            return candidate
    raise InputError(
        f"Cannot find the setup {directory / path}. Give a YAML file, or one of the presets: {', '.join(presets)}.",
        code=ConfigCode.SETUP_NOT_FOUND,
    )
