import numpy as np
import pytest

from labdpd.bench.codes import BenchCode
from labdpd.bench.rf.path_loss import compute_path_loss
from labdpd.core.errors import InputError
from tests.support.fake_instruments import TUNING, generate_waveform

FREQUENCIES_HZ = np.linspace(830e6, 870e6, 161)


def write_touchstone(directory, s21, frequencies_hz=FREQUENCIES_HZ):
    rows = [f"{hz} 0 0 {value.real} {value.imag} 0 0 0 0" for hz, value in zip(frequencies_hz, s21, strict=True)]
    path = directory / "path.s2p"
    path.write_text("\n".join(["# Hz S RI R 50", *rows]))
    return path


def compute_sloped_s21(frequencies_hz):
    """Return 40 dB of loss at 850 MHz, which falls by 0.1 dB per MHz."""
    return 10 ** ((-40 + 0.1 * (frequencies_hz - 850e6) / 1e6) / 20)


def test_path_loss_is_flat_for_value_in_db():
    loss, waveform = compute_path_loss(3.0, TUNING), generate_waveform()
    assert (loss.is_flat, loss.loss_db, loss.min_loss_db) == (True, 3.0, 3.0)
    assert loss.equalize_ripple(waveform) is waveform


@pytest.mark.parametrize("delay_s", [0.0, 1.9e-6], ids=["no delay", "almost half a cycle per point"])
def test_equalize_ripple_inverts_slope_and_ignores_delay(delay_s, tmp_path):
    s21 = compute_sloped_s21(FREQUENCIES_HZ) * np.exp(-2j * np.pi * FREQUENCIES_HZ * delay_s)
    loss, waveform = compute_path_loss(write_touchstone(tmp_path, s21), TUNING), generate_waveform(bandwidth=1.0)
    bin_frequencies_hz = 850e6 + np.fft.fftfreq(len(waveform), 1 / TUNING.sample_rate_hz)
    received = np.fft.ifft(np.fft.fft(waveform) * compute_sloped_s21(bin_frequencies_hz))
    np.testing.assert_allclose(100 * loss.equalize_ripple(received), waveform, atol=1e-6)
    assert (loss.loss_db, loss.min_loss_db) == pytest.approx((40.0, 40 - 1.175))


@pytest.mark.parametrize(
    ("s21", "offset_hz"),
    [(np.full(161, 0.1), 10e6), (np.full(161, 0.1), -10e6), (np.full(161, 1.1), 0), (np.logspace(-3, 0, 161), 0)],
    ids=["starts above band edge", "ends below band edge", "gain", "excessive ripple"],
)
def test_compute_path_loss_rejects_unusable_file(s21, offset_hz, tmp_path):
    path = write_touchstone(tmp_path, s21, FREQUENCIES_HZ + offset_hz)
    with pytest.raises(InputError) as raised:
        compute_path_loss(path, TUNING)
    assert raised.value.code == BenchCode.INVALID_PATH_LOSS
    assert str(path) in str(raised.value)
