"""Random sequences of operations and faults. `FakeBench` checks the safety rules after every single command."""

from contextlib import ExitStack, suppress
from dataclasses import replace

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

from labdpd.bench.lifecycle import activate_bench
from labdpd.bench.rf.drive_limiter import DriveLimitError
from labdpd.bench.safety.signal_handlers import SignalHandler
from labdpd.core.errors import BenchFault, PowerUnreachableError
from labdpd_instruments.errors import InstrumentError
from tests.support.fake_instruments import (
    LIVE_DRAIN_V,
    SEPARATE_SUPPLY_OVERRIDES,
    TUNING,
    FakeBench,
    generate_waveform,
    load_test_setup,
)

POINT_OVERRIDES = [{}, {"amplifier.drain.voltage": "20 V"}, {"amplifier.drain.quiescent_current": "80 mA"}]
WIRINGS = [({}, False), ({}, True), (SEPARATE_SUPPLY_OVERRIDES, False)]
SHUTDOWN_STEP_COUNT = 6
FAILING_METHODS = [None, "set_rf", "set_level", "load", "capture", "set_voltage", "set_output", "measure_voltage"]


class BenchMachine(RuleBasedStateMachine):
    """Each session ends at its first fault. The next one starts from the hardware state that it left."""

    def __init__(self):
        super().__init__()
        self.fake = self.controller = None
        self.session = ExitStack()

    @initialize(wiring=st.sampled_from(WIRINGS), is_live=st.booleans())
    def create_hardware(self, wiring, is_live):
        self.wiring_overrides, shared_output = wiring
        self.fake = FakeBench(self.wiring_overrides, shared_output=shared_output)
        if is_live:
            self.fake.force_outputs_on()

    @rule(
        role_index=st.integers(0, 3),
        method=st.sampled_from(FAILING_METHODS),
        count=st.sampled_from([1, 3, 4, 1000]),
        skip_count=st.integers(0, 3) | st.integers(0, 150),
        is_executed=st.booleans(),
    )
    def inject_link_failure(self, role_index, method, count, skip_count, is_executed):
        roles = list(self.fake.instruments.by_role)
        role = roles[min(role_index, len(roles) - 1)]
        self.fake.inject_failure(role, method, count=count, skip_count=skip_count, is_executed=is_executed)

    @rule(
        fault=st.sampled_from(
            [
                ("amplifier", "leakage_a", 0.5),
                ("amplifier", "oscillation_dbm", 20.0),
                ("amplifier", "gain_db", 30.0),
                ("drain", "forced_state", "tripped"),
                ("gate", "forced_state", "current limit"),
            ]
        )
    )
    def inject_hardware_fault(self, fault):
        component, attribute, value = fault
        setattr(getattr(self.fake, component), attribute, value)

    @rule()
    def clear_faults(self):
        self.fake.failures.clear()
        self.fake.amplifier = type(self.fake.amplifier)()
        self.fake.drain.forced_state = self.fake.gate.forced_state = None

    @rule(
        overrides=st.sampled_from(POINT_OVERRIDES),
        carrier_hz=st.sampled_from([850e6, 900e6]),
        power_dbm=st.sampled_from([-20, -30, -3]),
        seed=st.integers(1, 2),
    )
    def measure_point(self, overrides, carrier_hz, power_dbm, seed):
        try:
            if self.controller is None:
                self.controller = self.fake.create_controller()
                self.session.enter_context(activate_bench(self.controller, SignalHandler()))
            setup = load_test_setup(self.wiring_overrides | overrides)
            self.controller.configure_point(setup, replace(TUNING, carrier_hz=carrier_hz))
            with suppress(DriveLimitError, PowerUnreachableError):
                self.controller.measure_response(generate_waveform(power_dbm, seed=seed, length=512))
        except (BenchFault, InstrumentError) as error:
            self._close_session(error)

    @rule(failing_steps=st.sets(st.integers(0, SHUTDOWN_STEP_COUNT - 1)), count=st.sampled_from([1, 3, 1000]))
    def shut_down(self, failing_steps, count):
        if self.controller is None:  # otherwise few sequences would reach a shutdown from a driven amplifier
            self.clear_faults()
            self.measure_point({}, 850e6, -30, 1)
        gate, drain = self.fake.rails.gate, self.fake.rails.drain
        steps = [
            ("generator", "set_rf", (False,)),
            (gate.role, "set_voltage", (gate.channel, 5.0)),
            (drain.role, "set_voltage", (drain.channel, 0.0)),
            (drain.role, "measure_voltage", (drain.channel,)),
            (drain.role, "set_output", (drain.channel, False)),
            (gate.role, "set_output", (gate.channel, False)),
        ]
        for index in sorted(failing_steps):
            self.fake.inject_failure(*steps[index], count=count)
        self._close_session(None)

    @invariant()
    def check_safety_rules(self):
        assert self.fake.violations == []

    def teardown(self):
        if self.controller:
            self._close_session(None)
            self.check_safety_rules()

    def _close_session(self, error):
        fake, controller = self.fake, self.controller
        self.controller = None
        with suppress(BenchFault), self.session:
            if error:
                raise error
        state = controller.hardware_state
        assert state.rf != "off" or not fake.generator.is_rf_on
        assert state.drain != "off" or fake.drain.voltage_v < LIVE_DRAIN_V
        assert state.gate != "off" or not fake.gate.is_on
        assert state.gate != "pinch_off" or fake.gate.setpoint_v == 5.0
        assert not state.is_safe or fake.is_off
        assert state.is_safe or fake.failures


TestBenchMachine = BenchMachine.TestCase
TestBenchMachine.settings = settings(derandomize=True, deadline=None, max_examples=100, stateful_step_count=20)
