import time

import pytest

from labdpd_sim.config import BenchConfig
from labdpd_sim.physics.violations import ViolationCode
from labdpd_sim.supply_state import generate_supply_state


@pytest.fixture
def start_supply(start_scpi_bench):
    """Return a function that connects to an unloaded supply, with the fields of a `SupplyState`."""

    def start(model, **state):
        fields = {"gate": None, "drain": None, "has_virtual_time": True}
        return start_scpi_bench(supplies={"supply": model}, supply_states={"supply": state}, **fields).supply

    return start


@pytest.mark.parametrize(
    ("model", "follower", "disable_command"),
    [
        ("dp832", 1, "OUTP:TRAC CH2,OFF"),
        ("ngp", 1, "TRAC:GEN 0"),
        ("ngp", 4, "TRAC:CH4 0"),
        ("e36312a", 3, "OUTP:TRAC OFF"),
    ],
)
def test_tracking_copies_setpoint_until_disabled(model, follower, disable_command, start_supply):
    supply = start_supply(model, is_tracking=True)
    supply.execute("INST:NSEL 2", "VOLT 5", disable_command, "VOLT 7", f"INST:NSEL {follower}")
    assert supply.query_number("VOLT?") == 5


@pytest.mark.parametrize(
    ("model", "state", "disable_command", "expected"),
    [
        ("e36312a", {"has_coupled_outputs": True}, "OUTP:COUP:CHAN NONE", "1,1,1"),
        ("e36312a", {"is_paired": True}, "OUTP:PAIR OFF", "0,1,1"),
        ("n6705", {"has_coupled_outputs": True}, "OUTP:COUP OFF", "1,1,1"),
    ],
)
def test_coupled_outputs_switch_together_until_disabled(model, state, disable_command, expected, start_supply):
    supply = start_supply(model, **state)
    assert supply.query("OUTP ON,(@2);:OUTP? (@1:3)") == expected
    supply.execute("OUTP OFF,(@2)", disable_command)
    assert supply.query("OUTP ON,(@2);:OUTP? (@1:3)") == "0,1,0"


def test_coupled_protection_removes_gate_bias(start_scpi_bench):
    bench = start_scpi_bench(supplies={"supply": "n6705"}, supply_states={"supply": {"has_coupled_protection": True}})
    bench.supply.execute("VOLT 2.9,(@1)", "VOLT 28,(@2)", "OUTP ON,(@1)", "OUTP ON,(@2)", "VOLT:PROT 20,(@2)")
    assert bench.supply.query("STAT:QUES:COND? (@1,2)") == "2048,1"
    assert bench.drain_violation_codes() == [ViolationCode.DRAIN_WITHOUT_GATE]


def test_watchdog_latches_outputs_off_until_cleared(start_supply):
    supply = start_supply("n6705", watchdog_timeout_s=0.1)
    supply.execute("OUTP ON,(@1)")
    time.sleep(0.15)
    assert supply.query("OUTP:PROT:WDOG OFF;:OUTP? (@1);:STAT:OPER:COND? (@1);:STAT:QUES:COND? (@1)") == "1;4;2048"
    assert supply.query("OUTP:PROT:CLE (@1);:STAT:OPER:COND? (@1)") == "1"


def test_turn_on_delay_and_ramp_shape_output(start_supply):
    supply = start_supply("ngp", channels={1: {"turn_on_delay_s": 0.02, "ramp_duration_s": 0.02}})
    supply.write("VOLT 8;OUTP ON")
    readings_v = [supply.query_number("MEAS:VOLT?") for _ in range(9)]  # 5 ms apart
    assert readings_v == pytest.approx([0, 0, 0, 0, 2, 4, 6, 8, 8], abs=0.01)


def test_channel_state_sets_protections_and_latched_trip(start_supply):
    supply = start_supply("ngp", selected_channel=3, channels={3: {"protection_ratio": 0, "is_tripped": True}})
    assert supply.query("INST:NSEL?;:VOLT:PROT:LEV?;STAT?;TRIP?;:FUSE?") == "3;0;1;1;1"


def test_only_bipolar_module_accepts_negative_voltage(start_supply):
    supply = start_supply("n6705", bipolar_channels={1})
    assert [supply.try_command(f"VOLT -5,(@{channel})") for channel in (1, 2)] == [0, -222]


def test_message_is_lost_within_minimum_interval(start_supply):
    supply = start_supply("hmp4040", min_message_interval_s=0.2)
    time.sleep(0.2)
    supply.write("VOLT 1\nVOLT 2")
    time.sleep(0.3)
    assert supply.query("VOLT?") == "1"


def test_unsupported_header_is_rejected(start_supply):
    assert start_supply("hmp4040", unsupported_headers=["FUSE"]).try_command("FUSE OFF") == -113


def test_generate_supply_state_depends_only_on_seed():
    assert generate_supply_state(1) == generate_supply_state(1) != generate_supply_state(2)


def test_config_rejects_state_of_unknown_supply():
    with pytest.raises(ValueError, match="gate_supply"):
        BenchConfig(supply_states={"gate_supply": {}})
