import numpy as np
import pytest

from labdpd import InputError
from labdpd.metrics import compute_nmse_db
from labdpd.metrics.codes import MetricsCode
from labdpd.metrics.diagnosis.capture import diagnose_capture
from labdpd.metrics.diagnosis.matching import match_capture, remove_large_dc_offset, require_correlation


@pytest.mark.parametrize("mirror", [np.conj, lambda y: y.imag + 1j * y.real], ids=["conjugate", "swapped_columns"])
def test_diagnose_capture_corrects_mirrored_spectrum(mirror, x, y, amplify):
    diagnosis = diagnose_capture(x, mirror(y))
    assert [diagnostic.code for diagnostic in diagnosis.diagnostics] == [MetricsCode.MIRRORED_SPECTRUM]
    assert compute_nmse_db(amplify(x), diagnosis.valid_pair[1]) < -49


def test_diagnose_capture_removes_offset_of_unsigned_samples(x, y, amplify):
    diagnosis = diagnose_capture(x, y + (1 + 1j) / 8)
    assert [diagnostic.code for diagnostic in diagnosis.diagnostics] == [MetricsCode.DC_OFFSET]
    assert compute_nmse_db(amplify(x), diagnosis.valid_pair[1]) < -45


@pytest.mark.parametrize(("input_dc", "output_dc", "expected_dc"), [(0, 0.55, 0), (0, 0.45, 0.45), (0.55, 0.55, 0.55)])
def test_remove_large_dc_offset_needs_dc_above_minus_6_dbc_in_output_only(input_dc, output_dc, expected_dc, x):
    corrected, _ = remove_large_dc_offset(x + input_dc, x + output_dc)
    assert corrected.mean() == pytest.approx(expected_dc, abs=0.02)


@pytest.mark.parametrize("is_mirrored", [False, True])
def test_match_capture_searches_whole_output(is_mirrored, generate_noise):
    output = generate_noise(200_000, 0.2)
    x = output[150_000:170_000]
    _, alignment, diagnostics = match_capture(x, output.conj() if is_mirrored else output)
    assert alignment.lag == 150_000
    assert len(diagnostics) == is_mirrored


@pytest.mark.parametrize(
    ("relative_bandwidth", "code"), [(1.0, MetricsCode.NOISE_ONLY_CAPTURE), (0.2, MetricsCode.UNCORRELATED_CAPTURE)]
)
def test_diagnose_capture_rejects_unrelated_output(relative_bandwidth, code, x, generate_noise):
    with pytest.raises(InputError) as raised:
        diagnose_capture(x, generate_noise(len(x), relative_bandwidth))
    assert raised.value.code == code


def test_require_correlation_rejects_value_below_minimum(x, y):
    with pytest.raises(InputError, match=r"0\.79") as raised:
        require_correlation(x, y, 0.79)
    assert raised.value.code == MetricsCode.UNCORRELATED_CAPTURE
