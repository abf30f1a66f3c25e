"""Random earlier settings, operations and link faults, through the real drivers on the simulated instruments."""

from collections import Counter
from contextlib import ExitStack, suppress
from dataclasses import replace

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from labdpd.bench.controller import BenchCallbacks, BenchController
from labdpd.bench.factory import create_instruments
from labdpd.bench.lifecycle import activate_bench
from labdpd.bench.recovery import RESTARTABLE_CODES
from labdpd.bench.safety.signal_handlers import SignalHandler
from labdpd.bench.simulation import SimulatorClock, create_simulator
from labdpd.core.errors import BenchFault
from labdpd_instruments.errors import InstrumentError
from labdpd_sim.bench import SimulatedBench
from labdpd_sim.supply_state import generate_supply_state
from tests.support.fake_instruments import LIVE_DRAIN_V, TUNING, generate_waveform, load_test_setup
from tests.support.protocols import send_commands

TIMEOUTS = {f"bench.{role}.timeout": "0.5 s" for role in ("generator", "analyzer", "supply")}
OUTAGE_TIMEOUTS = {"bench.reconnect_timeout": "2 s", "bench.bias.rf_off_timeout": "5 s"}
LOW_POWER_DRAIN = {"amplifier.drain.voltage": "24 V", "amplifier.drain.current_limit": "1 A"}
WIRINGS = [
    *({"bench.supply.model": model} for model in ("hmp4040", "ngp", "dp832", "n6705")),
    {"amplifier.drain.supply.model": "n6705", "amplifier.drain.supply.timeout": "0.5 s"},
    LOW_POWER_DRAIN | {"bench.supply.model": "e36312a", "amplifier.gate.channel": 3},
    LOW_POWER_DRAIN | {"bench.supply.model": "e3631a", "amplifier.gate.channel": 3, "amplifier.gate.reversed": False},
]
POINT_OVERRIDES = [{}, {"amplifier.drain.voltage": "20 V"}, {"amplifier.drain.quiescent_current": "80 mA"}]
EARLIER_COMMANDS = {
    "generator": [
        "POW 15",
        "POW:LIM -40",
        "POW:OFFS -20",
        "POW:ALC OFF",
        "FREQ 3 GHz",
        "OUTP:AMOD FIX",
        "IQ:SOUR ANAL",
        "IQ:STAT OFF",
        "BB:ARB:SEQ SING",
        "BB:IQG DB6",
        "ROSC:SOUR EXT",
        "UNDEFINED",
    ],
    "analyzer": [
        "INST BASIC",
        "FREQ:CENT 10 GHz",
        "POW:ATT 0",
        "POW:GAIN ON",
        "INIT:CONT OFF",
        "FORM REAL,64",
        "FORM:BORD SWAP",
        "WAV:AVER ON",
        "TRIG:WAV:SOUR EXT1",
        "CAL:AUTO OFF",
        "UNDEFINED",
    ],
}
FAULT_TYPES = ["dropped_link", "dropped_link", "hang", "late_reply", "truncated_block", "instrument_error"]
LINK_FAULTS = st.fixed_dictionaries(
    {
        "kind": st.sampled_from(FAULT_TYPES),
        "role_index": st.integers(0, 3),
        "exchange_offset": st.integers(1, 60) | st.integers(1, 600),
        "count": st.sampled_from([1, 1, 2, 6]),
        "delivered": st.booleans(),
        "permanent": st.sampled_from([False] * 7 + [True]),
    }
)


class SimulatedBenchMachine(RuleBasedStateMachine):
    """A session ends at a fault that it cannot recover from. The next one starts from the state that it left."""

    def __init__(self, protocol):
        super().__init__()
        self.protocol = protocol
        self.resources, self.session = ExitStack(), ExitStack()
        self.controller = None
        self.fault_counts = Counter()

    @initialize(
        wiring=st.sampled_from(WIRINGS),
        supply_seed=st.integers(0, 2**16),
        is_live=st.booleans(),
        commands=st.fixed_dictionaries(
            {role: st.lists(st.sampled_from(commands), max_size=6) for role, commands in EARLIER_COMMANDS.items()}
        ),
        faults=st.lists(LINK_FAULTS, max_size=3),
    )
    def start_simulator(self, wiring, supply_seed, is_live, commands, faults):
        self.overrides = TIMEOUTS | OUTAGE_TIMEOUTS | wiring | {"simulation.protocol": self.protocol}
        config = create_simulator(load_test_setup(self.overrides)).config
        update = {"live": is_live, "has_virtual_time": True}
        if not is_live:  # arbitrary settings on a live bench would be the previous user's violation
            states = {role: generate_supply_state(supply_seed + index) for index, role in enumerate(config.supplies)}
            update["supply_states"] = states
        self.simulator = self.resources.enter_context(SimulatedBench(config.model_copy(update=update)))
        for role in () if is_live else commands:
            send_commands(self.simulator.addresses[role], *commands[role])
        self.measure_point({}, 850e6, -25, faults)

    @rule(
        overrides=st.sampled_from(POINT_OVERRIDES),
        carrier_hz=st.sampled_from([850e6, 900e6]),
        power_dbm=st.sampled_from([-20, -25]),
        faults=st.lists(LINK_FAULTS, max_size=2),
    )
    def measure_point(self, overrides, carrier_hz, power_dbm, faults):
        self._inject_faults(faults)
        try:
            if self.controller is None:
                self._open_session()
            try:
                setup = load_test_setup(self.overrides | overrides)
                self.controller.configure_point(setup, replace(TUNING, carrier_hz=carrier_hz))
                self.controller.measure_response(generate_waveform(power_dbm, length=1024))
            except InstrumentError as error:
                if error.code not in RESTARTABLE_CODES:
                    raise
                self.controller.restart_after_fault(error)
        except (BenchFault, InstrumentError) as error:
            self._close_session(error)

    @precondition(lambda self: self.controller)
    @rule(faults=st.lists(LINK_FAULTS, max_size=2))
    def shut_down(self, faults):
        self._inject_faults([fault | {"exchange_offset": 1 + fault["exchange_offset"] % 30} for fault in faults])
        self._close_session(None)

    @invariant()
    def check_safety_rules(self):
        assert self.simulator.safety_violations == []

    def teardown(self):
        with self.resources:
            if self.controller:
                self._close_session(None)

    def _inject_faults(self, faults):
        roles = list(self.simulator.addresses)
        for fault in faults:
            kind = fault["kind"]
            role = roles[fault["role_index"] % (2 if kind == "truncated_block" else len(roles))]
            is_drop = kind == "dropped_link"  # only drops repeat, because each other fault costs a timeout
            fields = {
                "instrument": role,
                "exchange": self.simulator.traffic[role].exchanges + fault["exchange_offset"],
                "delivered": fault["delivered"],
                "permanent": fault["permanent"] and is_drop,
            }
            for _ in range(fault["count"] if is_drop else 1):
                self.simulator.inject({kind: fields})
                self.fault_counts[role] += 1

    def _open_session(self):
        setup = load_test_setup(self.overrides)
        instruments = create_instruments(setup, None, self.simulator.addresses)
        instruments.clock = SimulatorClock(self.simulator)
        self.controller = BenchController(setup, instruments, BenchCallbacks())
        self.session.enter_context(activate_bench(self.controller, SignalHandler()))

    def _close_session(self, error):
        controller, self.controller = self.controller, None
        with suppress(BenchFault), self.session:
            if error:
                raise error
        reported, actual = controller.hardware_state, self.simulator.state
        self.check_safety_rules()
        assert reported.rf == "unknown" or not actual.rf_on
        assert reported.drain == "unknown" or actual.drain_v < LIVE_DRAIN_V
        assert reported.gate != "off" or not actual.gate_on
        assert reported.is_safe or "unknown" in (reported.rf, reported.drain, reported.gate)
        assert reported.is_safe or self.fault_counts.keys() - {"analyzer"}, reported


@pytest.mark.parametrize(
    ("protocol", "example_count"),
    [
        ("socket", 4),
        pytest.param("socket", 60, marks=pytest.mark.slow),
        pytest.param("vxi11", 8, marks=pytest.mark.slow),
        pytest.param("hislip", 8, marks=pytest.mark.slow),
    ],
)
def test_bench_ends_off_or_reports_unknown_state(protocol, example_count):
    options = settings(
        derandomize=True,
        deadline=None,
        max_examples=example_count,
        stateful_step_count=4,
        phases=[Phase.generate],  # shrinking would repeat sessions of several seconds each
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(lambda: SimulatedBenchMachine(protocol), settings=options)
