import os
import pickle

import numpy as np
import pytest

from labdpd.core.codes import CoreCode
from labdpd.formats.codes import FormatCode
from labdpd.formats.touchstone import read_s21
from tests.formats.support import raises_code

# In every valid file, S21 is 0.1j at 100 MHz and -1 at 200 MHz, and differs from S12.
OPTIONS = "# MHz S DB R 50\n"
FIRST_ROW = "100 -30 0 -20.0 90 -40 0 -30 0\n"
SECOND_ROW = "200 -30 0 0.0 180 -40 0 -30 0\n"
ROWS = FIRST_ROW + SECOND_ROW
DIALECTS = {
    "comments": "! 20 dB pad\n" + OPTIONS + "! Gamma and Port Impedance\n! Port impedance 50 ohm\n" + ROWS + "! end",
    "title": "Cable 3\n" + OPTIONS + ROWS,
    "option_order": "# R 50,0 db S mhz\n# GHz\n" + ROWS,
    "default_options": "\ufeff#\r\n0.1\t0 0 0.1 90 0 0 0 0\r\n0,2 0 0 1 180 0 0 0 0\r\n",
    "commas": OPTIONS + ROWS.replace(" ", ","),
    "semicolons": OPTIONS + ROWS.replace(" ", ";").replace(".", ","),
    "descending": OPTIONS + SECOND_ROW + FIRST_ROW,
    "shared_end_point": OPTIONS + FIRST_ROW + ROWS,
    "noise_data": OPTIONS + ROWS + "100 1.5 0.3 45 0.2\n",
    "one_path": OPTIONS + ROWS.replace("-40", "-inf").replace("-30", "nan"),
    "version_2": (
        "[Version] 2.0\n# hz s ri\n[Number of Ports] 2\n[Two-Port Data Order] 12_21\n[Reference] 50\n5e1\n"
        "[Begin Information]\nvendor\n[End Information]\n"
        "[Network Data]\n1e8 0 0 1 1 0 .1 0 0\n2e8 0 0 1 1 -1 0 0 0\n[Noise Data]\n3e8 1 0 0 1\n[End]"
    ),
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "cable.txt"


@pytest.mark.parametrize("dialect", DIALECTS)
def test_read_s21_accepts_dialects(dialect, path):
    path.write_bytes(DIALECTS[dialect].encode())
    np.testing.assert_allclose(read_s21(path), [[1e8, 2e8], [0.1j, -1]], atol=1e-12)


def test_read_s21_accepts_comment_in_legacy_encoding(path):
    path.write_text("! 25 °C\n" + OPTIONS + ROWS, "cp1252")
    assert read_s21(path)[0].tolist() == [1e8, 2e8]


@pytest.mark.parametrize(
    "text",
    [
        "",
        ROWS,
        OPTIONS + FIRST_ROW,
        OPTIONS + FIRST_ROW + FIRST_ROW,
        OPTIONS + "".join(f"{frequency} -20 0\n" for frequency in range(1, 7)),
        OPTIONS + "freq S11 S21\n" + ROWS,
        OPTIONS + ROWS.replace("200", "nan"),
        OPTIONS + "[Number of Ports] 4\n[Network Data]\n" + ROWS,
        OPTIONS + "[Matrix Format] Lower\n[Network Data]\n" + ROWS,
        "# MHz Z DB R 50\n" + ROWS,
        "# MHz S MA R 50\n" + ROWS,
    ],
)
def test_read_s21_rejects_invalid_file(text, path):
    path.write_text(text)
    with raises_code(FormatCode.INVALID_TOUCHSTONE, path.name):
        read_s21(path)


@pytest.mark.parametrize("header", ["# DB R 75\n", "# DB R\n", "# R DB\n", "# DB\n[Reference] 50 75\n[Network Data]\n"])
def test_read_s21_rejects_other_reference_impedance(header, path):
    path.write_text(header + ROWS)
    with raises_code(FormatCode.TOUCHSTONE_IMPEDANCE):
        read_s21(path)


def test_read_s21_rejects_missing_file(path):
    with raises_code(CoreCode.FILE_NOT_READABLE, path.name):
        read_s21(path)


def test_read_s21_does_not_unpickle(tmp_path):
    class DirectoryCreator:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "unpickled"),)

    (tmp_path / "a.s2p").write_bytes(pickle.dumps(DirectoryCreator()))
    with raises_code(FormatCode.INVALID_TOUCHSTONE):
        read_s21(tmp_path / "a.s2p")
    assert not (tmp_path / "unpickled").exists()


def test_read_s21_returns_cached_read_only_arrays(path):
    path.write_text(OPTIONS + ROWS)
    frequency_hz, s21 = read_s21(path)
    assert read_s21(path)[1] is s21
    assert not frequency_hz.flags.writeable
    assert not s21.flags.writeable


def test_read_s21_reloads_modified_file_of_same_size(path):
    path.write_text(OPTIONS + ROWS)
    os.utime(path, (1000, 1000))
    read_s21(path)
    path.write_text(OPTIONS + ROWS.replace("200", "300"))
    assert read_s21(path)[0].tolist() == [1e8, 3e8]
