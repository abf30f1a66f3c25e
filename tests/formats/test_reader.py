from pathlib import Path

import numpy as np
import pytest

import labdpd
from labdpd.core.codes import CoreCode
from labdpd.formats.codes import FormatCode
from labdpd.formats.reader import open_recording, split_selector
from tests.formats.support import RATE_HZ, SAMPLES, WAVEFORM, raises_code


@pytest.mark.parametrize(
    ("name", "sample_count", "sample_rate_hz", "first_sample"),
    [
        ("FG_Sine_1MHz_080deg.wv", 100, 100e6, -29537j / 32767),
        ("dummy.wv", 2, 100e6, (6554 + 13107j) / 32767),
        ("FromFSW_1ch_WithPreview.iq.tar", 1001, 32e6, -1.9954496e-05 - 5.2645905e-06j),
        ("TestScalingFactorNot1.iq.tar", 1001, 32e6, -6.2317886e-05 - 1.6441316e-05j),
        ("dummy_multi_channel.iq.tar:1", 2, 10e3, 0.2 + 0.4j),
    ],
)
def test_read_accepts_third_party_files(name, sample_count, sample_rate_hz, first_sample, data_directory):
    waveform = labdpd.read(data_directory / "formats" / name)
    assert (len(waveform.samples), waveform.sample_rate_hz) == (sample_count, sample_rate_hz)
    assert waveform.samples[0] == pytest.approx(first_sample, rel=1e-6)


@pytest.mark.parametrize(
    ("name", "code"),
    [
        ("missing.csv", CoreCode.FILE_NOT_READABLE),
        ("directory.csv", CoreCode.FILE_NOT_READABLE),
        ("empty.csv", FormatCode.EMPTY_FILE),
        ("book.xlsx", FormatCode.UNKNOWN_FILE_FORMAT),
    ],
)
def test_read_rejects_unusable_path(name, code, tmp_path):
    (tmp_path / "directory.csv").mkdir()
    (tmp_path / "empty.csv").touch()
    (tmp_path / "book.xlsx").write_text("1,2")
    with raises_code(code, name):
        labdpd.read(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "sample_rate_hz", "code"),
    [
        ("a.npy", None, FormatCode.FILE_SAMPLE_RATE_MISSING),
        ("a.npz", 100e6, FormatCode.FILE_SAMPLE_RATE_MISMATCH),
        ("a.npy", 0, CoreCode.INVALID_ARGUMENT),
        ("a.npy", np.nan, CoreCode.INVALID_ARGUMENT),
    ],
)
def test_read_rejects_missing_or_invalid_rate(name, sample_rate_hz, code, tmp_path):
    labdpd.write(tmp_path / name, WAVEFORM)
    with raises_code(code, name):
        labdpd.read(tmp_path / name, sample_rate_hz=sample_rate_hz)


def test_read_reports_index_of_non_finite_sample_in_later_block(tmp_path, monkeypatch):
    monkeypatch.setattr("labdpd.formats.binary.BLOCK_VALUE_COUNT", 100)
    np.save(tmp_path / "a.npy", np.insert(SAMPLES, 321, np.nan))
    with raises_code(FormatCode.NON_FINITE_VALUE, "a.npy", " 321 "):
        labdpd.read(tmp_path / "a.npy", sample_rate_hz=RATE_HZ)


def test_open_recording_rejects_oversized_file_before_reading_samples(tmp_path, monkeypatch):
    labdpd.write(tmp_path / "a.cf32", WAVEFORM)
    monkeypatch.setattr("labdpd.formats.sample_source.MAX_SAMPLES", len(SAMPLES) - 1)
    with raises_code(FormatCode.RECORDING_TOO_LARGE):
        open_recording(tmp_path / "a.cf32")


def test_read_converts_memory_error(tmp_path, monkeypatch):
    def raise_memory_error(_):
        raise MemoryError

    labdpd.write(tmp_path / "a.npz", WAVEFORM)
    monkeypatch.setattr("labdpd.formats.sample_source.SampleSource.read_samples", raise_memory_error)
    with raises_code(FormatCode.RECORDING_TOO_LARGE):
        labdpd.read(tmp_path / "a.npz")


@pytest.mark.parametrize(
    ("modify_file", "code"),
    [(Path.unlink, CoreCode.FILE_NOT_READABLE), (lambda path: path.write_bytes(bytes(8)), FormatCode.CORRUPT_FILE)],
)
def test_read_samples_reports_file_modified_after_opening(modify_file, code, tmp_path):
    labdpd.write(tmp_path / "a.cf32", WAVEFORM)
    recording = open_recording(tmp_path / "a.cf32")
    modify_file(tmp_path / "a.cf32")
    with raises_code(code, "a.cf32"):
        recording.read_samples()


@pytest.mark.parametrize(
    ("path", "file_path", "selector"),
    [("d/a.MAT:run.y", "d/a.MAT", "run.y"), ("a.csv", "a.csv", None), ("12:30.csv", "12:30.csv", None)],
)
def test_split_selector_splits_only_after_known_extension(path, file_path, selector):
    assert split_selector(Path(path)) == (Path(file_path), selector)
