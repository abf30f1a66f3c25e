import numpy as np
import pytest

import labdpd
from labdpd import export_model, fit_recordings
from labdpd.export.codes import ExportCode
from labdpd.metrics import compute_acpr, compute_nmse_db
from labdpd.offline.codes import OfflineCode
from labdpd_sim.direct import DirectBench
from tests.offline.synthetic import (
    SAMPLE_RATE_HZ,
    add_noise,
    amplify_memory_polynomial,
    amplify_rapp,
    amplify_wiener,
    generate_signal,
    remove_outside_band,
)


@pytest.fixture
def fit_pair(save_recordings):
    return lambda x, y, **options: fit_recordings(
        *save_recordings(x, y), sample_rate_hz=SAMPLE_RATE_HZ, bandwidth_hz=20e6, **options
    )


def assert_withheld(result):
    output = result.to_dict()
    assert (output["predicted_nmse_db"], output["predicted_acpr_dbc"], result.model.origin["acpr_dbc"]) == (None,) * 3
    assert OfflineCode.PREDICTION_WITHHELD in [diagnostic.code for diagnostic in result.diagnostics]


@pytest.mark.parametrize("amplify", [amplify_rapp, amplify_wiener, amplify_memory_polynomial])
@pytest.mark.parametrize("duty_cycle", [1, 0.25])
def test_prediction_matches_true_output_for_unseen_signal(amplify, duty_cycle, fit_pair):
    x = np.pad(generate_signal(8192), round(4096 / duty_cycle) - 4096)
    result = fit_pair(x, add_noise(amplify(x), rms=5e-5), max_coefficients=8)
    unseen = generate_signal(16384, seed=5)
    output = amplify(result.model(unseen, periodic=True))
    true_acpr = compute_acpr(output, SAMPLE_RATE_HZ, result.recordings.channel_plan, periodic=True)
    assert result.prediction.acpr_dbc == pytest.approx(true_acpr.worst_dbc, abs=3)
    assert result.prediction.nmse_db == pytest.approx(
        compute_nmse_db(unseen, labdpd.align(unseen, output).samples), abs=3
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("amplifier", "level"),
    [
        *((amplifier, 0.2) for amplifier in ("classj", "doherty", "strong-memory")),
        ("classj", 0.3),
        ("doherty", 0.3),
        pytest.param(
            "strong-memory", 0.3, marks=pytest.mark.xfail(reason="The prediction is 4.7 dB too good.", strict=True)
        ),
    ],
)
def test_prediction_matches_simulated_amplifier(amplifier, level, fit_pair):
    bench = DirectBench(amplifier, SAMPLE_RATE_HZ)
    x, unseen = (level * generate_signal(16384, seed) for seed in (1, 2))
    result = fit_pair(x, bench(x))
    truth = bench.compute_truth(result.model(unseen, periodic=True))
    true_acpr = compute_acpr(truth.output_samples, truth.sample_rate_hz, result.recordings.channel_plan, periodic=True)
    if level == 0.2:
        # The remaining distortion is near the recording's noise of -62 dBc.
        assert true_acpr.worst_dbc < -55
        assert_withheld(result)
    else:
        assert result.prediction.acpr_dbc == pytest.approx(true_acpr.worst_dbc, abs=3)


def test_prediction_is_withheld_below_noise_and_export_uses_best_acpr(fit_pair, tmp_path):
    x = 0.4 * generate_signal(4096)
    result = fit_pair(x, add_noise(amplify_rapp(x), rms=1e-3))
    assert_withheld(result)
    export = export_model(result.model, tmp_path / "fpga")
    assert (export.acpr_dbc, export.diagnostics[0].code) == (-65, ExportCode.EXPORT_ACPR_ASSUMED)


@pytest.mark.slow
def test_prediction_is_withheld_or_accurate_for_default_size(fit_pair):
    x = generate_signal(8192)
    result = fit_pair(x, add_noise(amplify_memory_polynomial(x)))
    output = amplify_memory_polynomial(result.model(generate_signal(16384, seed=5), periodic=True))
    true_acpr = compute_acpr(output, SAMPLE_RATE_HZ, result.recordings.channel_plan, periodic=True)
    assert result.prediction.acpr_dbc in (None, pytest.approx(true_acpr.worst_dbc, abs=3))


def test_prediction_is_withheld_for_filtered_capture(fit_pair):
    x = generate_signal(4096)
    assert_withheld(fit_pair(x, add_noise(remove_outside_band(amplify_rapp(x), -20e6, 20e6)), max_coefficients=8))


def test_prediction_is_withheld_for_clipped_capture(fit_pair):
    x = generate_signal(4096)
    assert_withheld(
        fit_pair(x, np.clip(add_noise(amplify_rapp(x)).view(float), -0.55, 0.55).view(complex), max_coefficients=8)
    )
