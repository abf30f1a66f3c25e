import math

import numpy as np
import pytest

from labdpd.bench.bias.controller import BiasController
from labdpd.bench.bias.meter import MeterObserver, MeterProfile
from labdpd.bench.bias.rails import build_rails
from labdpd.bench.bias.sequence import power_up
from labdpd.bench.codes import BenchCode
from labdpd.core.errors import BenchFault
from tests.support.fake_instruments import SEPARATE_SUPPLY_OVERRIDES, FakeClock, load_test_setup

MAX_REFRESH_PERIOD_S = 0.55
TARGET_A = 0.05
COMMAND_DURATION_S = 0.003


class SampledMeters:
    """Makes the meters of a fake bench's drain supply hold each conversion, and gives each command a duration.

    Attributes:
        highest_current_a: The highest true drain current so far.
    """

    def __init__(self, fake, rate_hz, noise_a=0.0, *, seed=0, holds_voltage=True, resolution_a=1e-9):
        self.highest_current_a = 0.0
        self._fake, self._rate_hz, self._noise_a, self._resolution_a = fake, rate_hz, noise_a, resolution_a
        self._holds_voltage = holds_voltage
        self._rng = np.random.default_rng(seed)
        self._phase = self._rng.random()
        self._conversion_index = None
        self._readings = {}
        self._execute_command = fake.execute_command
        fake.execute_command = self._execute_sampled_command
        # A soft threshold, as in a real transistor: 50 mA at -2.9 V, where the slope is 0.36 S.
        fake.amplifier.compute_drain_current_a = lambda gate_v: (
            0.04 * math.log1p(2.49 * math.exp((gate_v + 2.9) / 0.08))
        )

    @property
    def true_current_a(self):
        fake = self._fake
        return fake.amplifier.compute_drain_current_a(fake.gate_v) if fake.drain.voltage_v > 0 else 0.0

    def _execute_sampled_command(self, command, action):
        self._fake.clock.time_s += COMMAND_DURATION_S
        self._refresh_readings()
        result = self._execute_command(command, action)
        self.highest_current_a = max(self.highest_current_a, self.true_current_a)
        if command.role != self._fake.rails.drain.role:
            return result
        return self._readings.get((command.method, *command.args), result)

    def _refresh_readings(self):
        index = math.floor(self._fake.clock.time_s * self._rate_hz + self._phase)
        if index == self._conversion_index:
            return
        self._conversion_index = index
        current_a = abs(self.true_current_a + self._noise_a * self._rng.standard_normal())
        self._readings["measure_current", 2] = self._resolution_a * round(current_a / self._resolution_a)
        if self._holds_voltage:
            self._readings["measure_voltage", 1] = self._fake.gate.voltage_v
            self._readings["measure_voltage", 2] = self._fake.drain.voltage_v


@pytest.mark.parametrize("rate_hz", [2, 3, 5, 10, 30, 1000])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"resolution_a": 1e-3},
        {"noise_a": 3e-4},
        {"noise_a": 3e-4, "resolution_a": 1e-3},
        {"noise_a": 1e-3},
        {"noise_a": 3e-4, "holds_voltage": False},
        {"holds_voltage": False},
        {"resolution_a": 1e-3, "holds_voltage": False},
    ],
    ids=str,
)
def test_power_up_reaches_true_current_without_overshoot(rate_hz, options, create_fake_bench):
    for seed in range(5):
        fake = create_fake_bench()
        meters = SampledMeters(fake, rate_hz, seed=seed, **options)
        point = power_up(fake.rails)
        assert meters.true_current_a == pytest.approx(TARGET_A, rel=0.04)
        assert point.quiescent_a == pytest.approx(meters.true_current_a, rel=0.03)
        assert meters.highest_current_a < 1.1 * TARGET_A


@pytest.mark.parametrize("rate_hz", [2, 4, 10])
@pytest.mark.parametrize("noise_a", [0.0, 3e-4])
def test_power_up_estimates_delay_of_at_least_one_refresh_period(rate_hz, noise_a, create_fake_bench):
    for seed in range(5):
        fake = create_fake_bench(SEPARATE_SUPPLY_OVERRIDES)
        SampledMeters(fake, rate_hz, noise_a, seed=seed, resolution_a=1e-5)
        power_up(fake.rails)
        assert 1 <= fake.rails.drain.meter.delay_s * rate_hz < 2


@pytest.mark.parametrize(
    ("noise_a", "overrides", "max_duration_s"), [(1e-5, {}, 1.0), (0.0, {"bench.bias.max_meter_period": "0 s"}, 1.7)]
)
def test_power_up_adds_no_delay_for_fast_meter(noise_a, overrides, max_duration_s, create_fake_bench):
    fake = create_fake_bench(overrides)
    SampledMeters(fake, 1000, noise_a, resolution_a=1e-7)
    power_up(fake.rails)
    assert fake.rails.drain.meter.delay_s == 0
    assert fake.clock.time_s < max_duration_s


def test_apply_bias_times_noise_free_fast_ammeter_only_once(fake):
    SampledMeters(fake, 1000, resolution_a=1e-3)
    bias = BiasController(fake.instruments, fake.rails, None)
    bias.apply_bias()
    first_duration_s = fake.clock.time_s
    setup = load_test_setup({"amplifier.drain.voltage": "24 V"})
    bias.target_rails = build_rails(setup.bench, setup.amplifier, fake.instruments)
    bias.apply_bias()
    assert bias.rails.drain.meter.delay_s < 0.03
    assert first_duration_s < 13
    assert fake.clock.time_s - first_duration_s < 4


@pytest.mark.parametrize("holds_voltage", [False, True])
@pytest.mark.parametrize("quiescent_gate_v", [-2.9, -2.925, -2.95, -2.975])
def test_power_up_does_not_overshoot_at_thermal_limit_of_slope(quiescent_gate_v, holds_voltage, fake):
    meters = SampledMeters(fake, 2, resolution_a=1e-3, holds_voltage=holds_voltage)
    fake.amplifier.compute_drain_current_a = lambda gate_v: (
        0.0125 * math.log1p(math.expm1(4) * math.exp((gate_v - quiescent_gate_v) / 0.026))
    )
    power_up(fake.rails)
    assert meters.highest_current_a < 1.1 * TARGET_A


def test_power_up_stops_when_slow_gate_voltmeter_shows_lost_bias(create_fake_bench):
    fake = create_fake_bench(SEPARATE_SUPPLY_OVERRIDES)
    fake.gate.voltage_readings_v = [0.0] * 3 + [5.0] * 5 + [4.0] * 2
    with pytest.raises(BenchFault, check=lambda error: error.code == BenchCode.GATE_BIAS_LOST):
        power_up(fake.rails)
    assert fake.drain.setpoint_v == 2.8


def test_power_up_rejects_pinch_off_reading_held_from_earlier_bias(fake):
    fake.gate.voltage_readings_v, fake.gate.forced_voltage_v = [5.0] * 10, 0.0
    with pytest.raises(BenchFault, check=lambda error: error.code == BenchCode.VOLTAGE_NOT_REACHED):
        power_up(fake.rails)
    assert not fake.drain.is_on


def test_power_up_adds_no_delay_for_slewing_output(fake):
    fake.drain.voltage_readings_v = [0.5, 1.0, 1.5, 2.0, 2.5]
    power_up(fake.rails)
    assert fake.rails.drain.meter.delay_s == 0


def test_power_up_stops_at_first_drain_step_when_slow_meter_shows_leakage(fake):
    SampledMeters(fake, 2, 3e-4)
    fake.amplifier.compute_drain_current_a = lambda gate_v: 0.3
    with pytest.raises(BenchFault) as raised:
        power_up(fake.rails)
    assert raised.value.code == BenchCode.NOT_PINCHED_OFF
    assert fake.drain.setpoint_v == 2.8


@pytest.mark.parametrize("noise_a", [0.0, 3e-4])
def test_power_up_tolerates_inrush_current_that_slow_meter_holds(noise_a, fake):
    meters = SampledMeters(fake, 2, noise_a)
    compute_current_a = fake.amplifier.compute_drain_current_a
    inrush_end_s = []

    def add_inrush(gate_v):
        if fake.drain.voltage_v == 21.0 and not inrush_end_s:
            inrush_end_s.append(fake.clock.time_s + 0.55)  # includes one conversion
        return 1.0 if inrush_end_s and fake.clock.time_s < inrush_end_s[0] else compute_current_a(gate_v)

    fake.amplifier.compute_drain_current_a = add_inrush
    power_up(fake.rails)
    assert meters.true_current_a == pytest.approx(TARGET_A, rel=0.04)


def test_measure_dc_power_uses_only_later_conversions(fake):
    SampledMeters(fake, 2)
    bias = BiasController(fake.instruments, fake.rails, None)
    bias.apply_bias()
    fake.amplifier.compute_drain_current_a = lambda gate_v: 0.3
    fake.drain.forced_voltage_v = 27.0
    assert bias.measure_dc_power().power_w == pytest.approx(8.1)


def test_apply_bias_keeps_meter_profile_when_quiescent_current_changes(fake):
    meters = SampledMeters(fake, 2, 3e-4)
    bias = BiasController(fake.instruments, fake.rails, None)
    bias.apply_bias()
    setup = load_test_setup({"amplifier.drain.quiescent_current": "80 mA"})
    bias.target_rails = build_rails(setup.bench, setup.amplifier, fake.instruments)
    bias.apply_bias()
    assert bias.is_applied
    assert meters.true_current_a == pytest.approx(0.08, rel=0.03)
    assert meters.highest_current_a < 1.05 * 0.08


def test_update_profile_assumes_slowest_meter_when_too_few_steps_are_timed():
    readings_a = [1e-5]
    profile = MeterProfile(is_voltage_held=True)
    observer = MeterObserver(profile, lambda: readings_a[-1], FakeClock(), MAX_REFRESH_PERIOD_S)
    for current_a in (0.0, 0.0, 1e-4, 1e-4, 0.0):  # the second and the fourth step time out
        readings_a.append(current_a)
        observer.read_new_current()
        observer.complete_step()
    observer.update_profile()
    assert profile.delay_s == MAX_REFRESH_PERIOD_S
