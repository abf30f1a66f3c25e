from dataclasses import replace

import numpy as np
import pytest

from labdpd.dpd import joint_fit
from labdpd.dpd.joint_fit import TrainedPoint, fit_joint_model
from labdpd.identification.dataset import RegressionDataset
from labdpd.identification.options import FitOptions
from labdpd.identification.pipeline import identify_model
from labdpd.metrics import compute_nmse_db
from labdpd.models.terms import Term

CANDIDATES = [Term(delay=delay, order=order) for delay in range(3) for order in range(5)]
TRUE_TERMS = {Term(), Term(order=2), Term(delay=1)}
SAMPLE_COUNT = 2048
NOISE_RATIO = 1e-3


def compute_inverse(output, carrier_hz):
    """Return the drive of an amplifier that has memory only above 800 MHz."""
    detuning = (carrier_hz - 800e6) / 100e6
    return output * (1 + (0.02 + 0.01j * detuning) * np.abs(output) ** 2) + 0.05 * detuning * np.roll(output, 1)


@pytest.fixture
def train_point(generate_noise, rng):
    """Return a function that gives a point with its own gain and phase, as a bench does."""

    def train(power_dbm, carrier_hz, terms=CANDIDATES, active_mask=None):
        output, gain_db = generate_noise(SAMPLE_COUNT, 0.3) * 10 ** (power_dbm / 20), rng.uniform(-2, 2)
        x = output / 10 ** (gain_db / 20)
        drive = compute_inverse(output, carrier_hz) * np.exp(0.3j * rng.standard_normal())
        drive += NOISE_RATIO * np.std(drive) * generate_noise(SAMPLE_COUNT)
        target = RegressionDataset(x, drive, (range(SAMPLE_COUNT),), np.abs(x).max(), periodic=True)
        model = identify_model(target, FitOptions("ls", terms=terms))
        operating_point = {"output_power_dbm": power_dbm, "carrier_hz": carrier_hz, "gain_db": gain_db}
        return TrainedPoint(
            model=replace(model, operating_point=operating_point),
            load_target=lambda: replace(target, active_mask=active_mask),
        )

    return train


@pytest.fixture
def grid(train_point):
    return [train_point(power_dbm, carrier_hz) for power_dbm in (-10, -5, 0) for carrier_hz in (800e6, 900e6)]


@pytest.mark.parametrize("max_search_nodes", [16, 3])
def test_fit_finds_true_terms_and_interpolates_to_unseen_point(grid, generate_noise, monkeypatch, max_search_nodes):
    monkeypatch.setattr(joint_fit, "MAX_SEARCH_NODES", max_search_nodes)
    joint_model = fit_joint_model(grid, FitOptions())

    model = joint_model.interpolate({"output_power_dbm": -2.5, "carrier_hz": 830e6})
    x = model.input_rms * generate_noise(SAMPLE_COUNT, 0.3)
    output = x * 10 ** (model.operating_point["gain_db"] / 20)
    assert set(model.terms) == TRUE_TERMS
    assert 20 * np.log10(np.std(output)) == pytest.approx(-2.5, abs=0.05)
    assert compute_nmse_db(compute_inverse(output, 830e6), model(x, periodic=True)) < -60


def test_fit_shares_coefficients_between_signals_with_different_phases(train_point, generate_noise):
    (model,) = fit_joint_model([train_point(0, 900e6) for _ in range(3)], FitOptions()).models

    x = 0.8 * model.input_rms * generate_noise(SAMPLE_COUNT, 0.3)
    output = x * 10 ** (model.operating_point["gain_db"] / 20)
    assert compute_nmse_db(compute_inverse(output, 900e6), model(x, periodic=True)) < -60


@pytest.mark.parametrize(
    ("options", "expected_count"),
    [(FitOptions(max_coefficients=2), 2), (FitOptions("ls"), 15), (FitOptions(stop=None, max_coefficients=7), 7)],
)
def test_fit_size_follows_options(grid, options, expected_count):
    assert len(fit_joint_model(grid, options).terms) == expected_count


def test_fit_omits_dc_term_if_one_signal_has_bursts(train_point):
    points = [
        train_point(0, 800e6, terms=[Term(), Term(harmonic=0)]),
        train_point(0, 800e6, terms=[Term()], active_mask=np.arange(SAMPLE_COUNT) < SAMPLE_COUNT // 2),
    ]
    assert fit_joint_model(points, FitOptions("ls")).terms == (Term(),)


@pytest.mark.parametrize("has_options", [False, True])
def test_target_survives_storage(tmp_path, generate_noise, has_options):
    options = {"periodic": True, "weighting_taps": generate_noise(5), "active_mask": np.arange(64) < 40}
    x = generate_noise(64)
    target = RegressionDataset(x, 2 * x, (range(3, 9), range(20, 40)), 2.5, **options if has_options else {})
    np.savez(tmp_path / "target.npz", **target.to_arrays())
    with np.load(tmp_path / "target.npz") as arrays:
        np.testing.assert_equal(vars(RegressionDataset.from_arrays(arrays)), vars(target))
