import numpy as np
import pytest

from labdpd.metrics import compute_nmse_db
from labdpd.metrics.codes import MetricsCode
from labdpd.metrics.diagnosis.capture import diagnose_capture


def apply_step(y, index, gain_db, phase_deg=0):
    return y * np.where(np.arange(len(y)) >= index, 10 ** (gain_db / 20) * np.exp(1j * np.radians(phase_deg)), 1)


def list_codes(diagnosis):
    return [diagnostic.code for diagnostic in diagnosis.diagnostics]


@pytest.mark.parametrize(
    ("index", "gain_db", "phase_deg"),
    [(4000, -1, 0), (20_000, 0.3, 0), (700, 3, 40), (12_000, 0, 5), (18_000, -10, 0), (19_000, 6, 0)],
)
@pytest.mark.parametrize("is_periodic", [True, False], ids=["periodic", "nonperiodic"])
def test_diagnose_capture_corrects_gain_step(
    is_periodic, index, gain_db, phase_deg, generate_stimulus, amplify, delay_periodic, generate_noise
):
    x = generate_stimulus("continuous")
    y = delay_periodic(amplify(x), 17_000.4 if is_periodic else -30.4) + 3e-4 * generate_noise(len(x))
    diagnosis = diagnose_capture(x, apply_step(y, index, gain_db, phase_deg), periodic=is_periodic)
    assert list_codes(diagnosis) == [MetricsCode.GAIN_STEP]
    assert f"at sample {index:,}" in diagnosis.diagnostics[0].message
    assert f"{gain_db:+.2f} dB" in diagnosis.diagnostics[0].message
    reference, output = diagnosis.valid_pair
    assert len(reference) > 0.99 * len(x)
    assert compute_nmse_db(amplify(reference)[100:-100], output[100:-100]) < -60


def test_diagnose_capture_corrects_two_gain_steps(x, y, amplify):
    diagnosis = diagnose_capture(x, apply_step(apply_step(y, 10_000, -2), 30_000, 2))
    assert list_codes(diagnosis) == [MetricsCode.GAIN_STEP]
    assert compute_nmse_db(amplify(x), diagnosis.valid_pair[1]) < -49


@pytest.mark.parametrize(("gain_db", "expected"), [(0.17, []), (0.23, [MetricsCode.GAIN_STEP])])
def test_diagnose_capture_reports_gain_step_above_threshold(gain_db, expected, x, y):
    assert list_codes(diagnose_capture(x, apply_step(y, 8000, gain_db))) == expected


@pytest.mark.parametrize("kind", ["off_center", "partly_filled", "two_tone", "burst_25", "burst_75"])
def test_diagnose_capture_corrects_gain_step_despite_trapping(kind, generate_stimulus, simulate_capture):
    x = generate_stimulus(kind)
    y = simulate_capture(x, trapping={"depth_db": 1})
    energy = np.cumsum(abs(y) ** 2)
    diagnosis = diagnose_capture(x, apply_step(y, np.searchsorted(energy, 0.4 * energy[-1]), -1), periodic=True)
    assert list_codes(diagnosis) == [MetricsCode.GAIN_STEP]
    assert compute_nmse_db(diagnose_capture(x, y, periodic=True).valid_pair[1], diagnosis.valid_pair[1]) < -50


def test_diagnose_capture_corrects_gain_step_between_bursts(generate_stimulus, amplify, generate_noise):
    x = generate_stimulus("continuous") * (np.arange(23_040) % 6000 < 2000)
    y = amplify(x) + 1e-3 * generate_noise(len(x))
    diagnosis = diagnose_capture(x, apply_step(y, 9000, 1), periodic=False)
    assert list_codes(diagnosis) == [MetricsCode.GAIN_STEP]
    assert compute_nmse_db(*(samples[diagnosis.alignment.valid] for samples in (y, diagnosis.alignment.samples))) < -55


def test_diagnose_capture_locates_gain_step_in_long_capture(generate_stimulus, amplify):
    x = generate_stimulus("continuous", sample_count=400_000)
    (diagnostic,) = diagnose_capture(x, apply_step(amplify(x), 123_456, 0.5), periodic=False).diagnostics
    assert diagnostic.code == MetricsCode.GAIN_STEP
    assert "123,456" in diagnostic.message
