import numpy as np
import pytest
from scipy.io import savemat

import labdpd
from labdpd import InputError, apply_model, fit_recordings
from labdpd.core.codes import CoreCode
from labdpd.core.diagnostics import Severity
from labdpd.dpd.codes import DpdCode
from labdpd.dsp.resampling import delay_signal
from labdpd.metrics import compute_acpr
from labdpd.metrics.nmse import compute_model_nmse_db
from labdpd.offline import fit
from labdpd.offline.codes import OfflineCode
from labdpd_sim.direct import DirectBench
from tests.offline import synthetic
from tests.support.amplifiers import SAMPLE_RATE_HZ, generate_nr_signal, measure_linearity
from tests.support.opendpd import compute_test_nmse_db


@pytest.fixture(scope="module")
def doherty_fit(doherty_recordings, tmp_path_factory):
    model_path = tmp_path_factory.mktemp("fit") / "new" / "dpd.json"
    return fit_recordings(
        doherty_recordings.input_path, doherty_recordings.output_path, model_path=model_path, max_coefficients=40
    )


def test_fit_recordings_inverts_amplifier_within_coefficient_limit(doherty_fit):
    assert doherty_fit.coefficient_count <= 40
    assert doherty_fit.nmse_db < -45


def test_fit_recordings_predistorter_linearizes_independent_signal(doherty_fit, doherty_recordings, tmp_path):
    signal = generate_nr_signal(4)
    waveform = labdpd.Waveform(0.09 * signal.samples, SAMPLE_RATE_HZ)
    labdpd.write(tmp_path / "signal.wv", waveform, full_scale=doherty_recordings.full_scale)
    result = apply_model(doherty_fit.model_path, tmp_path / "signal.wv", tmp_path / "drive.wv")
    drive = labdpd.read(tmp_path / "drive.wv").samples * result.full_scale * doherty_recordings.full_scale
    _, acpr_dbc = measure_linearity(signal, DirectBench("doherty", SAMPLE_RATE_HZ)(drive))
    assert acpr_dbc < -53


def test_fit_recordings_stores_conditions_in_model_file(doherty_fit):
    model = labdpd.load_model(doherty_fit.model_path)
    assert (model.role, model.sample_rate_hz) == ("dpd", SAMPLE_RATE_HZ)
    assert model.origin == {
        "source": "recordings",
        "files": ["x.wv", "y.iq.tar"],
        "unit": "full scale",
        "nmse_db": doherty_fit.nmse_db,
        "acpr_dbc": doherty_fit.prediction.acpr_dbc,
        "acpr_tolerance_db": 3,
    }


def test_fit_recordings_reports_peak_extrapolation_as_advice(doherty_fit):
    (diagnostic,) = (item for item in doherty_fit.diagnostics if item.severity != Severity.INFO)
    assert diagnostic.code == OfflineCode.PEAKS_EXTRAPOLATED
    assert (doherty_fit.to_dict()["advice"], doherty_fit.to_dict()["findings"]) == (diagnostic.message, [])


@pytest.mark.parametrize("selection", ["domp", "hc", "ls"])
def test_fit_recordings_amplifier_model_keeps_output_scale(selection, save_recordings, generate_noise):
    def amplify(x):
        return 700j * (x + 0.01 * x * np.abs(x) ** 2)

    x, validation_input = generate_noise(4000), generate_noise(4000) / 2
    result = fit_recordings(*save_recordings(x, amplify(x)), role="pa", sample_rate_hz=1e6, selection=selection)
    np.testing.assert_allclose(result.model(validation_input), amplify(validation_input), atol=0.01)


def test_fit_recordings_accepts_burst_with_idle_ends(save_recordings, generate_noise):
    x = np.pad(generate_noise(6000, 0.2), 3000)
    y = x * (1 - 0.01 * np.abs(x) ** 2) + 1e-3 * generate_noise(len(x))
    assert fit_recordings(*save_recordings(x, y), sample_rate_hz=1e6).nmse_db < -40


@pytest.mark.parametrize(("duty_cycle", "start_fraction"), [(0.05, 0.95), (0.2, 0), (0.45, 0.3), (0.3, 0.85)])
def test_fit_recordings_models_burst_at_any_duty_and_position(duty_cycle, start_fraction, save_recordings):
    burst = synthetic.generate_signal(4096)
    sample_count = round(len(burst) / duty_cycle)
    x = np.roll(np.pad(burst, (0, sample_count - len(burst))), int(start_fraction * sample_count))
    paths = save_recordings(x, synthetic.add_noise(synthetic.amplify_memory_polynomial(x)))
    result = fit_recordings(*paths, role="pa", sample_rate_hz=synthetic.SAMPLE_RATE_HZ)
    assert result.nmse_db == pytest.approx(20 * np.log10(2e-4 / 0.335), abs=2)
    assert result.to_dict()["duty_cycle"] == pytest.approx(duty_cycle, abs=0.01)
    assert result.model.input_rms == pytest.approx(0.35, rel=0.01)


def test_fit_recordings_rejects_short_on_period(save_recordings):
    x = np.pad(synthetic.generate_signal(200), 1000)
    with pytest.raises(InputError) as error:
        fit_recordings(*save_recordings(x, synthetic.add_noise(x)), sample_rate_hz=1e6)
    assert error.value.code == DpdCode.ON_PERIOD_TOO_SHORT


def test_fit_recordings_removes_slow_phase(save_recordings):
    x = synthetic.generate_signal(16384)
    phasor = np.exp(0.02j * np.sin(2 * np.pi * np.arange(len(x)) / 4096))
    paths = save_recordings(x, synthetic.add_noise(synthetic.amplify_rapp(x) * phasor))
    result = fit_recordings(*paths, role="pa", sample_rate_hz=synthetic.SAMPLE_RATE_HZ)
    assert result.nmse_db < -55  # the phase alone is at -37 dB
    assert OfflineCode.SLOW_PHASE_REMOVED in [diagnostic.code for diagnostic in result.diagnostics]


def test_fit_recordings_removes_spur(save_recordings):
    x = synthetic.generate_signal(8192)
    y = synthetic.add_noise(synthetic.amplify_wiener(x))
    spur = 0.35 * 10 ** (-55 / 20) * np.exp(0.83j * np.arange(len(x)))
    clean, disturbed = (
        fit_recordings(*save_recordings(x, output), role="pa", sample_rate_hz=synthetic.SAMPLE_RATE_HZ)
        for output in (y, y + spur)
    )
    assert disturbed.nmse_db == pytest.approx(clean.nmse_db, abs=0.5)
    assert clean.nmse_db < -63
    assert clean.diagnostics == ()
    assert OfflineCode.SPURS_REMOVED in [diagnostic.code for diagnostic in disturbed.diagnostics]


@pytest.mark.parametrize("delay_samples", [0.02, 0.2])
def test_fit_recordings_amplifier_nmse_is_independent_of_cut(delay_samples, save_recordings):
    x = synthetic.generate_signal(8192)
    y = synthetic.add_noise(delay_signal(synthetic.amplify_memory_polynomial(x), delay_samples))
    whole, trimmed = (
        fit_recordings(*save_recordings(x[:4096], y[start:4096]), role="pa", sample_rate_hz=synthetic.SAMPLE_RATE_HZ)
        for start in (0, 1)
    )
    assert whole.nmse_db == pytest.approx(trimmed.nmse_db, abs=0.3)


def test_fit_recordings_amplifier_model_keeps_intrinsic_delay(save_recordings):
    x = synthetic.generate_signal(8192)
    y = synthetic.amplify_rapp(x) + 0.05 * np.roll(x, 1) + 0.1j * np.roll(x, 3)
    paths = save_recordings(x[:4096], synthetic.add_noise(y, rms=2e-3)[:4096])
    result = fit_recordings(*paths, role="pa", sample_rate_hz=synthetic.SAMPLE_RATE_HZ)
    assert compute_model_nmse_db(y[4096:-64], result.model(x)[4096:-64]) < -45


def test_fit_recordings_predistorter_does_not_overfit_peaks(save_recordings):
    def generate_gaussian_signal(seed):
        noise = np.random.default_rng(seed).standard_normal(8192).view(complex)
        samples = synthetic.remove_outside_band(noise, -9e6, 9e6)
        return 0.9 * samples / np.abs(samples).max()

    x = generate_gaussian_signal(0)
    paths = save_recordings(x, synthetic.add_noise(synthetic.amplify_wiener(x)))
    result = fit_recordings(*paths, sample_rate_hz=synthetic.SAMPLE_RATE_HZ, bandwidth_hz=20e6)
    output = synthetic.amplify_wiener(result.model(generate_gaussian_signal(1), periodic=True))
    acpr = compute_acpr(output, synthetic.SAMPLE_RATE_HZ, result.recordings.channel_plan, periodic=True)
    assert acpr.worst_dbc < -65
    assert result.coefficient_count <= 30
    assert result.nmse_db < -55


def test_fit_recordings_predicts_no_acpr_without_adjacent_channels(save_recordings, generate_noise):
    x = generate_noise(2000)
    y = x + 1e-3 * generate_noise(len(x))
    result = fit_recordings(*save_recordings(x, y), sample_rate_hz=1e6, max_coefficients=4)
    assert (result.prediction.nmse_db, result.prediction.acpr_dbc) == (None, None)
    assert [diagnostic.code for diagnostic in result.diagnostics] == [OfflineCode.PREDICTION_WITHHELD]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "sample_rate_hz", "max_nmse_db"), [("APA_200MHz", 983.04e6, -39), ("DPA_200MHz", 800e6, -35)]
)
def test_fit_recordings_models_measured_amplifier(name, sample_rate_hz, max_nmse_db, data_directory):
    directory = data_directory / "opendpd" / name
    result = fit_recordings(
        directory / "train_input.csv", directory / "train_output.csv", role="pa", sample_rate_hz=sample_rate_hz
    )
    assert result.nmse_db < max_nmse_db
    assert result.diagnostics == ()
    assert compute_test_nmse_db(result.model, name) < max_nmse_db


def test_fit_recordings_requires_sample_rate(save_recordings, generate_noise):
    x = generate_noise(1000)
    with pytest.raises(InputError, match="--sample-rate"):
        fit_recordings(*save_recordings(x, x))


def test_fit_recordings_never_overwrites_recording_with_selector(generate_noise, tmp_path):
    x, path = generate_noise(1000), tmp_path / "pair.mat"
    savemat(path, {"x": x, "y": 2 * x})
    content = path.read_bytes()
    with pytest.raises(InputError) as error:
        fit_recordings(f"{path}:x", f"{path}:y", sample_rate_hz=1e6, model_path=path)
    assert error.value.code == CoreCode.OUTPUT_EXISTS
    assert path.read_bytes() == content


@pytest.mark.parametrize("model_name", [".", "x.npy/dpd.json"])
def test_fit_recordings_rejects_unwritable_model_path_before_reading(
    model_name, save_recordings, tmp_path, monkeypatch
):
    monkeypatch.delattr(fit, "read_recording_pair")
    with pytest.raises(InputError) as error:
        fit_recordings(*save_recordings([1j], [1j]), model_path=tmp_path / model_name)
    assert error.value.code == CoreCode.FILE_NOT_WRITABLE


@pytest.mark.parametrize("option", ["role", "selection", "estimator"])
def test_fit_recordings_rejects_invalid_option_before_reading(option):
    with pytest.raises(InputError, match="invalid-name"):
        fit_recordings("missing.npy", "missing.npy", **{option: "invalid-name"})
