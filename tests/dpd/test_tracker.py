from dataclasses import dataclass, replace

import numpy as np
import pytest

import labdpd
from labdpd import InputError
from labdpd.dpd.codes import DpdCode
from labdpd.dpd.tracker import DriveResponse, Tracker
from labdpd.metrics.nmse import compute_nmse_db


@dataclass
class CubicAmplifier:
    rng: np.random.Generator
    cubic_coefficient: complex = 0.01
    noise_rms: float = 1e-3

    def __call__(self, drive):
        noise = self.noise_rms * self.rng.standard_normal(2 * len(drive)).view(complex) / np.sqrt(2)
        return drive * (1 - self.cubic_coefficient * abs(drive) ** 2) + noise


def measure_response(amplifier, x, drive):
    return DriveResponse(signal=x, reference=x, drive=drive, capture=amplifier(drive))


@pytest.fixture(scope="module")
def x():
    spectrum = np.random.default_rng(7).standard_normal(16_000).view(complex)
    samples = np.fft.ifft(spectrum * (abs(np.fft.fftfreq(8000)) <= 0.09))
    return samples / np.sqrt(np.mean(abs(samples) ** 2))


@pytest.fixture(scope="module")
def training_result(x):
    amplifier = CubicAmplifier(np.random.default_rng(8))
    return labdpd.linearize(amplifier, x, sample_rate_hz=100e6, bandwidth_hz=20e6, periodic=True, max_peak=10.0)


@pytest.fixture
def amplifier():
    return CubicAmplifier(np.random.default_rng(9))


@pytest.fixture
def build_tracker(amplifier, x, training_result):
    def build(rule, model=training_result.model):
        baseline = measure_response(amplifier, x, x)
        return Tracker(rule, model, baseline, expected_nmse_db=training_result.history[-1].nmse_db, passband_hz=None)

    return build


def test_tracker_rejects_outlier_capture(build_tracker, amplifier, x, training_result):
    tracker = build_tracker("nlms")
    amplifier.noise_rms = 0.2

    is_accepted = tracker.update(measure_response(amplifier, x, tracker.model(x, periodic=True)))

    assert not is_accepted
    assert tracker.model is training_result.model


@pytest.mark.parametrize("rule", ["nlms", "rls", "qr-rls", "ls"])
def test_tracker_follows_lasting_change_after_outlier(rule, build_tracker, amplifier, x):
    tracker = build_tracker(rule)
    tracker.update(measure_response(replace(amplifier, noise_rms=0.2), x, tracker.model(x, periodic=True)))
    amplifier.cubic_coefficient = 0.005 + 0.003j
    nmse_db = []

    for _ in range(9):
        response = measure_response(amplifier, x, tracker.model(x, periodic=True))
        nmse_db.append(compute_nmse_db(x, labdpd.align(x, response.capture, periodic=True).samples))
        tracker.update(response)

    assert nmse_db[0] > -45
    assert nmse_db[-1] < -56


@pytest.mark.parametrize("field", ["sample_rate_hz", "channel_plan", "max_peak"])
def test_tracker_rejects_model_without_metadata(field, build_tracker, training_result):
    with pytest.raises(InputError) as raised:
        build_tracker("nlms", replace(training_result.model, **{field: None}))

    assert raised.value.code == DpdCode.MODEL_NOT_TRACKABLE
