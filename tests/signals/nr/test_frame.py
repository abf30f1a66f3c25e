import pytest

from labdpd.signals.nr.carrier import get_channel_plan
from labdpd.signals.nr.frame import Frame


def build_frame(spacing_hz, fft_size, bandwidth_hz=20e6, half_subframe_count=1):
    return Frame(get_channel_plan(bandwidth_hz, spacing_hz), spacing_hz, fft_size, half_subframe_count)


def test_frame_centers_subcarriers_on_dc():
    assert build_frame(30e3, 3072).subcarrier_bins.tolist() == list(range(-306, 306))


@pytest.mark.parametrize(
    ("spacing_hz", "fft_size", "expected"),
    [(15e3, 2048, [160] + [144] * 6), (30e3, 3072, [264] + [216] * 13), (60e3, 1536, [156] + [108] * 27)],
)
def test_frame_has_one_long_prefix_per_half_subframe(spacing_hz, fft_size, expected):
    assert build_frame(spacing_hz, fft_size, half_subframe_count=2).prefix_lengths.tolist() == 2 * expected


def test_frame_symbols_fill_one_period():
    frame = build_frame(30e3, 3072)
    assert frame.body_starts[-1] + frame.fft_size == frame.sample_count == 46080


def test_frame_places_dmrs_on_symbols_2_and_11_of_each_slot():
    assert build_frame(30e3, 3072, half_subframe_count=2).dmrs_symbol_indices.tolist() == [2, 11, 16, 25]


@pytest.mark.parametrize(
    ("bandwidth_hz", "fft_size", "expected"),
    [(20e6, 3072, (150, 66)), (40e6, 2048, (108, 36)), (100e6, 4096, (230, 58))],
)
def test_frame_centers_evm_window_in_prefix(bandwidth_hz, fft_size, expected):
    assert build_frame(30e3, fft_size, bandwidth_hz).evm_window_advances == expected
