import numpy as np
import pytest

import labdpd
from labdpd.formats.codes import FormatCode
from tests.formats.support import raises_code, write_tar

DEFAULT_FIELDS = {"Samples": 2, "Clock": 1e6, "Format": "complex", "DataType": "float32", "DataFilename": "data"}
FLOAT32_DATA = np.array([1, 0, 2, np.pi / 2], "<f4").tobytes()


def write_iqtar(directory, fields, data=FLOAT32_DATA):
    elements = "".join(f"<{tag}>{value}</{tag}>" for tag, value in (DEFAULT_FIELDS | fields).items())
    members = {"a.xml": f"<Root>{elements}</Root>".encode(), "._a.xml": b"macOS", "data": data}
    return write_tar(directory / "a.iq.tar", members)


def test_read_iqtar_converts_polar_samples(tmp_path):
    path = write_iqtar(tmp_path, {"Format": "polar", "ScalingFactor": 3})
    np.testing.assert_allclose(labdpd.read(path).samples, [3, 6j], atol=1e-6)


def test_read_iqtar_selects_and_scales_integer_channel(tmp_path):
    fields = {"DataType": "int16", "NumberOfChannels": 2, "ScalingFactor": 0.5}
    path = write_iqtar(tmp_path, fields, np.arange(8, dtype="<i2").tobytes())
    assert labdpd.read(path, variable="2").samples.tolist() == [1 + 1.5j, 3 + 3.5j]


@pytest.mark.parametrize(
    ("fields", "code"),
    [
        ({"Format": "real"}, FormatCode.UNSUPPORTED_FILE_CONTENT),
        ({"DataFilename": "other"}, FormatCode.CORRUPT_FILE),
        ({"Samples": 3}, FormatCode.CORRUPT_FILE),
        ({"Samples": "<"}, FormatCode.CORRUPT_FILE),
        ({"Samples": 0}, FormatCode.EMPTY_FILE),
        ({"Clock": "fast"}, FormatCode.INVALID_FILE_METADATA),
        ({"Clock": -1}, FormatCode.INVALID_FILE_METADATA),
        ({"NumberOfChannels": 0}, FormatCode.INVALID_FILE_METADATA),
        ({"NumberOfChannels": 2}, FormatCode.SELECTOR_REQUIRED),
    ],
)
def test_read_iqtar_rejects_invalid_metadata(fields, code, tmp_path):
    with raises_code(code):
        labdpd.read(write_iqtar(tmp_path, fields))


def test_read_iqtar_rejects_archive_without_xml(tmp_path):
    with raises_code(FormatCode.CORRUPT_FILE):
        labdpd.read(write_tar(tmp_path / "a.iq.tar", {"data": FLOAT32_DATA}))


def test_read_iqtar_rejects_oversized_metadata(tmp_path, monkeypatch):
    monkeypatch.setattr("labdpd.formats.tar._MAX_METADATA_BYTES", 10)
    with raises_code(FormatCode.CORRUPT_FILE):
        labdpd.read(write_iqtar(tmp_path, {}))
