from dataclasses import replace

import numpy as np
import pytest

from labdpd.dsp.power import compute_power_db
from labdpd.dsp.resampling import shift_frequency
from labdpd.metrics import compute_acpr
from labdpd.signals.nr.carrier import get_channel_plan
from labdpd.signals.nr.demodulation import demodulate, demodulate_carriers
from labdpd.signals.nr.generator import build_carrier_frame
from labdpd.signals.nr.ofdm import modulate_carriers
from labdpd.signals.nr.standard_models import (
    DURATIONS_S_BY_DUPLEX,
    MODULATIONS_BY_TEST_MODEL,
    build_test_model_grid,
    generate_test_model,
)
from labdpd.signals.resource_blocks import RESOURCE_BLOCK_COUNTS
from tests.support import nr_oracle

SAMPLE_RATE_HZ = 15.36e6
ALL_CARRIERS = [(bandwidth, spacing) for spacing, counts in RESOURCE_BLOCK_COUNTS.items() for bandwidth in counts]


def build_frame(bandwidth_mhz, spacing_khz, duplex, sample_rate_hz=1e9, offsets_hz=(0.0,)):
    plan = replace(get_channel_plan(bandwidth_mhz * 1e6, spacing_khz * 1e3), carrier_offsets_hz=offsets_hz)
    frame = build_carrier_frame(plan, spacing_khz * 1e3, sample_rate_hz, DURATIONS_S_BY_DUPLEX[duplex])
    return replace(frame, is_tdd=duplex == "tdd", has_control_region=True)


def compute_relative_error(received, expected):
    gain = np.vdot(expected, received) / np.vdot(expected, expected)
    return np.linalg.norm(received / gain - expected) / np.linalg.norm(expected)


@pytest.fixture(scope="module")
def tdd_signal():
    return generate_test_model("tm3.1a", build_frame(5, 30, "tdd"), SAMPLE_RATE_HZ)


@pytest.mark.parametrize(
    ("test_model", "bandwidth_mhz", "spacing_khz", "duplex", "cell_id"),
    [
        ("tm1.1", 3, 15, "tdd", 1),
        ("tm3.1b", 5, 30, "fdd", 2),
        pytest.param("tm3.1a", 20, 30, "tdd", 1, marks=pytest.mark.slow),
        pytest.param("tm3.1", 10, 60, "tdd", 8, marks=pytest.mark.slow),
        pytest.param("tm3.1a", 10, 15, "fdd", 3, marks=pytest.mark.slow),
        pytest.param("tm1.1", 100, 30, "fdd", 1, marks=pytest.mark.slow),
    ],
)
def test_grid_matches_bitwise_oracle(test_model, bandwidth_mhz, spacing_khz, duplex, cell_id):
    frame = build_frame(bandwidth_mhz, spacing_khz, duplex)
    block_count = RESOURCE_BLOCK_COUNTS[spacing_khz][bandwidth_mhz]
    expected, is_data = nr_oracle.build_grid(test_model, block_count, spacing_khz, duplex, cell_id)

    grid = build_test_model_grid(frame, MODULATIONS_BY_TEST_MODEL[test_model], cell_id)

    np.testing.assert_allclose(grid, expected, atol=1e-12)
    np.testing.assert_array_equal(frame.data_mask, is_data)


def test_slot_holds_reference_number_of_data_elements():
    mask = build_frame(20, 30, "fdd").data_mask[:14]
    assert (mask[:, 36:].sum(), mask[:, :36].sum()) == (7488, 396)


@pytest.mark.parametrize("spacing_khz", [15, 30, 60])
def test_tdd_sends_26_of_35_symbols(spacing_khz):
    assert build_frame(20, spacing_khz, "tdd").downlink_mask.mean() == pytest.approx(26 / 35)


def test_independent_receiver_recovers_every_resource_element(tdd_signal):
    received = nr_oracle.demodulate_grid(tdd_signal.samples, SAMPLE_RATE_HZ, 30, 132)
    assert compute_relative_error(received, tdd_signal.grid) < 1e-3


def test_active_mask_ends_at_last_downlink_symbol(tdd_signal):
    # Seven slots and six symbols, the first with the long prefix, at an FFT size of 512.
    burst_length = 7 * 7680 + 6 * (512 + 36) + 8
    expected = np.arange(4 * 76_800) % 76_800 < burst_length
    np.testing.assert_array_equal(tdd_signal.frame.compute_active_mask(len(tdd_signal.samples)), expected)
    assert compute_power_db(tdd_signal.samples[expected]) == pytest.approx(0)
    assert not tdd_signal.samples[burst_length + 154 : 76_800 - 154].any()  # 10 us from each edge


def test_burst_edges_do_not_leak_without_gating(tdd_signal):
    acpr = compute_acpr(
        tdd_signal.samples,
        SAMPLE_RATE_HZ,
        tdd_signal.channel_plan,
        periodic=True,
        active_mask=np.ones(len(tdd_signal.samples), bool),
    )
    assert acpr.worst_dbc < -100


def test_evm_ignores_control_channel_and_uplink_symbols(tdd_signal):
    frame, grids = tdd_signal.frame, tdd_signal.grids.copy()
    grids[0, frame.control_symbol_indices, :36] *= -1
    grids[0, ~frame.downlink_mask] = 1

    result = demodulate(tdd_signal, modulate_carriers(replace(frame, is_tdd=False), grids, SAMPLE_RATE_HZ))

    assert result.evm_percent < 0.05
    assert len(result.symbols) == frame.data_mask.sum()


def test_carriers_have_ascending_cell_ids_and_separate_evm():
    frame = build_frame(5, 30, "fdd", offsets_hz=(-2.5e6, 2.5e6))
    signal = generate_test_model("tm1.1", frame, SAMPLE_RATE_HZ)
    upper = shift_frequency(signal.samples, -2.5e6 / SAMPLE_RATE_HZ)
    grids = signal.grids.copy()
    grids[1][frame.data_mask] *= 1.05

    received = nr_oracle.demodulate_grid(upper, SAMPLE_RATE_HZ, 30, 132)
    results = demodulate_carriers(signal, modulate_carriers(frame, grids, SAMPLE_RATE_HZ))

    # The oracle has no channel filter, so the lower carrier leaks into it.
    assert compute_relative_error(received, build_test_model_grid(frame, "qpsk", 2)) < 0.03
    assert [result.evm_percent for result in results] == pytest.approx([0, 5], abs=0.02)


@pytest.mark.slow
@pytest.mark.parametrize(("bandwidth_mhz", "spacing_khz"), ALL_CARRIERS)
def test_every_carrier_demodulates_without_error(bandwidth_mhz, spacing_khz):
    sample_rate_hz = 7.68e6 * np.ceil(bandwidth_mhz / 7)
    frame = build_frame(bandwidth_mhz, spacing_khz, "tdd" if bandwidth_mhz <= 20 else "fdd")
    signal = generate_test_model("tm3.1b", frame, sample_rate_hz)
    received = nr_oracle.demodulate_grid(signal.samples, sample_rate_hz, spacing_khz, frame.subcarrier_count)
    assert compute_relative_error(received, signal.grid) < 1e-3
