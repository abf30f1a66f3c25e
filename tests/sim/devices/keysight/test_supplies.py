import pytest

from labdpd_sim.physics.violations import ViolationCode


def test_e3631a_switches_all_outputs_together(start_supply):
    assert start_supply("e3631a").query("INST P6V;OUTP ON;INST N25V;OUTP?") == "1"


def test_e3631a_negative_rail_tracks_positive_rail(start_supply):
    supply = start_supply("e3631a")
    supply.execute("INST:NSEL 2", "VOLT 20", "OUTP:TRAC ON", "OUTP ON", "INST:NSEL 3")
    assert supply.query_number("MEAS:VOLT?") == pytest.approx(-20, abs=0.01)


def test_e3631a_disabled_output_has_opposite_polarity(start_supply):
    assert start_supply("e3631a").query_number("INST N25V;MEAS:VOLT?") == pytest.approx(0.5, abs=0.01)


@pytest.mark.parametrize(("model", "expected"), [("e3632a", "P15V;15.45"), ("e3634a", "P25V;25.75")])
def test_dual_range_supply_needs_high_range_for_28_v(start_supply, model, expected):
    supply = start_supply(model)
    assert supply.try_command("VOLT 28") == -222
    supply.execute("VOLT:RANG HIGH", "VOLT 28", "VOLT:RANG LOW")
    assert supply.query("VOLT:RANG?;:VOLT?") == expected


@pytest.mark.parametrize(("message", "expected"), [("*CLS", "2"), ("VOLT:PROT 9", "512"), ("CURR:PROT 0.04", "1024")])
def test_e3632a_status_reports_tripped_protection(start_scpi_bench, message, expected):
    bench = start_scpi_bench(
        supplies={"supply": "hmp4040", "drain_supply": "e3632a"}, drain={"supply": "drain_supply", "channel": 1}
    )
    bench.enable_output(1, 2.9).drain_supply.execute("VOLT 10", "OUTP ON", message)
    assert bench.drain_supply.query("STAT:QUES:COND?") == expected


@pytest.fixture
def n6705_bench(start_scpi_bench):
    bench = start_scpi_bench(supplies={"supply": "n6705"})
    bench.supply.execute("VOLT 2.9,(@1)", "VOLT 28,(@2)")
    return bench


@pytest.mark.parametrize(("delay_s", "expected"), [(0.1, []), (0, [ViolationCode.DRAIN_WITHOUT_GATE])])
def test_n6705_delays_sequence_outputs(n6705_bench, delay_s, expected):
    n6705_bench.supply.execute(f"OUTP:DEL:RISE {delay_s},(@2)", "OUTP ON,(@1,2)")
    assert n6705_bench.drain_violation_codes() == expected


def test_n6705_status_reports_regulation_mode(n6705_bench):
    n6705_bench.supply.execute("CURR 0.01,(@2)", "OUTP ON,(@1)", "OUTP ON,(@2)")
    assert n6705_bench.supply.query("STAT:OPER:COND? (@1:3)") == "1,2,4"


def test_n6705_overcurrent_protection_latches_until_cleared(n6705_bench):
    supply = n6705_bench.supply
    supply.execute("CURR 0.01,(@2)", "CURR:PROT:STAT ON,(@2)", "OUTP ON,(@1)", "OUTP ON,(@2)", "CURR 1,(@2)")
    assert supply.query("STAT:QUES:COND? (@2);:OUTP? (@2)") == "2;1"
    assert supply.query("OUTP:PROT:CLE (@2);:STAT:OPER:COND? (@2)") == "1"
