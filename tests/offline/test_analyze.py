import numpy as np
import pytest

from labdpd import InputError, analyze_qam_capture, analyze_recordings
from labdpd.dsp.resampling import resample_periodic, shift_frequency
from labdpd.metrics.codes import MetricsCode
from labdpd.offline.codes import OfflineCode
from labdpd.offline.summary import summarize_analysis
from labdpd.signals.codes import SignalsCode
from tests.offline.synthetic import SAMPLE_RATE_HZ, add_noise, amplify_wiener, generate_signal, remove_outside_band


def list_codes(result):
    return [diagnostic.code for diagnostic in result.diagnostics]


def test_analyze_recordings_aligns_output_at_other_rate(doherty_recordings):
    result = analyze_recordings(doherty_recordings.input_path, doherty_recordings.output_path, bandwidth_hz=20e6)
    assert (result.recordings.sample_count, result.recordings.frequency_offset_hz) == (46080, 0)
    assert (result.nmse_db, result.acpr_upper_dbc) == pytest.approx((-21, -30), abs=1)
    assert result.diagnostics == ()


def test_analyze_recordings_detects_swapped_files(doherty_recordings):
    result = analyze_recordings(doherty_recordings.output_path, doherty_recordings.input_path)
    assert MetricsCode.SWAPPED_INPUT_OUTPUT in list_codes(result)


def test_analyze_recordings_rejects_rate_that_contradicts_file(doherty_recordings):
    with pytest.raises(InputError, match=r"92\.16"):
        analyze_recordings(doherty_recordings.input_path, doherty_recordings.output_path, sample_rate_hz=92.16e6)


def test_analyze_recordings_measures_known_gain_delay_and_noise(save_recordings, generate_noise):
    x = generate_noise(8000, 0.2)
    paths = save_recordings(x, 10j * np.roll(x + 0.01 * generate_noise(8000), 37))
    result = analyze_recordings(*map(str, paths), sample_rate_hz=1e6)
    assert (result.recordings.gain_db, result.recordings.delay_samples) == pytest.approx((20, 37), abs=0.01)
    assert result.nmse_db == pytest.approx(-40, abs=0.2)


def test_analyze_recordings_omits_acpr_without_adjacent_channels(save_recordings, generate_noise):
    x = generate_noise(4000, 0.6)
    result = analyze_recordings(*save_recordings(x, x + 0.01 * generate_noise(4000)), sample_rate_hz=1e6)
    assert (result.acpr_lower_dbc, result.acpr_upper_dbc) == (None, None)
    assert result.in_band_error_percent == pytest.approx(0.6**0.5, rel=0.05)
    assert list_codes(result) == [MetricsCode.BAND_NOT_OBSERVED, OfflineCode.NMSE_BAND_LIMITED]
    assert result.to_dict()["findings"] == []


def test_analyze_recordings_warns_of_narrow_bandwidth(save_recordings, generate_noise):
    x = generate_noise(4000, 0.2)
    paths = save_recordings(x, x + 0.01 * generate_noise(4000))
    result = analyze_recordings(*paths, sample_rate_hz=1e6, bandwidth_hz=100e3)
    assert list_codes(result) == [SignalsCode.BANDWIDTH_TOO_NARROW]
    assert result.to_dict()["findings"] == [result.diagnostics[0].message]


@pytest.mark.parametrize(
    ("bandwidth_hz", "code"), [(2e6, OfflineCode.BANDWIDTH_ABOVE_SAMPLE_RATE), (-1e5, "invalid_argument")]
)
def test_analyze_recordings_rejects_invalid_bandwidth(bandwidth_hz, code, save_recordings, generate_noise):
    x = generate_noise(1000, 0.2)
    with pytest.raises(InputError) as error:
        analyze_recordings(*save_recordings(x, x), sample_rate_hz=1e6, bandwidth_hz=bandwidth_hz)
    assert error.value.code == code


def test_analyze_recordings_names_unrelated_files(save_recordings, generate_noise):
    with pytest.raises(InputError, match=r"x\.npy.*y\.npy"):
        analyze_recordings(*save_recordings(generate_noise(4000), generate_noise(4000)), sample_rate_hz=1e6)


@pytest.fixture
def analyze_pair(save_recordings):
    def analyze(x, y, **options):
        options = {"sample_rate_hz": SAMPLE_RATE_HZ, "bandwidth_hz": 20e6} | options
        return analyze_recordings(*save_recordings(x, add_noise(y)), **options)

    return analyze


@pytest.mark.parametrize(("duty_cycle", "start_fraction"), [(0.05, 0.5), (0.2, 0), (0.45, 0.55), (0.75, 0.1)])
def test_analyze_recordings_measures_burst_like_its_on_period(duty_cycle, start_fraction, analyze_pair):
    burst = generate_signal(4096)
    sample_count = round(len(burst) / duty_cycle)
    x = np.roll(np.pad(burst, (0, sample_count - len(burst))), int(start_fraction * sample_count))
    expected = analyze_pair(burst, amplify_wiener(burst)).to_dict()
    result = analyze_pair(x, amplify_wiener(x)).to_dict()
    assert result["duty_cycle"] == pytest.approx(duty_cycle, abs=0.01)
    for key in ("nmse_db", "gain_db", "compression_db", "input_papr_db", "output_papr_db", "in_band_error_percent"):
        assert result[key] == pytest.approx(expected[key], abs=0.15), key
    for key in ("acpr_lower_dbc", "acpr_upper_dbc"):
        assert result[key] == pytest.approx(expected[key], abs=0.5), key
    assert result["diagnostics"] == []


@pytest.mark.parametrize("bandwidth_hz", [None, 20e6])
@pytest.mark.parametrize("offset_hz", [-9e6, 24e6])
def test_analyze_recordings_follows_offset_carrier(offset_hz, bandwidth_hz, analyze_pair):
    x = generate_signal(8192)
    pair = (x, amplify_wiener(x))
    expected = analyze_pair(*pair, bandwidth_hz=bandwidth_hz)
    shifted_pair = (shift_frequency(samples, offset_hz / SAMPLE_RATE_HZ) for samples in pair)
    result = analyze_pair(*shifted_pair, bandwidth_hz=bandwidth_hz)
    assert result.acpr_lower_dbc == pytest.approx(expected.acpr_lower_dbc, abs=0.3)
    assert result.acpr_upper_dbc == pytest.approx(expected.acpr_upper_dbc, abs=0.3)
    assert result.to_dict()["channel_plan"]["carrier_offsets_hz"] == pytest.approx([offset_hz], abs=0.1e6)
    assert list_codes(result) == [SignalsCode.CARRIER_OFFSET]


def test_analyze_recordings_integrates_whole_adjacent_channel_for_two_tones(analyze_pair):
    # The tones are at +-4 MHz, so the third-order products are at +-12 MHz.
    x = np.cos(2 * np.pi * 4e6 / SAMPLE_RATE_HZ * np.arange(7680)).astype(complex)
    result = analyze_pair(x, x * (1 - 0.2 * np.abs(x) ** 2))
    expected_dbc = 10 * np.log10((0.2 / 4) ** 2 / (2 * (1 - 0.2 * 3 / 4) ** 2))
    assert (result.acpr_lower_dbc, result.acpr_upper_dbc) == pytest.approx((expected_dbc, expected_dbc), abs=0.1)
    assert result.recordings.channel_plan.describe_filters() in summarize_analysis(result).messages


@pytest.mark.parametrize("low_hz", [-20e6, -50e6])
def test_analyze_recordings_omits_acpr_of_filtered_side(low_hz, analyze_pair):
    x = generate_signal(16384)
    expected_dbc = analyze_pair(x, amplify_wiener(x)).acpr_lower_dbc
    result = analyze_pair(x, remove_outside_band(amplify_wiener(x), low_hz, 20e6))
    assert result.acpr_lower_dbc == (pytest.approx(expected_dbc, abs=0.1) if low_hz < -30e6 else None)
    assert result.acpr_upper_dbc is None
    assert list_codes(result) == [MetricsCode.BAND_NOT_OBSERVED, OfflineCode.NMSE_BAND_LIMITED]


def test_analyze_recordings_omits_acpr_beyond_output_rate(analyze_pair):
    x = generate_signal(16384)
    result = analyze_pair(x, resample_periodic(amplify_wiener(x), 6144), output_rate_hz=46.08e6)
    assert (result.acpr_lower_dbc, result.acpr_upper_dbc) == (None, None)
    assert result.recordings.observed_band == pytest.approx((-23.04e6, 23.04e6), abs=2e6)
    assert list_codes(result) == [MetricsCode.BAND_NOT_OBSERVED, OfflineCode.NMSE_BAND_LIMITED]


def test_analyze_qam_capture_measures_known_evm(rng, generate_noise, tmp_path):
    symbols = (2 * rng.integers(2, size=(4000, 2)) - 1) @ [1, 1j] / np.sqrt(2) + 0.05 * generate_noise(4000)
    np.save(tmp_path / "qam.npy", np.repeat(symbols, 4))
    result = analyze_qam_capture(tmp_path / "qam.npy", 4, sample_rate_hz=40e6, symbol_rate_hz=10e6)
    assert result.evm_percent == pytest.approx(5, rel=0.1)


def test_analyze_recordings_reports_no_compression_for_a_constant_envelope(save_recordings, rng):
    x = np.exp(1j * np.cumsum(np.convolve(rng.normal(size=8000), np.full(16, 0.05), "same")))
    result = analyze_recordings(*save_recordings(x, 5 * x), sample_rate_hz=1e6)
    assert result.compression_db is None
    assert result.to_dict()["compression_db"] is None
    assert "Compression" not in dict(summarize_analysis(result).metrics)
