import numpy as np
import pytest

import labdpd
from labdpd.formats.codes import FormatCode
from labdpd.formats.reader import open_recording
from tests.formats.support import CARRIER_HZ, RATE_HZ, SAMPLES, WAVEFORM, raises_code

COLUMNS = np.column_stack([SAMPLES.real, SAMPLES.imag])


@pytest.mark.parametrize(
    "array",
    [SAMPLES.astype(">c16"), SAMPLES[:, None], COLUMNS, COLUMNS.T, np.asfortranarray(COLUMNS), COLUMNS.T.copy()],
)
@pytest.mark.parametrize("version", [(1, 0), (2, 0)])
def test_read_npy_accepts_array_layouts(array, version, tmp_path):
    with (tmp_path / "a.npy").open("wb") as file:
        np.lib.format.write_array(file, array, version)
    np.testing.assert_array_equal(open_recording(tmp_path / "a.npy").read_samples(), SAMPLES)


def test_read_npy_rejects_pickled_objects(tmp_path):
    np.save(tmp_path / "a.npy", np.array([{}], object))
    with raises_code(FormatCode.UNSUPPORTED_FILE_CONTENT):
        open_recording(tmp_path / "a.npy")


def test_read_npz_skips_non_numeric_arrays(tmp_path):
    np.savez_compressed(tmp_path / "a.npz", y=COLUMNS.T.copy(), title="run 1", settings={"gain": 1})
    np.testing.assert_array_equal(open_recording(tmp_path / "a.npz").read_samples(), SAMPLES)


def test_write_npz_is_readable_by_numpy(tmp_path):
    labdpd.write(tmp_path / "a.npz", WAVEFORM)
    with np.load(tmp_path / "a.npz") as archive:
        np.testing.assert_equal(
            dict(archive), {"samples": SAMPLES, "sample_rate_hz": RATE_HZ, "carrier_hz": CARRIER_HZ}
        )
