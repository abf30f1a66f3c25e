import itertools

import pytest

from labdpd.bench.safety.hardware_state import HardwareState, OutputState

OFF, UNKNOWN, PINCH_OFF, MANUAL = OutputState
BIAS_STATES = [*itertools.product((OFF, UNKNOWN), (OFF, UNKNOWN, PINCH_OFF)), (MANUAL, MANUAL)]
STATES = [
    HardwareState(rf=rf, drain=drain, gate=gate, failures=("CAUSE",))
    for rf in (OFF, UNKNOWN)
    for drain, gate in BIAS_STATES
]


def test_is_safe_only_when_every_controlled_output_is_off():
    safe_states = [(state.rf, state.drain, state.gate) for state in STATES if state.is_safe]
    assert safe_states == [(OFF, OFF, OFF), (OFF, MANUAL, MANUAL)]


def test_message_differs_for_every_state():
    assert len({state.message for state in STATES}) == len(STATES)


@pytest.mark.parametrize("state", STATES)
def test_message_gives_cause_and_recovery_command_only_when_unsafe(state):
    assert ("CAUSE" in state.message) is not state.is_safe
    assert ("labdpd safe-off" in state.message) is not state.is_safe
