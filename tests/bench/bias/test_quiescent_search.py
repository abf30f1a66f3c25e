import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from labdpd.bench.bias.quiescent_search import find_quiescent_point
from labdpd.bench.codes import BenchCode
from labdpd.core.errors import BenchFault
from tests.support.fake_instruments import FakeBench


def search_from(fake, start_v):
    fake.gate.setpoint_v, fake.gate.is_on = -start_v, True
    fake.drain.setpoint_v, fake.drain.is_on = 28.0, True
    return find_quiescent_point(fake.rails, start_v)


def list_gate_voltages(fake):
    return [-voltage_v for _, voltage_v in fake.list_arguments("supply", "set_voltage")]


@settings(derandomize=True, deadline=None, max_examples=60)
@given(threshold_v=st.floats(-4.8, -2.7), transconductance_s=st.floats(0.2, 2.0))
def test_search_converges_in_small_steps_within_gate_range(threshold_v, transconductance_s):
    fake = FakeBench()
    fake.amplifier.threshold_v, fake.amplifier.transconductance_s = threshold_v, transconductance_s
    gate_v, current_a = search_from(fake, -5.0)
    voltages_v = np.array([-5.0, *list_gate_voltages(fake)])
    steps_v = np.abs(np.diff(voltages_v))
    is_conducting = transconductance_s * (voltages_v[:-1] - threshold_v) > 0.0026
    assert current_a == pytest.approx(0.05, rel=0.05)
    assert current_a == pytest.approx(transconductance_s * (gate_v - threshold_v))
    assert -5.0 <= voltages_v.min() <= voltages_v.max() <= -2.4
    assert steps_v.max() <= 0.05 + 1e-9
    assert (steps_v[is_conducting] <= 0.02 + 1e-9).all()


def test_search_lowers_gate_when_current_is_above_target(fake):
    assert search_from(fake, -2.7) == pytest.approx((-2.9, 0.05), rel=0.015)
    assert max(list_gate_voltages(fake)) < -2.7


def test_search_stops_at_gate_maximum_when_device_does_not_conduct(fake):
    fake.amplifier.transconductance_s = 0.0
    with pytest.raises(BenchFault) as raised:
        search_from(fake, -5.0)
    assert raised.value.code == BenchCode.QUIESCENT_CURRENT_UNREACHABLE
    assert max(list_gate_voltages(fake)) == -2.4


def test_search_accepts_coarse_tolerance_at_gate_maximum(fake):
    fake.amplifier.threshold_v = -2.496
    assert search_from(fake, -5.0) == pytest.approx((-2.4, 0.048))


def test_search_fails_when_current_jumps_over_target(fake):
    fake.amplifier.compute_drain_current_a = lambda gate_v: 0.07 if gate_v > -2.9 else 0.03
    with pytest.raises(BenchFault) as raised:
        search_from(fake, -3.0)
    assert raised.value.code == BenchCode.QUIESCENT_CURRENT_UNSTABLE


def test_search_fails_when_current_exceeds_target_at_pinch_off(fake):
    fake.amplifier.leakage_a = 0.08
    with pytest.raises(BenchFault) as raised:
        search_from(fake, -5.0)
    assert raised.value.code == BenchCode.QUIESCENT_CURRENT_UNSTABLE
    assert set(list_gate_voltages(fake)) == {-5.0}


def test_search_relaxes_tolerance_when_meter_resolution_is_coarse(fake):
    fake.amplifier.compute_drain_current_a = lambda gate_v: 0.052 if gate_v > -2.9 else 0.048
    assert abs(search_from(fake, -2.92)[1] - 0.05) == pytest.approx(0.002)


def test_search_stops_when_drain_reaches_current_limit(fake):
    fake.amplifier.compute_drain_current_a = lambda gate_v: 3.0 if gate_v > -3.0 else 0.0
    with pytest.raises(BenchFault) as raised:
        search_from(fake, -5.0)
    assert raised.value.code == BenchCode.SUPPLY_CURRENT_LIMIT
    assert list_gate_voltages(fake)[-1] == -2.95


def test_search_waits_until_lagging_current_is_steady(fake):
    fake.drain.current_readings_a = [0.05, 0.03, 0.04, 0.047]
    assert search_from(fake, -2.9) == pytest.approx((-2.9, 0.05))
    assert list_gate_voltages(fake) == []


def test_search_averages_two_readings_when_current_never_settles(fake):
    fake.drain.current_readings_a = list(itertools.islice(itertools.cycle([0.049, 0.051]), 100))
    assert search_from(fake, -2.9) == pytest.approx((-2.9, 0.05))
    assert fake.clock.time_s >= fake.setup.bench.bias.steady_current_timeout_s
