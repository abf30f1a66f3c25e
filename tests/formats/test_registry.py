"""Properties that every format in the table must have."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import labdpd
from labdpd.core.errors import InputError
from labdpd.formats.codes import FormatCode
from labdpd.formats.reader import open_recording
from labdpd.formats.registry import WRITABLE_EXTENSIONS
from labdpd.formats.writer import write_blocks
from tests.formats.support import CARRIER_HZ, RATE_HZ, SAMPLES, WAVEFORM, raises_code

FLOAT64_EXTENSIONS = {".csv", ".tsv", ".txt", ".mat", ".npy", ".npz"}
INTEGER_EXTENSIONS = {".wv", ".bin", ".wfm", ".ci16", ".cs16", ".sc16", ".i16"}
CARRIER_EXTENSIONS = {".tar", ".mat", ".npz", ".sigmf", ".sigmf-meta", ".sigmf-data"}
RATE_EXTENSIONS = CARRIER_EXTENSIONS | {".wv"}


@pytest.mark.parametrize("extension", WRITABLE_EXTENSIONS)
@settings(derandomize=True, deadline=None, max_examples=12)
@given(
    samples=arrays(np.complex128, st.sampled_from([60, 62, 128]), elements=st.complex_numbers(max_magnitude=1)),
    scale=st.sampled_from([1e-9, 1.0, 3e4]),
    sample_rate_hz=st.floats(1e4, 1e11),
)
def test_round_trip_restores_samples_and_rate(extension, tmp_path_factory, samples, scale, sample_rate_hz):
    samples = scale * np.append(samples[1:], 1j)  # the last sample keeps the peak above zero
    path = tmp_path_factory.getbasetemp() / f"round_trip{extension}"
    full_scale = labdpd.write(path, labdpd.Waveform(samples, sample_rate_hz))
    # Random samples are not oversampled, which the layout check of .bin files assumes.
    recording = open_recording(path, variable="keysight" if extension == ".bin" else None)

    expected_rate_hz = pytest.approx(sample_rate_hz, rel=1e-7) if extension in RATE_EXTENSIONS else None
    assert recording.sample_rate_hz == expected_rate_hz
    if extension in INTEGER_EXTENSIONS:
        np.testing.assert_allclose(recording.read_samples() * full_scale, samples, rtol=0, atol=1.5 * scale / 32767)
    else:
        expected = samples if extension in FLOAT64_EXTENSIONS else samples.astype(np.complex64)
        np.testing.assert_array_equal(recording.read_samples(), expected)
        assert full_scale is None


@pytest.mark.parametrize("extension", WRITABLE_EXTENSIONS)
def test_round_trip_restores_carrier_with_uppercase_extension(extension, tmp_path):
    path = tmp_path / f"A{extension.upper()}"
    labdpd.write(path, WAVEFORM)
    expected_carrier_hz = CARRIER_HZ if extension in CARRIER_EXTENSIONS else None
    assert labdpd.read(path, sample_rate_hz=RATE_HZ).carrier_hz == expected_carrier_hz


@pytest.mark.parametrize("extension", [".csv", ".wv", ".tar", ".mat", ".npz", ".sigmf", ".cf32", ".bin"])
def test_round_trip_is_independent_of_block_size(extension, tmp_path, monkeypatch):
    path = tmp_path / f"a{extension}"
    labdpd.write(path, WAVEFORM)
    expected = open_recording(path).read_samples()
    monkeypatch.setattr("labdpd.formats.binary.BLOCK_VALUE_COUNT", 14)
    write_blocks(path, np.split(SAMPLES, [0, 1, 150, 150]), RATE_HZ)
    np.testing.assert_array_equal(open_recording(path).read_samples(), expected)


@pytest.mark.parametrize("extension", WRITABLE_EXTENSIONS)
def test_write_without_rate_fails_only_if_format_requires_it(extension, tmp_path):
    path = tmp_path / f"a{extension}"
    waveform = labdpd.Waveform(SAMPLES, None)
    if extension in RATE_EXTENSIONS - {".npz"}:
        with raises_code(FormatCode.FILE_SAMPLE_RATE_MISSING, path.name, "sample_rate_hz"):
            labdpd.write(path, waveform)
        assert list(tmp_path.iterdir()) == []
    else:
        labdpd.write(path, waveform)
        assert open_recording(path).sample_rate_hz is None


@pytest.mark.parametrize("extension", [".wv", ".iq.tar", ".mat", ".npz", ".npy", ".sigmf"])
def test_read_rejects_truncated_file(extension, tmp_path):
    path = tmp_path / f"a{extension}"
    labdpd.write(path, WAVEFORM)
    content = path.read_bytes()
    for length in np.linspace(1, len(content.rstrip(b"\0")) - 1, 40, dtype=int):
        path.write_bytes(content[:length])
        with pytest.raises(InputError) as raised:
            labdpd.read(path, sample_rate_hz=RATE_HZ)
        # A .mat file that ends between two variables is valid, but lacks the samples.
        assert raised.value.code in {FormatCode.CORRUPT_FILE, FormatCode.INVALID_WV_FILE, FormatCode.NO_IQ_DATA}


@pytest.mark.parametrize(
    ("extension", "dtype", "code"),
    [
        (".npz", np.complex128, FormatCode.CORRUPT_FILE),
        (".sigmf", np.complex64, FormatCode.FILE_CHECKSUM_MISMATCH),
        (".sigmf-data", np.complex64, FormatCode.FILE_CHECKSUM_MISMATCH),
    ],
)
@pytest.mark.parametrize("sample_index", [0, 200, 399])
def test_read_detects_bit_error_in_checksummed_samples(extension, dtype, code, sample_index, tmp_path):
    path = tmp_path / f"a{extension}"
    labdpd.write(path, WAVEFORM)
    content = bytearray(path.read_bytes())
    content[content.index(SAMPLES[sample_index].astype(dtype).tobytes())] ^= 1
    path.write_bytes(content)
    with raises_code(code):
        labdpd.read(path)


@pytest.mark.parametrize("extension", [".wv", ".iq.tar", ".mat", ".npy", ".npz", ".sigmf"])
def test_read_never_misreads_more_than_one_sample_after_byte_error(extension, tmp_path):
    path = tmp_path / f"a{extension}"
    labdpd.write(path, WAVEFORM)
    content = path.read_bytes()
    expected = open_recording(path).read_samples()
    rng = np.random.default_rng(1)
    rejection_count = 0
    indices = [*rng.integers(600, size=80), *rng.integers(len(content), size=40)]
    for index in indices:
        corrupted = bytearray(content)
        corrupted[index] ^= 0xFF
        path.write_bytes(corrupted)
        try:
            actual = open_recording(path).read_samples()
        except InputError:
            rejection_count += 1
        else:
            assert actual.shape == expected.shape, index
            assert np.count_nonzero(actual != expected) <= 1, index
    assert 0 < rejection_count < len(indices)
