from itertools import zip_longest

import numpy as np
import pytest

import labdpd
from labdpd.formats.codes import FormatCode
from tests.formats.support import SAMPLES, raises_code


def format_result(values, measurement="BASIC:WAV"):
    scalars = [1e-8, -10, -10, len(SAMPLES), 9, -1, -40]
    rows = "".join(f"{value},{scalar}\n" for value, scalar in zip_longest(values, scalars[: len(values)], fillvalue=""))
    return f"MeasResult\n{measurement}\nA.14.04,N9030A\n526 B1X,1\nMeasResult0,MeasResult1\n{rows}"


VALUES = SAMPLES.view(np.float64)
RESULT = format_result(VALUES)


@pytest.mark.parametrize("text", [RESULT, RESULT.replace(",", ";").replace(".", ",")], ids=["point", "comma"])
def test_read_xseries_pairs_values_across_chunks(text, tmp_path, monkeypatch):
    monkeypatch.setattr("labdpd.formats.text.tokenizer._CHUNK_LENGTH", 300)
    (tmp_path / "a.csv").write_text(text)
    waveform = labdpd.read(tmp_path / "a.csv")
    assert waveform.sample_rate_hz == 100e6
    np.testing.assert_array_equal(waveform.samples, SAMPLES)


@pytest.mark.parametrize(
    ("text", "code"),
    [
        (format_result(VALUES[:3]), FormatCode.CORRUPT_FILE),
        (format_result(VALUES[:-1]), FormatCode.CORRUPT_FILE),
        (format_result([*VALUES, 0, 0]), FormatCode.CORRUPT_FILE),
        (format_result(VALUES, "SA:ACP"), FormatCode.UNSUPPORTED_FILE_CONTENT),
    ],
    ids=["no_count", "too_few_values", "too_many_values", "other_measurement"],
)
def test_read_xseries_rejects_invalid_result(text, code, tmp_path):
    (tmp_path / "a.csv").write_text(text)
    with raises_code(code):
        labdpd.read(tmp_path / "a.csv")
