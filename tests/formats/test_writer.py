import numpy as np
import pytest

import labdpd
from labdpd.core.codes import CoreCode
from labdpd.formats.codes import FormatCode
from tests.formats.support import RATE_HZ, SAMPLES, WAVEFORM, raises_code


@pytest.mark.parametrize(
    ("name", "waveform", "full_scale", "code"),
    [
        ("a.wv", WAVEFORM, 0.1, FormatCode.OUTPUT_OUT_OF_RANGE),
        ("a.ci16", WAVEFORM, 1e6, FormatCode.OUTPUT_OUT_OF_RANGE),
        ("a.wv", labdpd.Waveform(0 * SAMPLES, RATE_HZ), None, FormatCode.OUTPUT_OUT_OF_RANGE),
        ("a.cf32", labdpd.Waveform(1e40 * SAMPLES, RATE_HZ), None, FormatCode.OUTPUT_OUT_OF_RANGE),
        ("a.bin", labdpd.Waveform(SAMPLES[:58], RATE_HZ), None, FormatCode.INVALID_ARB_LENGTH),
        ("a.bin", labdpd.Waveform(SAMPLES[:61], RATE_HZ), None, FormatCode.INVALID_ARB_LENGTH),
        ("a.csv", labdpd.Waveform(SAMPLES[:0], RATE_HZ), None, FormatCode.EMPTY_FILE),
        ("a.csv", labdpd.Waveform(np.append(SAMPLES, np.inf), RATE_HZ), None, FormatCode.NON_FINITE_VALUE),
        ("a.csv", labdpd.Waveform(SAMPLES.reshape(-1, 2), RATE_HZ), None, CoreCode.INVALID_ARGUMENT),
        ("a.wv", labdpd.Waveform(SAMPLES, -1.0), None, CoreCode.INVALID_ARGUMENT),
        ("a.sigmf", labdpd.Waveform(SAMPLES, RATE_HZ, np.nan), None, CoreCode.INVALID_ARGUMENT),
        ("a.wv", WAVEFORM, 0, CoreCode.INVALID_ARGUMENT),
        ("a.dat", WAVEFORM, None, FormatCode.UNKNOWN_FILE_FORMAT),
        ("a.xlsx", WAVEFORM, None, FormatCode.UNKNOWN_FILE_FORMAT),
    ],
)
def test_write_rejects_invalid_input_and_preserves_previous_file(name, waveform, full_scale, code, tmp_path):
    (tmp_path / name).write_text("previous")
    with raises_code(code):
        labdpd.write(tmp_path / name, waveform, full_scale=full_scale)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["previous"]


def test_write_creates_missing_directories(tmp_path):
    labdpd.write(tmp_path / "a" / "b" / "c.npy", WAVEFORM)
    np.testing.assert_array_equal(np.load(tmp_path / "a" / "b" / "c.npy"), SAMPLES)


def test_write_converts_os_error(tmp_path):
    (tmp_path / "file").touch()
    with raises_code(CoreCode.FILE_NOT_WRITABLE, "a.npy"):
        labdpd.write(tmp_path / "file" / "a.npy", WAVEFORM)
