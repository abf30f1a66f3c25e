import numpy as np
import pytest

import labdpd
from labdpd.bench import simulation
from labdpd.procedures.codes import ProcedureCode
from labdpd.results.row_spectrum import stitch_row_spectrum
from labdpd.results.run_directory import RunDirectory
from labdpd.results.scoring import compute_capture_metrics
from tests.support.runs import BASELINE_ONLY, list_codes
from tests.support.setups import FAST_RUN_OVERRIDES

FILTER_WIDTH_HZ = 2e6


@pytest.fixture
def measure_baseline(tmp_path, monkeypatch, no_report):
    """Return a function that gives the baseline row, its spectrum, and the truth of its last capture."""
    simulators = []
    create_simulator = simulation.create_simulator

    def record_simulator(setup, **options):
        simulators.append(create_simulator(setup, **options))
        return simulators[-1]

    def measure(overrides):
        overrides = FAST_RUN_OVERRIDES | BASELINE_ONLY | overrides
        run = labdpd.run("classj", simulate=True, out=tmp_path / "run", overrides=overrides)
        directory, row = RunDirectory.load(run.path), run.result_rows[0]
        stimulus = directory.load_stimulus(row.stimulus_file)
        spectra = [compute_capture_metrics(stimulus, directory.load_capture(row.capture_files[0])).spectrum]
        return row, stitch_row_spectrum(row, stimulus, spectra, directory), simulators[-1].compute_capture_truth()

    monkeypatch.setattr(simulation, "create_simulator", record_simulator)
    return measure


def compute_true_power(truth, center_hz):
    frequency_hz = np.fft.fftfreq(len(truth.output_samples), 1 / truth.sample_rate_hz)
    power = np.abs(np.fft.fft(truth.output_samples, norm="forward")) ** 2
    return power[np.abs(frequency_hz - center_hz) <= FILTER_WIDTH_HZ / 2].sum()


def write_sloped_path(path, half_span_mhz):
    """Write an output path of 40 dB at 850 MHz, whose loss rises by 0.1 dB per MHz."""
    lines = [f"{850 + mhz} -30 0 {-40 - mhz / 10} 0 -90 0 -30 0" for mhz in range(-half_span_mhz, half_span_mhz + 1)]
    path.write_text("\n".join(["# MHz S DB R 50", *lines]))
    return path


@pytest.mark.parametrize(
    "variant",
    [
        "sloped output path",
        pytest.param("unlocked_reference", marks=pytest.mark.slow),
        pytest.param("mirrored_spectrum", marks=pytest.mark.slow),
    ],
)
def test_stitched_spectrum_agrees_with_the_truth(measure_baseline, tmp_path, variant):
    overrides = {"simulation.faults": [variant]}
    if variant == "sloped output path":
        overrides = {"bench.output_loss": write_sloped_path(tmp_path / "output.s2p", 20)}
    row, observed, truth = measure_baseline(overrides)
    assert len(row.retuned_captures) == 2
    assert observed.band.low_hz < -13.5e6 < 13.5e6 < observed.band.high_hz
    noise_mw = 10 ** (row.noise_dbm / 10) * FILTER_WIDTH_HZ / 23.04e6
    for center_hz in np.arange(-12e6, 12.1e6, 1e6):
        power_mw = observed.spectrum.compute_band_power(center_hz, FILTER_WIDTH_HZ)
        true_mw = compute_true_power(truth, center_hz)
        noise_gain = 10 ** (center_hz / 1e8) if variant == "sloped output path" else 1  # equalization raises the noise
        assert 0.95 * true_mw < power_mw < 1.05 * (true_mw + noise_gain * noise_mw), center_hz


def test_a_span_of_zero_keeps_the_analyzer_at_the_carrier(measure_baseline):
    row, observed, _ = measure_baseline({"measurement.span": "0 Hz"})
    assert row.retuned_captures == []
    assert observed.band.width_hz == pytest.approx(0.8 * 23.04e6)


def test_a_loss_file_is_not_extrapolated_to_the_retuned_band(measure_baseline, tmp_path):
    row, observed, _ = measure_baseline({"bench.output_loss": write_sloped_path(tmp_path / "output.s2p", 12)})
    assert ProcedureCode.RETUNING_FAILED in list_codes(row.diagnostics)
    assert observed.band.width_hz == pytest.approx(0.8 * 23.04e6)
    assert row.acpr_dbc is not None
