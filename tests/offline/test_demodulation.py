import numpy as np
import pytest

import labdpd
from labdpd.metrics.codes import MetricsCode
from labdpd.offline.codes import OfflineCode
from labdpd.signals.nr.generator import generate
from labdpd_sim.direct import DirectBench
from tests.offline.nr_captures import BLOCK_COUNTS, NATIVE_RATE_HZ, modulate_test_model, record
from tests.support.runs import list_codes

SAMPLE_RATE_HZ = 17e6


@pytest.fixture
def analyze(tmp_path):
    def analyze_samples(samples, sample_rate_hz=SAMPLE_RATE_HZ, **options):
        labdpd.write(tmp_path / "capture.npz", labdpd.Waveform(samples, sample_rate_hz))
        options = {"bandwidth_hz": 5e6, "test_model": "tm3.1a", **options}
        return labdpd.analyze_capture(tmp_path / "capture.npz", **options)

    return analyze_samples


@pytest.fixture
def generate_file(tmp_path):
    def write_test_model(name, **settings):
        (tmp_path / "setup.yaml").write_text("signal: {standard: nr, bandwidth: 5 MHz, test_model: tm3.1}")
        overrides = {f"signal.{key}": value for key, value in settings.items()}
        return labdpd.generate(tmp_path / "setup.yaml", tmp_path / name, overrides=overrides)

    return write_test_model


@pytest.fixture(scope="module")
def capture():
    return record(modulate_test_model(), 3.3e-3, 1.2e-3, SAMPLE_RATE_HZ)


@pytest.mark.parametrize(
    ("bandwidth_mhz", "spacing_khz", "duplex", "start_s", "duration_s", "evm"),
    [
        (5, 30, "fdd", 9.4e-3, 1.5e-3, 0.02),
        pytest.param(5, 30, "tdd", 4.1e-3, 6e-3, 0.2, marks=pytest.mark.slow),
        pytest.param(5, 15, "fdd", 2.7e-3, 2e-3, 0.05, marks=pytest.mark.slow),
        pytest.param(5, 15, "tdd", 13.9e-3, 45e-3, 0.01, marks=pytest.mark.slow),
        pytest.param(10, 60, "tdd", 3e-3, 3e-3, 0.03, marks=pytest.mark.slow),
    ],
)
def test_evm_matches_noise_despite_impairments(bandwidth_mhz, spacing_khz, duplex, start_s, duration_s, evm, analyze):
    period = modulate_test_model("tm3.1a", bandwidth_mhz, spacing_khz, duplex, compensation_hz=2140.123e6)
    density = evm**2 / (12e3 * spacing_khz * BLOCK_COUNTS[bandwidth_mhz, spacing_khz])
    y = record(period, start_s, duration_s, SAMPLE_RATE_HZ, frequency_hz=-47e3, clock_ppm=25, noise_density=density)
    result = analyze(y.conj(), bandwidth_hz=1e6 * bandwidth_mhz)
    carrier = result.figures.worst_demodulation
    assert carrier.evm_percent == pytest.approx(100 * evm, rel=0.04)
    assert carrier.frequency_offset_hz == pytest.approx(-47e3, abs=100)
    assert carrier.clock_offset_ppm == pytest.approx(25, abs=1)
    assert (carrier.settings.duplex, carrier.settings.subcarrier_spacing_hz) == (duplex, 1e3 * spacing_khz)
    assert {MetricsCode.MIRRORED_SPECTRUM, OfflineCode.PHASE_COMPENSATION_REMOVED} <= {*list_codes(result.diagnostics)}
    time_s = start_s + np.arange(len(y)) / SAMPLE_RATE_HZ
    assert result.duty_cycle == pytest.approx(np.mean(time_s % 5e-3 < 26 / 7e3) if duplex == "tdd" else 1, abs=1e-3)


def test_evm_of_clean_capture_is_negligible(analyze, capture):
    result = analyze(capture, test_model="NR-FR1-TM3.1a", duplex="FDD", subcarrier_spacing_hz=30e3)
    assert result.figures.evm_percent < 0.02
    assert result.diagnostics == ()


@pytest.mark.parametrize(
    ("impair", "options", "code"),
    [
        (np.copy, {"test_model": "tm3.1"}, OfflineCode.TEST_MODEL_MISMATCH),
        (np.copy, {"duplex": "tdd"}, OfflineCode.TEST_MODEL_MISMATCH),
        (np.copy, {"subcarrier_spacing_hz": 15e3}, OfflineCode.TEST_MODEL_MISMATCH),
        (np.copy, {"bandwidth_hz": 10e6}, OfflineCode.NR_BANDWIDTH_MISMATCH),
        (np.copy, {"bandwidth_hz": 3e6}, OfflineCode.NR_BANDWIDTH_MISMATCH),
        (lambda y: y[:2500], {}, OfflineCode.NR_CAPTURE_TOO_SHORT),
        (lambda y: np.delete(y, [9000, 9001]), {}, OfflineCode.NR_SYNCHRONIZATION_LOST),
        (lambda y: np.delete(y, np.s_[12000:12300]), {}, OfflineCode.NR_SYNCHRONIZATION_LOST),
        (
            lambda _: generate(5e6, 30e3, "256qam", SAMPLE_RATE_HZ, seed=1, duration_s=1e-3).samples,
            {},
            OfflineCode.UNKNOWN_PAYLOAD,
        ),
    ],
)
def test_demodulation_rejects_other_signal(impair, options, code, analyze, capture):
    with pytest.raises(labdpd.InputError) as error:
        analyze(impair(capture), **options)
    assert error.value.code == code


@pytest.mark.slow
def test_demodulation_omits_tdd_frame_with_other_payload(analyze):
    period, other_period = (modulate_test_model(name, duplex="tdd") for name in ("tm3.1a", "tm3.1"))
    y = np.concatenate([period[:300_000], other_period[300_000:600_000]])
    result = analyze(y, NATIVE_RATE_HZ)
    assert result.figures.evm_percent < 0.02
    assert OfflineCode.NR_FRAMES_OMITTED in list_codes(result.diagnostics)


@pytest.mark.slow
@pytest.mark.parametrize("extension", ["wv", "iq.tar", "mat", "sigmf", "sigmf-meta", "npz"])
def test_generated_file_round_trips(extension, generate_file):
    generated = generate_file(f"x.{extension}", sample_rate="15.36 MHz")
    result = labdpd.analyze_capture(generated.output_path, bandwidth_hz=5e6, test_model="tm3.1")
    assert result.figures.evm_percent < 0.1
    assert result.figures.emissions.acpr.worst_dbc < -70
    assert result.figures.papr_db == pytest.approx(generated.stimulus.papr_db, abs=0.01)
    assert result.diagnostics == ()


@pytest.mark.slow
def test_evm_of_each_carrier_matches_simulated_amplifier(analyze, generate_file):
    settings = {"carrier_offsets": ["-8 MHz", "8 MHz"], "duplex": "tdd", "sample_rate": "61.44 MHz"}
    stimulus = generate_file("x.npy", **settings).stimulus
    y = DirectBench("doherty", 61.44e6)(0.09 * stimulus.samples)
    aligned = labdpd.align(stimulus.samples, y).samples
    expected_percent = [carrier.evm_percent for carrier in stimulus.demodulate_carriers(aligned)]
    result = analyze(np.roll(y, 77_777), 61.44e6, test_model="tm3.1").to_dict()
    assert [carrier["offset_hz"] for carrier in result["carriers"]] == [-8e6, 8e6]
    assert [carrier["demodulation"]["cell_id"] for carrier in result["carriers"]] == [1, 2]
    assert [carrier["evm_percent"] for carrier in result["carriers"]] == pytest.approx(expected_percent, rel=0.02)
    assert result["duty_cycle"] == pytest.approx(26 / 35, abs=1e-3)


def test_analyze_recordings_demodulates_output(capture, save_recordings, generate_noise):
    paths = save_recordings(capture, np.roll(capture, 50) + 0.04 * generate_noise(len(capture)))
    result = labdpd.analyze_recordings(*paths, sample_rate_hz=SAMPLE_RATE_HZ, bandwidth_hz=5e6, test_model="tm3.1a")
    assert result.figures.evm_percent == pytest.approx(4 * np.sqrt(3.96e6 / SAMPLE_RATE_HZ), rel=0.04)
