import numpy as np
import pytest

from labdpd.formats.codes import FormatCode
from labdpd.formats.reader import open_recording
from tests.formats.support import SAMPLES, raises_code


@pytest.fixture
def open_arrays(tmp_path):
    def open_archive(arrays, selector=None):
        np.savez(tmp_path / "a.npz", **arrays)
        return open_recording(tmp_path / "a.npz", variable=selector)

    return open_archive


@pytest.mark.parametrize(
    ("arrays", "selector"),
    [
        ({"Q": SAMPLES.imag, "I": SAMPLES.real}, None),
        ({"tx": 2 * SAMPLES, "rx_data": SAMPLES}, "RX data"),
        ({"a": SAMPLES.imag, "b": SAMPLES.real}, "b,a"),
        ({"I_out": SAMPLES.real, "Q_out": SAMPLES.imag, "in": 2 * SAMPLES}, "out"),
        ({"I_out": SAMPLES.real, "Q_out": SAMPLES.imag, "out": 2 * SAMPLES}, "I_out,Q_out"),
    ],
)
def test_open_variables_selects_signal(arrays, selector, open_arrays):
    np.testing.assert_array_equal(open_arrays(arrays, selector).read_samples(), SAMPLES)


@pytest.mark.parametrize(
    ("arrays", "selector", "code", "fragment"),
    [
        ({"tx": SAMPLES, "rx": SAMPLES}, None, FormatCode.SELECTOR_REQUIRED, "tx, rx"),
        ({"tx": SAMPLES}, "FILE:y", FormatCode.SELECTOR_NOT_FOUND, "'FILE:y'"),
        ({"power": SAMPLES.real, "square": np.eye(2)}, None, FormatCode.NO_IQ_DATA, "power"),
        ({"matrix": SAMPLES.reshape(-1, 2)}, None, FormatCode.NO_IQ_DATA, "matrix"),
        ({"I": SAMPLES.real, "Q": SAMPLES.imag[1:]}, None, FormatCode.IQ_LENGTH_MISMATCH, "399"),
        ({"y": SAMPLES, "XDelta": -3.0}, None, FormatCode.INVALID_FILE_METADATA, "-3"),
        ({"y": SAMPLES[:0]}, None, FormatCode.EMPTY_FILE, "a.npz"),
    ],
)
def test_open_variables_rejects_unusable_arrays(arrays, selector, code, fragment, open_arrays):
    with raises_code(code, fragment):
        open_arrays(arrays, selector)


@pytest.mark.parametrize(
    ("scalars", "expected_rate_hz"),
    [
        ({"Fs": 5e6}, 5e6),
        ({"XDelta": 1.0850694e-08, "sample_rate": 92.16e6}, 92.16e6),
        ({"fs": 92.16}, None),
        ({"fs": 5e6, "SampleRate": 6e6}, None),
    ],
)
def test_open_variables_uses_only_unambiguous_rate(scalars, expected_rate_hz, open_arrays):
    assert open_arrays({"y": SAMPLES, **scalars}).sample_rate_hz == expected_rate_hz
