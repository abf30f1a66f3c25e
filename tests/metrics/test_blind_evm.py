import numpy as np
import pytest

from labdpd import InputError
from labdpd.core.codes import CoreCode
from labdpd.dsp.resampling import resample
from labdpd.metrics import compute_blind_evm
from labdpd.metrics.codes import MetricsCode

SYMBOL_COUNT = 10_000
SYMBOL_RATE_HZ = 10e6
SAMPLE_RATE_HZ = 47e6
OFFSET_HZ = 60e3


@pytest.fixture
def generate_capture(rng, generate_noise):
    """Return a function that generates root-raised-cosine QAM with an echo and a frequency offset."""

    def generate(order, evm_percent):
        levels = np.arange(1 - np.sqrt(order), np.sqrt(order), 2)
        points = (levels[:, None] + 1j * levels).ravel()
        points /= np.sqrt(np.mean(abs(points) ** 2))
        impulses = np.zeros(4 * SYMBOL_COUNT, complex)
        impulses[::4] = rng.choice(points, SYMBOL_COUNT) + evm_percent / 100 * generate_noise(SYMBOL_COUNT)
        pulse_response = np.cos(np.pi / 2 * np.clip((abs(np.fft.fftfreq(len(impulses), 0.25)) - 0.35) / 0.3, 0, 1))
        shaped = np.fft.ifft(np.fft.fft(impulses) * pulse_response)
        capture = resample(shaped + 0.2j * np.roll(shaped, 3), 4 * SYMBOL_RATE_HZ, SAMPLE_RATE_HZ)
        return capture * np.exp(2j * np.pi * OFFSET_HZ / SAMPLE_RATE_HZ * np.arange(len(capture)))

    return generate


@pytest.mark.parametrize(("order", "evm_percent"), [(4, 10), (16, 3), (64, 1.5), (256, 1)])
def test_compute_blind_evm_measures_injected_error(order, evm_percent, generate_capture):
    result = compute_blind_evm(generate_capture(order, evm_percent), SAMPLE_RATE_HZ, order)
    assert result.evm_percent == pytest.approx(evm_percent, rel=0.04)


@pytest.mark.parametrize("stated_rate_hz", [None, 1.001 * SYMBOL_RATE_HZ])
def test_compute_blind_evm_measures_symbol_rate_and_offset(stated_rate_hz, generate_capture):
    result = compute_blind_evm(generate_capture(16, 3), SAMPLE_RATE_HZ, 16, stated_rate_hz)
    assert result.symbol_rate_hz == pytest.approx(SYMBOL_RATE_HZ, rel=1e-5)
    assert result.frequency_offset_hz == pytest.approx(OFFSET_HZ, abs=10)


@pytest.mark.parametrize(
    ("sample_count", "order", "symbol_rate_hz", "code"),
    [
        (20_000, 64, None, MetricsCode.CONSTELLATION_NOT_RESOLVED),
        (3000, 64, None, MetricsCode.TOO_FEW_SYMBOLS),
        (20_000, 64, 10, MetricsCode.TOO_FEW_SYMBOLS),
        (20_000, 32, None, CoreCode.INVALID_ARGUMENT),
        (20_000, 64, -1e6, CoreCode.INVALID_ARGUMENT),
    ],
)
def test_compute_blind_evm_rejects_unusable_input(sample_count, order, symbol_rate_hz, code, generate_noise):
    with pytest.raises(InputError) as raised:
        compute_blind_evm(generate_noise(sample_count, 0.25), 40e6, order, symbol_rate_hz)
    assert raised.value.code == code
