import struct
import subprocess
import sys

import numpy as np
import pytest
from scipy.io import loadmat, savemat

import labdpd
from labdpd.formats.codes import FormatCode
from labdpd.formats.reader import open_recording
from tests.formats.support import CARRIER_HZ, RATE_HZ, SAMPLES, WAVEFORM, raises_code

LOAD_WITH_SCIPY = """
import faulthandler, sys
from scipy.io import loadmat
faulthandler.enable()
try:
    loadmat(sys.argv[1])
except Exception:
    pass
"""


@pytest.fixture
def invalid_type_file(tmp_path):
    """A Level 5 file whose real part has the data type 0 in place of 9 (miDOUBLE)."""
    path = tmp_path / "a.mat"
    savemat(path, {"y": SAMPLES})
    size = SAMPLES.real.nbytes
    path.write_bytes(path.read_bytes().replace(struct.pack("2I", 9, size), struct.pack("2I", 0, size), 1))
    return path


def test_scipy_loadmat_crashes_on_invalid_data_type(invalid_type_file):
    """The reason for mat5_parser.py. If this fails, SciPy may have been fixed and could replace that module."""
    process = subprocess.run(
        [sys.executable, "-c", LOAD_WITH_SCIPY, invalid_type_file],
        capture_output=True,
        cwd=invalid_type_file.parent,
        timeout=60,
    )
    assert process.returncode not in (0, 1), process.stderr


def test_read_mat_rejects_invalid_data_type(invalid_type_file):
    with raises_code(FormatCode.CORRUPT_FILE):
        open_recording(invalid_type_file)


@pytest.mark.parametrize("options", [{}, {"do_compression": True}, {"format": "4"}])
def test_read_mat_accepts_versions_4_to_7(options, tmp_path):
    columns = np.column_stack([SAMPLES.real, SAMPLES.imag])
    savemat(tmp_path / "a.mat", {"columns": columns, "XDelta": 1e-8, "title": "run 1"}, **options)
    waveform = labdpd.read(tmp_path / "a.mat")
    assert waveform.sample_rate_hz == 100e6
    np.testing.assert_array_equal(waveform.samples, SAMPLES)


def test_read_mat_selects_structure_field_and_skips_other_classes(tmp_path):
    variables = {
        "x": 2 * SAMPLES,
        "run": {"note": "hot", "y": SAMPLES, "fs": RATE_HZ},
        "cells": np.array([1, "a"], object),
        "mask": np.ones((5, 2), bool),
        "records": np.zeros(3, [("a", float)]),
    }
    savemat(tmp_path / "a.mat", variables)
    waveform = labdpd.read(tmp_path / "a.mat:run.y")
    assert waveform.sample_rate_hz == RATE_HZ
    np.testing.assert_array_equal(waveform.samples, SAMPLES)


@pytest.mark.parametrize(
    ("content", "code"),
    [
        (b"MATLAB 7.3 MAT-file".ljust(512), FormatCode.UNSUPPORTED_FILE_CONTENT),
        (b"# Created by Octave".ljust(512), FormatCode.CORRUPT_FILE),
        (bytes(3), FormatCode.CORRUPT_FILE),
    ],
    ids=["hdf5", "text", "level_4"],
)
def test_read_mat_rejects_other_content(content, code, tmp_path):
    (tmp_path / "a.mat").write_bytes(content)
    with raises_code(code):
        open_recording(tmp_path / "a.mat")


def test_write_mat_is_readable_by_scipy(tmp_path):
    labdpd.write(tmp_path / "a.mat", WAVEFORM)
    variables = loadmat(tmp_path / "a.mat", squeeze_me=True)
    assert (1 / variables["XDelta"], variables["InputCenter"]) == pytest.approx((RATE_HZ, CARRIER_HZ))
    np.testing.assert_array_equal(variables["Y"], SAMPLES)


def test_write_mat_rejects_oversized_variable(tmp_path, monkeypatch):
    monkeypatch.setattr("labdpd.formats.matlab._MAX_WRITTEN_SAMPLES", len(SAMPLES) - 1)
    with raises_code(FormatCode.RECORDING_TOO_LARGE):
        labdpd.write(tmp_path / "a.mat", WAVEFORM)
