"""Touchstone files of the analyzer's IF response."""

from dataclasses import replace

import numpy as np
import pytest

from labdpd.bench.calibration.response_file import load_response, save_response, validate_response_file
from labdpd.bench.codes import BenchCode
from labdpd.bench.tuning import Tuning
from tests.support.retuned_captures import BANDWIDTH_HZ, SAMPLE_RATE_HZ, create_sinusoid, write_response_file

TUNING = Tuning(carrier_hz=850e6, sample_rate_hz=SAMPLE_RATE_HZ, span_hz=59e6)
RIPPLE = create_sinusoid(30e6, np.pi / 2)
OFFSETS_HZ = np.arange(-60e6, 61e6, 2e6)


@pytest.mark.parametrize("center_hz", [0.0, 850e6])
def test_load_response_equalizes_gain_and_phase_on_either_axis(center_hz, tmp_path, generate_noise):
    delayed_ripple = RIPPLE(OFFSETS_HZ) - 2j * np.pi * OFFSETS_HZ * 180e-9
    path = write_response_file(tmp_path / "if.s2p", center_hz + OFFSETS_HZ, delayed_ripple)
    signal = generate_noise(4096, 0.75)
    captured = np.fft.ifft(np.fft.fft(signal) * np.exp(RIPPLE(np.fft.fftfreq(4096, 1 / SAMPLE_RATE_HZ))))

    equalized = load_response(path, TUNING, BANDWIDTH_HZ).equalize_samples(captured)

    np.testing.assert_allclose(equalized * np.exp(-1j * np.angle(np.vdot(signal, equalized))), signal, atol=1e-3)


def test_save_response_writes_file_that_loads(tmp_path):
    response = load_response(write_response_file(tmp_path / "if.s2p", OFFSETS_HZ, RIPPLE(OFFSETS_HZ)), TUNING, 70e6)

    reloaded = load_response(tmp_path / save_response(response, tmp_path), TUNING, 70e6)

    difference = (reloaded.log_response - response.log_response)[np.abs(response.offsets_hz) < 34e6]
    assert np.abs(difference.real).max() < 1e-4
    assert np.ptp(difference.imag) < 1e-4


@pytest.mark.parametrize(
    ("frequencies_hz", "log_response"),
    [
        (250e6 + OFFSETS_HZ, 0j),
        (60e6 + OFFSETS_HZ, 0j),
        (OFFSETS_HZ / 3, 0j),
        (OFFSETS_HZ, -4.6 + 0j),
        (OFFSETS_HZ, -((OFFSETS_HZ / 15e6) ** 2) + 0j),
    ],
    ids=["at the IF", "from 0 Hz", "too narrow", "includes attenuator", "narrow filter"],
)
def test_validate_response_file_rejects_unusable_file(frequencies_hz, log_response, tmp_path):
    path = write_response_file(tmp_path / "if.s2p", frequencies_hz, log_response)

    assert [issue.code for issue in validate_response_file(path, [TUNING])] == [BenchCode.INVALID_ANALYZER_RESPONSE]


@pytest.mark.parametrize(("center_hz", "expected"), [(0.0, []), (850e6, [BenchCode.INVALID_ANALYZER_RESPONSE])])
def test_validate_response_file_requires_offset_axis_for_several_carriers(center_hz, expected, tmp_path):
    path = write_response_file(tmp_path / "if.s2p", center_hz + OFFSETS_HZ, 0j)

    issues = validate_response_file(path, [TUNING, replace(TUNING, carrier_hz=855e6)])

    assert [issue.code for issue in issues] == expected
