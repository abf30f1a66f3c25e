import json

import numpy as np
import pytest
from sigmf import sigmffile

import labdpd
from labdpd.core.codes import CoreCode
from labdpd.formats.codes import FormatCode
from labdpd.formats.reader import open_recording
from tests.formats.support import CARRIER_HZ, RATE_HZ, SAMPLES, WAVEFORM, raises_code, write_tar

EXPECTED_SAMPLES = [0.5 - 0.25j, -1]
FLOAT32_DATA = np.array(EXPECTED_SAMPLES, "<c8").tobytes()


def build_metadata(fields=None, captures=()):
    return json.dumps({"global": {"core:datatype": "cf32_le", **(fields or {})}, "captures": captures})


def write_pair(directory, metadata, data=FLOAT32_DATA, encoding="utf-8"):
    (directory / "a.sigmf-data").write_bytes(data)
    (directory / "a.sigmf-meta").write_text(metadata, encoding)
    return directory / "a.sigmf-meta"


@pytest.mark.parametrize(
    ("datatype", "dtype", "values"),
    [
        ("cf64_be", ">f8", [0.5, -0.25, -1, 0]),
        ("ci32_le", "<i4", [2**30, -(2**29), -(2**31), 0]),
        ("ci16_be", ">i2", [16384, -8192, -32768, 0]),
        ("cu16_le", "<u2", [49152, 24576, 0, 32768]),
        ("ci8", "i1", [64, -32, -128, 0]),
        ("cu8", "u1", [192, 96, 0, 128]),
    ],
)
def test_read_sigmf_scales_datatypes(datatype, dtype, values, tmp_path):
    path = write_pair(tmp_path, build_metadata({"core:datatype": datatype}), np.array(values, dtype).tobytes())
    assert open_recording(path).read_samples().tolist() == EXPECTED_SAMPLES


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_read_sigmf_accepts_unicode_encodings(encoding, tmp_path):
    path = write_pair(tmp_path, build_metadata({"core:sample_rate": 5e6}), encoding=encoding)
    assert labdpd.read(path).sample_rate_hz == 5e6


def test_read_sigmf_treats_null_as_absent(tmp_path):
    fields = dict.fromkeys(["core:sample_rate", "core:sha512", "core:num_channels", "core:trailing_bytes"])
    recording = open_recording(write_pair(tmp_path, build_metadata(fields, [{"core:frequency": None}])))
    assert (recording.sample_count, recording.sample_rate_hz, recording.carrier_hz) == (2, None, None)


def test_read_sigmf_accepts_non_conforming_dataset(tmp_path):
    (tmp_path / "dump.bin").write_bytes(b"head" + FLOAT32_DATA + b"end")
    metadata = build_metadata({"core:dataset": "dump.bin", "core:trailing_bytes": 3}, [{"core:header_bytes": 4}])
    assert open_recording(write_pair(tmp_path, metadata, b"")).read_samples().tolist() == EXPECTED_SAMPLES


def test_read_sigmf_joins_contiguous_captures(tmp_path):
    captures = [{"core:sample_start": n, "core:global_index": 100 + n, "core:frequency": -1e6} for n in range(2)]
    recording = open_recording(write_pair(tmp_path, build_metadata(captures=captures)))
    assert (recording.sample_count, recording.carrier_hz) == (2, -1e6)


@pytest.mark.parametrize(
    ("metadata", "code"),
    [
        (build_metadata({"core:datatype": "rf32_le"}), FormatCode.UNSUPPORTED_FILE_CONTENT),
        (build_metadata({"core:datatype": "cf32"}), FormatCode.UNSUPPORTED_FILE_CONTENT),
        (build_metadata(captures=[{}, {"core:frequency": 1e9}]), FormatCode.UNSUPPORTED_FILE_CONTENT),
        (build_metadata(captures=[{}, {"core:global_index": 9}]), FormatCode.UNSUPPORTED_FILE_CONTENT),
        (build_metadata(captures=[{}, {"core:header_bytes": 8}]), FormatCode.UNSUPPORTED_FILE_CONTENT),
        (build_metadata({"core:sample_rate": "1e6"}), FormatCode.INVALID_FILE_METADATA),
        (build_metadata({"core:sample_rate": np.nan}), FormatCode.INVALID_FILE_METADATA),
        (build_metadata({"core:trailing_bytes": 1}), FormatCode.CORRUPT_FILE),
        (build_metadata({"core:dataset": "missing.bin"}), CoreCode.FILE_NOT_READABLE),
        (build_metadata(captures=[1]), FormatCode.INVALID_FILE_METADATA),
        ('{"global": {},}', FormatCode.INVALID_FILE_METADATA),
        ("{}", FormatCode.INVALID_FILE_METADATA),
        ("[]", FormatCode.INVALID_FILE_METADATA),
    ],
)
def test_read_sigmf_rejects_invalid_metadata(metadata, code, tmp_path):
    with raises_code(code):
        open_recording(write_pair(tmp_path, metadata))


def test_read_sigmf_archive_selects_recording(tmp_path):
    metadata = build_metadata().encode()
    members = {
        "x.sigmf-meta": metadata,
        "x.sigmf-data": bytes(8),
        "y.sigmf-meta": metadata,
        "y.sigmf-data": FLOAT32_DATA,
    }
    path = write_tar(tmp_path / "a.sigmf", members)
    assert open_recording(path, variable="y").read_samples().tolist() == EXPECTED_SAMPLES


def test_read_sigmf_archive_selects_channel_of_single_recording(tmp_path):
    members = {"x/x.sigmf-meta": build_metadata({"core:num_channels": 2}).encode(), "x/x.sigmf-data": FLOAT32_DATA}
    path = write_tar(tmp_path / "a.sigmf", members)
    assert open_recording(path, variable="2").read_samples().tolist() == EXPECTED_SAMPLES[1:]


@pytest.mark.parametrize("name", ["a.sigmf-meta", "a.sigmf"])
def test_write_sigmf_is_readable_by_reference_library(name, tmp_path):
    labdpd.write(tmp_path / name, WAVEFORM)
    recording = sigmffile.fromfile(tmp_path / name)
    recording.validate()
    assert (recording.sample_rate, recording.get_captures()[0]["core:frequency"]) == (RATE_HZ, CARRIER_HZ)
    np.testing.assert_array_equal(recording.read_samples(), SAMPLES.astype(np.complex64))
