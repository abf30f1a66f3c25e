import numpy as np
import pytest

from labdpd import InputError
from labdpd.core.codes import CoreCode
from labdpd.dsp.codes import DspCode
from labdpd.dsp.resampling import resample
from labdpd.metrics import compute_nmse_db
from labdpd.metrics.codes import MetricsCode
from labdpd.metrics.diagnosis.capture import diagnose_capture


def test_diagnose_capture_aligns_capture_without_faults(x, y, amplify):
    diagnosis = diagnose_capture(x, y)
    assert diagnosis.diagnostics == []
    assert compute_nmse_db(amplify(x), diagnosis.valid_pair[1]) < -49


def test_diagnose_capture_resamples_output_at_other_rate(x, y, amplify):
    capture = resample(y, 92.16e6, 122.88e6, periodic=True)
    diagnosis = diagnose_capture(x, capture, sample_rate_hz=92.16e6, output_rate_hz=122.88e6)
    assert diagnosis.diagnostics == []
    assert compute_nmse_db(amplify(x), diagnosis.valid_pair[1]) < -47


def test_diagnose_capture_requires_input_rate_with_output_rate(x, y):
    with pytest.raises(InputError, match="sample_rate_hz") as raised:
        diagnose_capture(x, y, output_rate_hz=122.88e6)
    assert raised.value.code == CoreCode.INVALID_ARGUMENT


@pytest.mark.parametrize(
    ("capture", "code"),
    [
        (np.zeros(1000), DspCode.ZERO_SIGNAL),
        (np.full(1000, 0.5j), MetricsCode.CONSTANT_SIGNAL),
        (np.append(np.arange(1000), np.nan), DspCode.NON_FINITE_SAMPLES),
        (np.arange(255), DspCode.TOO_FEW_SAMPLES),
    ],
)
def test_diagnose_capture_rejects_invalid_output(capture, code, x):
    with pytest.raises(InputError) as raised:
        diagnose_capture(x, capture)
    assert raised.value.code == code


def test_diagnose_capture_reports_clipping_once_if_two_detectors_find_it(x, y):
    clipped = np.clip(y.real, -0.04, 0.04) + 1j * np.clip(y.imag, -0.04, 0.04)
    assert [diagnostic.code for diagnostic in diagnose_capture(x, clipped).diagnostics] == [MetricsCode.CLIPPED_CAPTURE]


@pytest.mark.parametrize("echo_gain", [0.1, 0], ids=["memory", "memoryless"])
def test_diagnose_capture_removes_small_delay(echo_gain, x, delay_periodic):
    # A symmetric echo adds memory and no delay.
    output = delay_periodic(x + echo_gain * (np.roll(x, 4) + np.roll(x, -4)), 0.1)
    diagnosis = diagnose_capture(x[:20_000], output[:20_000], periodic=False)
    assert diagnosis.alignment.delay_samples == pytest.approx(0.1, abs=0.003)
