import numpy as np
import pytest

from labdpd import InputError
from labdpd.dsp.resampling import resample_by_step
from labdpd.metrics import compute_nmse_db
from labdpd.metrics.codes import MetricsCode
from labdpd.metrics.diagnosis.capture import diagnose_capture


def rotate(samples, cycles_per_sample):
    return samples * np.exp(2j * np.pi * cycles_per_sample * np.arange(len(samples)))


def blank(samples, start, stop):
    blanked = samples.copy()
    blanked[start:stop] = 0
    return blanked


FAULTS = {
    "frequency_offset": (MetricsCode.FREQUENCY_OFFSET, lambda y: rotate(y, 1e-5)),
    "slow_clock": (MetricsCode.CLOCK_OFFSET, lambda y: resample_by_step(np.tile(y, 2), 1 + 40e-6, len(y) + 500)),
    "fast_clock": (MetricsCode.CLOCK_OFFSET, lambda y: resample_by_step(np.tile(y, 2), 1 - 40e-6, len(y) + 500)),
    "dropped_samples": (MetricsCode.DROPPED_SAMPLES, lambda y: np.delete(y, slice(30_000, 30_007))),
    "repeated_sample": (MetricsCode.DROPPED_SAMPLES, lambda y: np.insert(y, 30_000, y[30_000])),
    "two_drops": (MetricsCode.DROPPED_SAMPLES, lambda y: np.delete(y, [8000, 40_000])),
    "long_blank": (MetricsCode.CORRUPTED_SEGMENT, lambda y: blank(y, 7000, 11_000)),
    "short_blank": (MetricsCode.CORRUPTED_SEGMENT, lambda y: blank(y, 8700, 8830)),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_diagnose_capture_reports_and_corrects_timing_fault(fault, x, y, amplify):
    code, inject_fault = FAULTS[fault]
    diagnosis = diagnose_capture(x, inject_fault(y), sample_rate_hz=92.16e6)
    reference, output = diagnosis.valid_pair
    assert [diagnostic.code for diagnostic in diagnosis.diagnostics] == [code]
    assert len(reference) > 20_000
    assert compute_nmse_db(amplify(reference), output) < -47


@pytest.mark.parametrize(
    ("fault", "sample_rate_hz", "value"),
    [
        ("frequency_offset", 92.16e6, "921.6 Hz"),
        ("frequency_offset", None, "1e-05"),
        ("slow_clock", None, "40 ppm"),
        ("dropped_samples", None, " 7 "),
    ],
)
def test_timing_diagnostic_gives_size_of_fault(fault, sample_rate_hz, value, x, y):
    _, inject_fault = FAULTS[fault]
    (diagnostic,) = diagnose_capture(x, inject_fault(y), sample_rate_hz=sample_rate_hz).diagnostics
    assert value in diagnostic.message


@pytest.mark.parametrize(("rotation_deg", "diagnostic_count"), [(0.7, 0), (1.4, 1)])
def test_diagnose_capture_reports_rotation_above_one_degree(rotation_deg, diagnostic_count, x, y):
    assert len(diagnose_capture(x, rotate(y, rotation_deg / 360 / len(y))).diagnostics) == diagnostic_count


def test_diagnose_capture_excludes_short_blank_from_nonperiodic_capture(x, amplify):
    diagnosis = diagnose_capture(x[:30_000], blank(amplify(x), 5200, 5330)[200:], periodic=False)
    assert [diagnostic.code for diagnostic in diagnosis.diagnostics] == [MetricsCode.CORRUPTED_SEGMENT]
    assert 5330 <= diagnosis.alignment.valid.start <= 5330 + 128
    assert diagnosis.alignment.valid.stop == 30_000


def test_diagnose_capture_refers_delay_and_phase_to_start_of_capture(x):
    capture = blank(2j * rotate(np.roll(x, 100), 1e-5), 7000, 11_000)
    alignment = diagnose_capture(x, capture, periodic=True).alignment
    assert (alignment.delay_samples, alignment.gain) == pytest.approx((100, 2j), abs=1e-3)


def test_diagnose_capture_rejects_capture_without_intact_segment(x):
    capture = x[:2048].copy()
    capture[200::320] = 6
    with pytest.raises(InputError) as raised:
        diagnose_capture(x[:2048], capture, periodic=False)
    assert raised.value.code == MetricsCode.FRAGMENTED_CAPTURE


@pytest.mark.parametrize(
    ("offset_hz", "sample_rate_hz", "code"),
    [
        (250e3, 92.16e6, MetricsCode.FREQUENCY_OFFSET),
        (-350e3, 92.16e6, MetricsCode.INTERMEDIATE_FREQUENCY),
        (23.04e6, 92.16e6, MetricsCode.INTERMEDIATE_FREQUENCY),
        (23.04e6, None, MetricsCode.INTERMEDIATE_FREQUENCY),
    ],
)
def test_diagnose_capture_distinguishes_if_from_reference_error(offset_hz, sample_rate_hz, code, x, y, amplify):
    diagnosis = diagnose_capture(x, rotate(y, offset_hz / 92.16e6), sample_rate_hz=sample_rate_hz)
    assert [diagnostic.code for diagnostic in diagnosis.diagnostics] == [code]
    assert compute_nmse_db(amplify(x), diagnosis.valid_pair[1]) < -47


@pytest.mark.parametrize(("phase_step_deg", "is_reported"), [(1.5, False), (20, True)])
def test_diagnose_capture_reports_only_large_rotation_of_wrapped_burst(phase_step_deg, is_reported, x):
    burst = x.copy()
    burst[len(x) // 10 : -len(x) // 10] = 0
    diagnosis = diagnose_capture(burst, rotate(burst, phase_step_deg / 360 / len(x)))
    assert (MetricsCode.FREQUENCY_OFFSET in {item.code for item in diagnosis.diagnostics}) == is_reported
