"""The run directory. Every file except the two logs is replaced atomically."""

import hashlib
import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self
from weakref import WeakValueDictionary
from zipfile import BadZipFile

import numpy as np
import yaml
from filelock import FileLock

from labdpd.core.atomic_write import open_atomic, write_text_atomic
from labdpd.core.codes import CoreCode
from labdpd.core.errors import InputError
from labdpd.dsp.arrays import Samples
from labdpd.identification.dataset import RegressionDataset
from labdpd.models.model import Model
from labdpd.results.codes import ResultCode
from labdpd.results.event_log import EVENT_LOG_NAME
from labdpd.results.records import FORMAT_VERSION, Manifest, PointRecord, TrackingStep
from labdpd.results.run import Run
from labdpd.results.stored_record import StoredRecord
from labdpd.signals.stimulus import Stimulus

MANIFEST_NAME = "run.json"
SETUP_NAME = "setup.yaml"
SCPI_LOG_NAME = "scpi.log"
_FILE_NAMES = (MANIFEST_NAME, SETUP_NAME, SCPI_LOG_NAME, EVENT_LOG_NAME, "result.json", "results.csv")
_SUBDIRECTORY_NAMES = ("captures", "models", "payloads", "points", "steps", "targets", "waveforms")


class RunDirectory:
    """Reads and writes one run. Stored file names are relative and use `/`, so the directory is portable.

    Attributes:
        path: The directory.
        manifest: The content of `run.json`.
        points: The stored operating points, in order.
        steps: The stored tracking steps, in order.
    """

    def __init__(self, path: Path, manifest: Manifest) -> None:
        self.path = path
        self.manifest = manifest
        self.points: list[PointRecord] = []
        self.steps: list[TrackingStep] = []
        self._capture_count = 0
        self._model_files: set[str] = set()
        self._stimuli: WeakValueDictionary[str, Stimulus] = WeakValueDictionary()

    @classmethod
    def load(cls, path: Path) -> Self:
        """Read a run without locking it.

        Raises:
            InputError: If `path` is not a run directory, or a file is corrupt or of a newer format.
        """
        _check_run_directory(path)
        directory = cls(path, _read_record(path / MANIFEST_NAME, Manifest))
        directory.points = [_read_record(file, PointRecord) for file in sorted(path.glob("points/[0-9]*.json"))]
        directory.steps = [_read_record(file, TrackingStep) for file in sorted(path.glob("steps/[0-9]*.json"))]
        directory._capture_count = max((int(file.stem) for file in path.glob("captures/[0-9]*.npz")), default=0)
        for expected_index, point in enumerate(directory.points):
            if point.index != expected_index:
                raise _build_corrupt_file_error(path / f"points/{expected_index:04d}.json", "it does not exist")
        return directory

    @classmethod
    @contextmanager
    def create(cls, path: Path, manifest: Manifest) -> Iterator[Self]:
        """Start a run in a new or empty directory, and lock it within the block.

        Raises:
            InputError: If `path` is a file or is not empty.
        """
        _check_empty(path)
        path.mkdir(parents=True, exist_ok=True)
        with _lock_directory(path):
            _check_empty(path)  # another process may have completed a run before the lock was acquired
            directory = cls(path, manifest)
            directory.update_manifest()
            directory.write_setup()
            yield directory

    @classmethod
    @contextmanager
    def reopen(cls, path: Path) -> Iterator[Self]:
        """Lock an existing run within the block, and read it after locking."""
        _check_run_directory(path)
        with _lock_directory(path):
            yield cls.load(path)

    def get_run(self) -> Run:
        """Return a snapshot of the present state."""
        return Run(path=self.path, manifest=self.manifest, points=list(self.points), steps=list(self.steps))

    def discard_files(self) -> None:
        """Delete the files of a run that was rejected before any measurement, so that the directory can be reused."""
        for name in _FILE_NAMES:
            (self.path / name).unlink(missing_ok=True)
        for name in _SUBDIRECTORY_NAMES:
            shutil.rmtree(self.path / name, ignore_errors=True)

    def update_manifest(self, **changes: object) -> None:
        """Replace attributes of the manifest, and write it."""
        self.manifest = self.manifest.model_copy(update=changes)
        self._write_record(MANIFEST_NAME, self.manifest)

    def write_setup(self) -> None:
        """Write the manifest's setup to `setup.yaml`."""
        text = yaml.safe_dump(self.manifest.setup, sort_keys=False, allow_unicode=True)
        write_text_atomic(self.path / SETUP_NAME, text)

    def save_point(self, point: PointRecord) -> None:
        """Store the next point, or a newer version of a stored one."""
        self._write_record(f"points/{point.index:04d}.json", point)
        self.points[point.index : point.index + 1] = [point]

    def save_step(self, step: TrackingStep) -> None:
        """Store a tracking step."""
        self._write_record(f"steps/{step.step_index:05d}-{step.rule}.json", step)
        self.steps.append(step)

    def save_model(self, model: Model, point_index: int, selection: str) -> str:
        """Store a model, and return its file name. A repeated selection at one point gets a numeric suffix."""
        stem = f"models/{point_index:04d}-{selection}"
        name, occurrence = f"{stem}.json", 1
        while name in self._model_files:
            occurrence += 1
            name = f"{stem}-{occurrence}.json"
        model.save(self.path / name)
        self._model_files.add(name)
        return name

    def save_waveform(self, drive: Samples, point_index: int, sample_rate_hz: float, carrier_hz: float) -> str:
        """Store a learned drive, in a form that `labdpd.read` opens, and return its file name."""
        name = f"waveforms/{point_index:04d}-ilc.npz"
        self._write_arrays(name, {"samples": drive, "sample_rate_hz": sample_rate_hz, "carrier_hz": carrier_hz})
        return name

    def save_target(self, target: RegressionDataset, point_index: int) -> None:
        """Store the target drive of a point, to which the joint model is fitted."""
        self._write_arrays(f"targets/{point_index:04d}.npz", target.to_arrays())

    def load_target(self, point_index: int) -> RegressionDataset:
        """Return the stored target drive of a point."""
        return RegressionDataset.from_arrays(self._read_arrays(f"targets/{point_index:04d}.npz"))

    def save_capture(self, samples: Samples, sample_rate_hz: float, carrier_hz: float) -> str:
        """Store a capture in single precision, in a form that `labdpd.read` opens, and return its file name."""
        name = f"captures/{self._capture_count + 1:06d}.npz"
        arrays = {"samples": samples.astype(np.complex64), "sample_rate_hz": sample_rate_hz, "carrier_hz": carrier_hz}
        self._write_arrays(name, arrays)
        self._capture_count += 1
        return name

    def load_capture(self, name: str) -> Samples:
        """Return the samples of a stored capture."""
        return np.asarray(self._read_arrays(name)["samples"], dtype=np.complex128)

    def save_stimulus(self, stimulus: Stimulus) -> str:
        """Store a stimulus under a hash of its content, and return its file name."""
        metadata = json.dumps([stimulus.sample_rate_hz, stimulus.channel_plan.to_dict()])
        digest = hashlib.sha256(np.ascontiguousarray(stimulus.samples).data)
        digest.update(metadata.encode())
        name = f"payloads/{digest.hexdigest()[:12]}.npz"
        if not (self.path / name).exists():
            self._write_arrays(name, stimulus.to_arrays())
            self._stimuli[name] = stimulus
        return name

    def load_stimulus(self, name: str) -> Stimulus:
        """Return a stored stimulus. One that is still in memory is shared, because a frame takes up to 400 MB."""
        stimulus = self._stimuli[name] = self._stimuli.get(name) or Stimulus.from_arrays(self._read_arrays(name))
        return stimulus

    def _write_record(self, name: str, record: StoredRecord) -> None:
        write_text_atomic(self.path / name, record.model_dump_json(indent=1))

    def _write_arrays(self, name: str, arrays: dict[str, Any]) -> None:
        with open_atomic(self.path / name) as file:
            np.savez(file, format=FORMAT_VERSION, **arrays)

    def _read_arrays(self, name: str) -> dict[str, Any]:
        try:
            with (self.path / name).open("rb") as file, np.load(file) as arrays:
                return dict(arrays)
        except (OSError, ValueError, EOFError, BadZipFile) as error:
            raise _build_corrupt_file_error(self.path / name, str(error)) from None


@contextmanager
def _lock_directory(path: Path) -> Iterator[None]:
    lock = FileLock(path / ".lock", timeout=0)
    try:
        lock.acquire()
    except TimeoutError:
        message = f"{path} is in use by a running labdpd process. Wait for it, or stop it."
        raise InputError(message, code=ResultCode.RUN_DIRECTORY_LOCKED) from None
    try:
        yield
    finally:
        lock.release()


def _check_empty(path: Path) -> None:
    if path.is_file() or (path.is_dir() and any(not entry.name.startswith(".") for entry in path.iterdir())):
        remedy = f"Continue it with `labdpd resume {path}`, or choose" if (path / MANIFEST_NAME).exists() else "Choose"
        raise InputError(
            f"{path} is not empty, and is never overwritten. {remedy} another directory with --out.",
            code=CoreCode.OUTPUT_EXISTS,
        )


def _check_run_directory(path: Path) -> None:
    if not (path / MANIFEST_NAME).is_file():
        raise InputError(
            f"{path} is not a run directory: it has no {MANIFEST_NAME}. Give a directory that `labdpd run` wrote.",
            code=ResultCode.NOT_A_RUN_DIRECTORY,
        )


def _read_record[T: StoredRecord](path: Path, schema: type[T]) -> T:
    try:
        document = json.loads(path.read_bytes())
        version = document.get("format", FORMAT_VERSION) if isinstance(document, dict) else FORMAT_VERSION
        if version == FORMAT_VERSION:
            return schema.model_validate(document)
    except (ValueError, TypeError) as error:
        raise _build_corrupt_file_error(path, str(error).splitlines()[0]) from None
    raise InputError(
        f"{path} has format {version}, and this labdpd reads format {FORMAT_VERSION}. Upgrade labdpd.",
        code=CoreCode.UNSUPPORTED_FORMAT_VERSION,
    )


def _build_corrupt_file_error(path: Path, cause: str) -> InputError:
    message = f"{path} is missing or corrupt ({cause}). Restore it from a backup."
    return InputError(message, code=ResultCode.RUN_FILE_CORRUPT)
