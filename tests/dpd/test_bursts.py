import numpy as np
import pytest

import labdpd
from labdpd import InputError, Term
from labdpd.dpd.codes import DpdCode
from labdpd.dpd.model_inversion import invert_model
from labdpd.dpd.tracker import DriveResponse, Tracker
from labdpd.identification.options import FitOptions
from labdpd.metrics.nmse import compute_model_nmse_db, compute_nmse_db

OPTIONS = {"sample_rate_hz": 100e6, "bandwidth_hz": 20e6, "periodic": True, "max_coefficients": 8}
LAYOUTS = [(0.2, 1, 0.0), (0.3, 5, 0.9), pytest.param(0.02, 1, 0.5, marks=pytest.mark.slow), (0.98, 1, 0.4)]


def insert_gaps(samples, duty_cycle, burst_count=1, position=0.0):
    bursts = samples.reshape(burst_count, -1)
    period_length = round(bursts.shape[1] / duty_cycle)
    padded = np.pad(bursts, ((0, 0), (0, period_length - bursts.shape[1])))
    return np.roll(padded.ravel(), round(position * period_length))


@pytest.fixture
def amplify(compress, generate_noise):
    return lambda drive: compress(drive) + 0.01 * generate_noise(len(drive))


@pytest.mark.parametrize(("duty_cycle", "burst_count", "position"), LAYOUTS)
def test_fit_on_bursts_matches_continuous_fit(duty_cycle, burst_count, position, amplify, compress, x):
    bursts = insert_gaps(x, duty_cycle, burst_count, position)

    model = labdpd.fit(bursts, amplify(bursts), max_coefficients=8)

    validation = 0.9 * x[::-1]
    assert compute_model_nmse_db(compress(validation), model(validation)) < -65
    assert model.input_rms == pytest.approx(1, rel=0.01)


@pytest.mark.parametrize(("duty_cycle", "burst_count", "position"), LAYOUTS)
def test_linearize_on_bursts_reaches_continuous_linearity(duty_cycle, burst_count, position, amplify, compress, x):
    result = labdpd.linearize(amplify, insert_gaps(x, duty_cycle, burst_count, position), **OPTIONS)

    validation = 0.9 * x[::-1]
    assert compute_nmse_db(validation, compress(result.model(validation))) < -57
    assert result.model.input_rms == pytest.approx(1, rel=0.01)
    assert not result.beyond_saturation


@pytest.mark.parametrize("learning", ["ila", "ilc"])
def test_linearize_keeps_gaps_silent_despite_dc_offset(learning, amplify, x):
    bursts = insert_gaps(x, 0.4)

    result = labdpd.linearize(
        lambda drive: amplify(drive) + 0.05, bursts, learning=learning, passband_hz=70e6, **OPTIONS
    )

    assert result.history[1].is_best
    assert not result.drive[len(x) + 64 : -64].any()


def test_fit_uses_explicit_active_mask(compress, x):
    is_active = np.arange(len(x)) >= 1500

    model = labdpd.fit(x, np.where(is_active, compress(x), 0), active_mask=is_active, max_coefficients=8)

    assert compute_model_nmse_db(compress(x)[is_active], model(x)[is_active]) < -65


def test_linearize_rejects_short_on_period_before_driving_amplifier(x):
    with pytest.raises(InputError) as raised:
        labdpd.linearize(pytest.fail, insert_gaps(x[:200], 0.1), **OPTIONS)

    assert raised.value.code == DpdCode.ON_PERIOD_TOO_SHORT


def test_invert_model_linearizes_forward_model_on_bursts(x):
    amplifier = labdpd.Model((Term(), Term(order=2)), np.array([1, -0.1]), input_scale=2 * abs(x).max(), input_rms=1.0)

    predistorter = invert_model(amplifier, -80.0, insert_gaps(x, 0.1), FitOptions(max_coefficients=6), None)

    assert compute_model_nmse_db(x, amplifier(predistorter(x))) < -70
    assert predistorter.input_rms == pytest.approx(1, rel=0.01)


def test_tracker_follows_amplifier_change_on_bursts(amplify, x):
    bursts = insert_gaps(x, 0.2, position=0.3)
    result = labdpd.linearize(amplify, bursts, **OPTIONS)
    baseline = DriveResponse(signal=bursts, reference=bursts, drive=bursts, capture=amplify(bursts))
    tracker = Tracker("ls", result.model, baseline, expected_nmse_db=-40.0, passband_hz=None)

    for _ in range(2):
        drive = tracker.model(bursts, periodic=True)
        tracker.update(DriveResponse(signal=bursts, reference=bursts, drive=drive, capture=amplify(0.9 * drive)))

    assert compute_nmse_db(x, amplify(0.9 * result.model(x))) > -45
    assert compute_nmse_db(x, amplify(0.9 * tracker.model(x))) < -55
