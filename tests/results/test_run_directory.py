from dataclasses import replace

import numpy as np
import pytest

import labdpd
from labdpd.core.codes import CoreCode
from labdpd.core.errors import InputError
from labdpd.results.codes import ResultCode
from labdpd.results.run_directory import RunDirectory
from tests.results.builders import build_manifest, build_point, build_row, build_step


def get_error_code(function, *arguments):
    with pytest.raises(InputError) as error:
        function(*arguments)
    return error.value.code


def create_directory(path):
    with RunDirectory.create(path, build_manifest()):
        pass


def reopen_directory(path):
    with RunDirectory.reopen(path):
        pass


def test_load_returns_saved_records_while_directory_is_locked(directory):
    directory.save_point(build_point(0, [build_row()]))
    directory.save_step(build_step())
    directory.update_manifest(status="failed")

    loaded = RunDirectory.load(directory.path)
    assert (loaded.manifest, loaded.points, loaded.steps) == (directory.manifest, directory.points, directory.steps)


def test_save_point_replaces_last_point_without_changing_snapshot(directory):
    directory.save_point(build_point(0))
    snapshot = directory.get_run()
    directory.save_point(build_point(0, [build_row()]))

    assert directory.points == [build_point(0, [build_row()])]
    assert snapshot.points == [build_point(0)]


def test_save_capture_continues_numbering_after_load(directory, stimulus):
    first_name = directory.save_capture(stimulus.samples, 80e6, 850e6)
    second_name = RunDirectory.load(directory.path).save_capture(stimulus.samples, 80e6, 850e6)

    assert (first_name, second_name) == ("captures/000001.npz", "captures/000002.npz")


def test_save_capture_writes_readable_waveform(directory, stimulus):
    waveform = labdpd.read(directory.path / directory.save_capture(stimulus.samples, 80e6, 850e6))

    assert (waveform.sample_rate_hz, waveform.carrier_hz) == (80e6, 850e6)
    np.testing.assert_allclose(waveform.samples, stimulus.samples, atol=1e-6)


def test_save_stimulus_shares_file_only_for_equal_stimuli(directory, stimulus):
    name = directory.save_stimulus(stimulus)

    assert directory.save_stimulus(replace(stimulus)) == name
    assert directory.save_stimulus(replace(stimulus, sample_rate_hz=90e6)) != name
    np.testing.assert_array_equal(directory.load_stimulus(name).samples, stimulus.samples)


@pytest.mark.parametrize("file_name", ["run", "run/notes.txt", "run/run.json"])
def test_create_never_overwrites_existing_file(file_name, tmp_path):
    path = tmp_path / file_name
    path.parent.mkdir(exist_ok=True)
    path.write_text("content")

    assert get_error_code(create_directory, tmp_path / "run") == CoreCode.OUTPUT_EXISTS
    assert path.read_text() == "content"


def test_discard_files_makes_directory_reusable(tmp_path, stimulus):
    with RunDirectory.create(tmp_path, build_manifest()) as directory:
        directory.save_stimulus(stimulus)
        directory.discard_files()

    create_directory(tmp_path)


def test_reopen_rejects_locked_directory(directory):
    assert get_error_code(reopen_directory, directory.path) == ResultCode.RUN_DIRECTORY_LOCKED


def test_reopen_rejects_other_directory_without_creating_lock_file(tmp_path):
    assert get_error_code(reopen_directory, tmp_path) == ResultCode.NOT_A_RUN_DIRECTORY
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("content", "expected_code"),
    [
        (b'{"format": 2}', CoreCode.UNSUPPORTED_FORMAT_VERSION),
        (b'{"format": 1, "ind', ResultCode.RUN_FILE_CORRUPT),
        (b'{"findings": 3, "rows": [{"findings": 3}]}', ResultCode.RUN_FILE_CORRUPT),
        (b"[]", ResultCode.RUN_FILE_CORRUPT),
        (b"\xff\xfe\xfd", ResultCode.RUN_FILE_CORRUPT),
    ],
)
@pytest.mark.parametrize("file_name", ["run.json", "points/0000.json"])
def test_load_rejects_invalid_record(file_name, content, expected_code, directory):
    directory.save_point(build_point(0))
    (directory.path / file_name).write_bytes(content)

    assert get_error_code(RunDirectory.load, directory.path) == expected_code


def test_load_rejects_gap_in_points(directory):
    directory.save_point(build_point(0))
    directory.save_point(build_point(1))
    (directory.path / "points/0000.json").unlink()

    assert get_error_code(RunDirectory.load, directory.path) == ResultCode.RUN_FILE_CORRUPT


@pytest.mark.parametrize("content", [None, b"", b"PK", b"PK\x03\x04 truncated"])
def test_load_capture_rejects_missing_or_corrupt_file(content, directory):
    if content is not None:
        (directory.path / "capture.npz").write_bytes(content)

    assert get_error_code(directory.load_capture, "capture.npz") == ResultCode.RUN_FILE_CORRUPT
