"""What identifies a run, and the checks that a resumed run is the same experiment."""

import hashlib
import platform
from collections.abc import Mapping
from datetime import datetime
from importlib.metadata import version
from pathlib import Path

from labdpd.config.base import convert_to_list
from labdpd.config.merge import PATH_KEYS
from labdpd.config.schema.setup import Setup
from labdpd.config.tree import get_value
from labdpd.core.errors import InputError
from labdpd.procedures.codes import ProcedureCode
from labdpd.results.records import CURRENT_CONVENTIONS, Manifest, ProcedureName
from labdpd.results.run import Run
from labdpd.results.run_directory import SETUP_NAME
from labdpd_instruments.interfaces import Identity

RECORDED_PACKAGES = ("labdpd", "numpy", "scipy", "pyvisa", "pyvisa-py")
RESUME_MUTABLE_KEYS = ("address", "timeout", "baud_rate", "visa_library", "faults")


def create_manifest(setup: Setup, procedure: ProcedureName, point_count: int, *, simulate: bool) -> Manifest:
    """Return the manifest of a run that starts now."""
    return Manifest(
        procedure=procedure,
        conventions=CURRENT_CONVENTIONS,
        simulated=simulate,
        starts_simulator=simulate,
        started=datetime.now().astimezone().isoformat(timespec="seconds"),
        point_count=point_count,
        setup=setup.to_document(),
        input_hashes=_hash_input_files(setup),
        versions={"python": platform.python_version()} | {name: version(name) for name in RECORDED_PACKAGES},
    )


def check_same_setup(setup: Setup, run: Run) -> None:
    """Raise `InputError` if `setup` or an input file differs from those of `run`, except in `RESUME_MUTABLE_KEYS`."""
    present, stored = _flatten_setup(setup.to_document()), _flatten_setup(run.setup.to_document())
    hashes = _hash_input_files(setup)
    changes = [key for key in present | stored if present.get(key) != stored.get(key)]
    changes += [f"the file of {key}" for key, digest in run.manifest.input_hashes.items() if hashes.get(key) != digest]
    if changes:
        raise InputError(
            f"{run.path / SETUP_NAME}: {changes[0]} has changed since the run began. Only addresses, timeouts and "
            "simulated faults may change. Restore it, or start a new run.",
            code=ProcedureCode.SETUP_CHANGED,
        )


def check_same_instruments(identities: Mapping[str, Identity], manifest: Manifest) -> None:
    """Raise `InputError` if the model or the serial number of an instrument differs from that in `manifest`."""
    for role, stored in manifest.instruments.items():
        present = identities[role]
        if (present.model, present.serial) != (stored.model, stored.serial):
            raise InputError(
                f"The {role} was {stored.model} {stored.serial}, and is now {present.model} {present.serial}. "
                "Reconnect the original instrument, or start a new run.",
                code=ProcedureCode.INSTRUMENT_CHANGED,
            )


def _hash_input_files(setup: Setup) -> dict[str, str]:
    document = setup.to_document()
    paths = {key: get_value(document, key) for key in PATH_KEYS}
    for key in PATH_KEYS:
        if key in setup.sweep:
            del paths[key]
            paths |= {f"sweep.{key}={path}": path for path in convert_to_list(setup.sweep[key])}
    hashes = {}
    for key, value in paths.items():
        path = Path(str(value))
        if path.is_absolute() and path.is_file():
            with path.open("rb") as file:
                hashes[key] = hashlib.file_digest(file, "sha256").hexdigest()
    return hashes


def _flatten_setup(section: Mapping[str, object], prefix: str = "") -> dict[str, object]:
    values: dict[str, object] = {}
    for name, value in section.items():
        if name not in RESUME_MUTABLE_KEYS:
            values |= _flatten_setup(value, f"{prefix}{name}.") if isinstance(value, dict) else {prefix + name: value}
    return values
