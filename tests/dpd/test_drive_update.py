import numpy as np
import pytest

from labdpd.dpd.drive_update import DriveUpdater
from labdpd.dpd.post_inverse import InputOutputPair
from labdpd.signals.channel_plan import Band


@pytest.fixture
def updater(x):
    return DriveUpdater(x=x, periodic=True, sample_rate_hz=100e6, passband=Band(-15e6, 15e6), peak_limit=10.0)


def test_target_drive_inverts_small_nonlinearity(x):
    updater = DriveUpdater(x=x, periodic=True, sample_rate_hz=100e6, passband=None, peak_limit=10.0)
    distortion = 1e-3 * x * abs(x) ** 2
    pair = InputOutputPair(drive=x, output=x - distortion, valid_range=range(len(x)))

    target_drive = updater.compute_target_drive([pair], pair, step=1.0)

    assert np.linalg.norm(target_drive - (x + distortion)) < 0.03 * np.linalg.norm(distortion)


def test_target_drive_has_no_correction_outside_passband(updater, compress, x):
    pair = InputOutputPair(drive=x, output=compress(x) / 10, valid_range=range(len(x)))
    is_out_of_band = abs(np.fft.fftfreq(len(x), 1 / 100e6)) > 15e6

    target_drive = updater.compute_target_drive([pair], pair, step=1.0)

    np.testing.assert_allclose(np.fft.fft(target_drive)[is_out_of_band], 0, atol=1e-9)


def test_ilc_drive_leaks_outside_passband(updater, x):
    tone = 0.01 * np.exp(2j * np.pi * 0.25 * np.arange(len(x)))
    pair = InputOutputPair(drive=x + tone, output=x, valid_range=range(len(x)))

    np.testing.assert_allclose(updater.compute_ilc_drive([pair], pair, step=1.0), x + 0.9 * tone, atol=1e-9)


def test_ilc_drive_is_unchanged_outside_valid_range(updater, compress, x):
    pair = InputOutputPair(drive=x, output=compress(x) / 10, valid_range=range(100, 3900))

    correction = updater.compute_ilc_drive([pair], pair, step=1.0) - x

    assert np.flatnonzero(abs(correction) > 1e-9).tolist() == list(range(100, 3900))
