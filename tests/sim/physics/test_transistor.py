import numpy as np
import pytest

from labdpd_sim.physics.transistor import Transistor

TRANSISTOR = Transistor(transconductance_s=0.3, turn_on_width_v=0.2, saturation_current_a=8)


@pytest.mark.parametrize(("gate_offset_v", "expected_a"), [(-10, 0), (0, 0.05), (1e12, 8)])
def test_current_at_pinch_off_quiescent_point_and_saturation(gate_offset_v, expected_a):
    assert TRANSISTOR.compute_current_a(gate_offset_v) == pytest.approx(expected_a, abs=1e-9)


def test_harmonics_match_ideal_class_b():
    transistor = Transistor(transconductance_s=1, turn_on_width_v=1e-3, saturation_current_a=1e9)
    dc_a, fundamental_a = transistor.compute_harmonics_a(-0.05, np.array([10], np.float32))
    assert (dc_a[0], fundamental_a[0]) == pytest.approx((10 / np.pi, 10 / 2), rel=1e-3)


@pytest.mark.parametrize("amplitude_v", [0, 0.333, 5.011])
def test_harmonics_match_fft_of_rf_cycle(amplitude_v):
    current_a = TRANSISTOR.compute_current_a(0.1 + amplitude_v * np.cos(2 * np.pi * np.arange(1024) / 1024))
    spectrum = np.fft.rfft(current_a, norm="forward").real
    dc_a, fundamental_a = TRANSISTOR.compute_harmonics_a(0.1, np.array([amplitude_v], np.float32))
    assert (dc_a[0], fundamental_a[0]) == pytest.approx((spectrum[0], 2 * spectrum[1]), abs=2e-5)
