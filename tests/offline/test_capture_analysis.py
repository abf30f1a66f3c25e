import numpy as np
import pytest

import labdpd
from labdpd.dsp.resampling import shift_frequency
from labdpd.metrics.codes import MetricsCode
from labdpd.offline.codes import OfflineCode
from labdpd.signals.codes import SignalsCode
from tests.offline.synthetic import SAMPLE_RATE_HZ, add_noise, amplify_wiener, generate_signal, remove_outside_band
from tests.support.runs import list_codes

ACPR_KEYS = ("acpr_lower_dbc", "acpr_upper_dbc", "acpr2_lower_dbc", "acpr2_upper_dbc")


@pytest.fixture(scope="module")
def drive():
    return generate_signal(32768)


@pytest.fixture
def analyze(tmp_path):
    def analyze_samples(samples, name="capture.npz", **options):
        labdpd.write(tmp_path / name, labdpd.Waveform(samples, SAMPLE_RATE_HZ))
        return labdpd.analyze_capture(tmp_path / name, **{"bandwidth_hz": 20e6, **options})

    return analyze_samples


def compute_band_power_db(samples, center_hz, width_hz):
    return 10 * np.log10(remove_outside_band(samples, center_hz - width_hz / 2, center_hz + width_hz / 2).var())


def test_analyze_capture_matches_true_acpr_of_both_orders(analyze, drive):
    y = amplify_wiener(drive)
    result = analyze(y).to_dict()
    expected_dbc = [
        compute_band_power_db(y, center_hz, 19.08e6) - compute_band_power_db(y, 0, 18e6)
        for center_hz in (-20e6, 20e6, -40e6, 40e6)
    ]
    assert [result[key] for key in ACPR_KEYS] == pytest.approx(expected_dbc, abs=0.3)
    assert result["papr_db"] == pytest.approx(10 * np.log10(np.max(np.abs(y) ** 2) / np.mean(np.abs(y) ** 2)))
    assert (result["duty_cycle"], result["evm_percent"], result["diagnostics"]) == (1, None, [])


@pytest.mark.parametrize(
    ("name", "unit", "expected_db"),
    [("x.iq.tar", "dBm", 13.01), ("x.mat", "dBm", 10), ("x.npz", "dB", 0), ("x.wv", "dBFS", None)],
)
def test_analyze_capture_gives_dbm_only_for_volts(name, unit, expected_db, analyze, drive):
    result = analyze(drive / drive.std(), name).to_dict()
    assert result["power_unit"] == unit
    assert result["power_db"] == pytest.approx(-result["papr_db"] if expected_db is None else expected_db, abs=0.01)
    assert result["carriers"][0]["power_db"] == pytest.approx(result["power_db"], abs=0.1)
    assert result["power_dbm"] == (result["power_db"] if unit == "dBm" else None)


@pytest.mark.parametrize(("edge_hz", "observed_count"), [(15e6, 0), (30e6, 2), (35e6, 2)])
def test_analyze_capture_omits_filtered_channels(edge_hz, observed_count, analyze, drive):
    result = analyze(add_noise(remove_outside_band(amplify_wiener(1.3 * drive), -edge_hz, edge_hz))).to_dict()
    assert [key for key in ACPR_KEYS if result[key] is not None] == list(ACPR_KEYS[:observed_count])


def test_analyze_capture_finds_no_fault_in_two_tones(analyze):
    result = analyze(np.cos(2 * np.pi * 0.0391 * np.arange(20_000)) + 0j, "tones.wv").to_dict()
    assert all(result[key] < -70 for key in ACPR_KEYS)
    assert result["diagnostics"] == []


@pytest.mark.parametrize("noise_rms", [1e-3, 0.015, 0.05])
def test_analyze_capture_measures_on_period_with_noisy_gap(noise_rms, analyze, drive):
    result = analyze(add_noise(np.concatenate([0 * drive, drive]), noise_rms))
    assert result.duty_cycle == pytest.approx(0.5, abs=0.005)
    assert result.figures.power_db == pytest.approx(10 * np.log10(0.35**2 + noise_rms**2), abs=0.05)


@pytest.mark.parametrize("carrier_offsets_hz", [None, [30e6, -30e6]])
def test_analyze_capture_measures_carriers_and_gap(carrier_offsets_hz, analyze, drive):
    components = ((1, -30e6), (0.5, 30e6), (0.01, 0))
    y = sum(gain * shift_frequency(drive, offset_hz / SAMPLE_RATE_HZ) for gain, offset_hz in components)
    result = analyze(y, carrier_offsets_hz=carrier_offsets_hz).to_dict()
    assert [carrier["offset_hz"] for carrier in result["carriers"]] == [-30e6, 30e6]
    assert [carrier["power_db"] for carrier in result["carriers"]] == pytest.approx([-9.12, -15.14], abs=0.1)
    assert result["worst_emission_dbc"] == result["gaps"][0]["worst_emission"]["level_dbc"]
    assert result["worst_emission_dbc"] == pytest.approx(-33.98, abs=0.1)


@pytest.mark.parametrize(
    ("impair", "options", "code"),
    [
        (lambda x: x.view(float).clip(-0.5, 0.5).view(complex), {}, MetricsCode.CLIPPED_CAPTURE),
        (lambda x: x + 0.05, {}, MetricsCode.DC_OFFSET),
        (np.copy, {"bandwidth_hz": 17e6}, SignalsCode.BANDWIDTH_TOO_NARROW),
    ],
)
def test_analyze_capture_diagnoses_fault(impair, options, code, analyze, drive):
    assert list_codes(analyze(impair(drive), **options).diagnostics) == [code]


@pytest.mark.parametrize(
    ("options", "code"),
    [
        ({"bandwidth_hz": 200e6}, OfflineCode.BANDWIDTH_ABOVE_SAMPLE_RATE),
        ({"carrier_offsets_hz": [0, 2e9]}, OfflineCode.BANDWIDTH_ABOVE_SAMPLE_RATE),
        ({"carrier_offsets_hz": [0, 5e6]}, "invalid_argument"),
        ({"carrier_offsets_hz": [0, 30e6]}, SignalsCode.CARRIER_OFFSETS_MISMATCH),
        ({"duplex": "tdd"}, "usage_error"),
        ({"test_model": "tm2"}, "invalid_argument"),
        ({"test_model": "tm1.1", "duplex": "half"}, "invalid_argument"),
        ({"test_model": "tm1.1", "bandwidth_hz": 19e6}, SignalsCode.UNDEFINED_NR_CARRIER),
        ({"test_model": "tm1.1"}, OfflineCode.NR_CARRIER_NOT_FOUND),
    ],
)
def test_analyze_capture_rejects_invalid_option(options, code, analyze, drive):
    with pytest.raises(labdpd.InputError) as error:
        analyze(np.tile(drive, 2), **options)
    assert error.value.code == code


def test_analyze_recordings_has_figures_of_output_alone(analyze, drive, tmp_path):
    alone = analyze(3 * amplify_wiener(drive), "y.iq.tar").to_dict()
    labdpd.write(tmp_path / "x.wv", labdpd.Waveform(drive, SAMPLE_RATE_HZ))
    pair = labdpd.analyze_recordings(tmp_path / "x.wv", tmp_path / "y.iq.tar", bandwidth_hz=20e6).to_dict()
    keys = (*ACPR_KEYS, "power_dbm", "papr_db", "worst_emission_dbc")
    assert [pair[key] for key in keys] == pytest.approx([alone[key] for key in keys], abs=0.3)
    assert alone.keys() <= pair.keys()
