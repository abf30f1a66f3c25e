import numpy as np
import pytest

import labdpd
from labdpd.formats.codes import FormatCode
from labdpd.formats.reader import open_recording
from tests.formats.support import SAMPLES, WAVEFORM, raises_code

VALUES = SAMPLES.view(np.float64)
CONTENT_BY_LAYOUT = {
    "float32": VALUES.astype("<f4").tobytes(),
    "float32-planar": np.concatenate([SAMPLES.real, SAMPLES.imag]).astype("<f4").tobytes(),
    "float64": VALUES.astype("<f8").tobytes(),
    "int16": np.rint(32767 * VALUES).astype("<i2").tobytes(),
    "keysight": np.rint(32767 * VALUES).astype(">i2").tobytes(),
}


@pytest.mark.parametrize("layout", CONTENT_BY_LAYOUT)
@pytest.mark.parametrize("name", ["a.raw", "a.bin"])
def test_read_raw_applies_selected_layout(layout, name, tmp_path):
    (tmp_path / name).write_bytes(CONTENT_BY_LAYOUT[layout])
    np.testing.assert_allclose(open_recording(tmp_path / f"{name}:{layout}").read_samples(), SAMPLES, atol=3e-5)


@pytest.mark.parametrize("layout", ["float32", "float64", "int16"])
def test_read_bin_suggests_layout_of_non_arb_data(layout, tmp_path):
    (tmp_path / "a.bin").write_bytes(CONTENT_BY_LAYOUT[layout])
    with raises_code(FormatCode.SELECTOR_REQUIRED, f"a.bin:{layout}"):
        open_recording(tmp_path / "a.bin")


def test_read_bin_defaults_to_arb_if_too_short_to_probe(tmp_path):
    (tmp_path / "a.bin").write_bytes(b"\x7f\xff\x00\x00")
    assert open_recording(tmp_path / "a.bin").read_samples().tolist() == [1]


@pytest.mark.parametrize(("name", "code"), [("a.iq", FormatCode.SELECTOR_REQUIRED), ("a.f32", FormatCode.CORRUPT_FILE)])
def test_read_raw_rejects_missing_layout_or_partial_sample(name, code, tmp_path):
    (tmp_path / name).write_bytes(bytes(12))
    with raises_code(code):
        open_recording(tmp_path / name)


@pytest.mark.parametrize(("name", "layout"), [("a.bin", "keysight"), ("a.ci16", "int16"), ("a.cf32", "float32")])
def test_write_raw_matches_reference_encoding(name, layout, tmp_path):
    labdpd.write(tmp_path / name, WAVEFORM, full_scale=1)
    assert (tmp_path / name).read_bytes() == CONTENT_BY_LAYOUT[layout]
