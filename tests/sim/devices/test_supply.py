import pytest

from labdpd_sim.registry import SUPPLIES


@pytest.mark.parametrize("model", SUPPLIES)
def test_supply_identifies_its_model(start_supply, model):
    assert start_supply(model).query("*IDN?").split(",")[1].startswith(model.upper())


@pytest.mark.parametrize("model", sorted(set(SUPPLIES) - {"n6705"}))
def test_supply_outputs_setpoint_until_reset(start_supply, model):
    supply = start_supply(model)
    supply.execute("VOLT 5", "OUTP ON")
    assert supply.query_number("MEAS:VOLT?") == pytest.approx(5, abs=1e-3)
    assert supply.query("*RST;VOLT?;OUTP?") in ("0;0", "0;OFF")


def test_channel_list_addresses_several_outputs(start_supply):
    supply = start_supply("n6705")
    supply.execute("VOLT 5,(@1, 3:4)")
    assert supply.query("VOLT? (@1:4)") == "5,0,5,5"


def test_channel_list_changes_no_output_if_one_rejects_value(start_supply):
    supply = start_supply("e36312a")
    assert supply.try_command("VOLT 10,(@2,1)") == -222
    assert supply.query("VOLT? (@1,2)") == "0,0"


@pytest.mark.parametrize(
    ("model", "message", "expected"),
    [
        ("hmp4040", "VOLT 40", -222),
        ("hmp4040", "INST CH1", -224),
        ("hmp4040", "SOUR2:VOLT 1", -114),
        ("e3631a", "OUTP OFF,(@1)", -108),
        ("n6705", "VOLT 1", -109),
        ("n6705", "VOLT 1,(@5)", -222),
        ("n6705", "VOLT 1,(@1,x)", -102),
        ("n6705", "VOLT 1,(@2:1)", -102),
    ],
)
def test_supply_rejects_invalid_command(start_supply, model, message, expected):
    assert start_supply(model).try_command(message) == expected


@pytest.mark.parametrize(
    ("model", "name", "expected"),
    [("hmp4040", "OUT3", "3;OUTP3"), ("ngp", "OUTP2", "2;2"), ("e36312a", "P25V", "2;CH2")],
)
def test_channel_selection_accepts_aliases(start_supply, model, name, expected):
    assert start_supply(model).query(f"INST {name};:INST:NSEL?;SEL?") == expected


def test_channel_status_reports_regulation_mode(bench):
    bench.enable_output(1, 2.9).enable_output(2, 28, 0.01)
    assert [bench.supply.query(f"STAT:QUES:INST:ISUM{channel}:COND?") for channel in (1, 2, 3)] == ["2", "1", "0"]


@pytest.mark.parametrize("model", ["e3632a", "e36312a", "hmp4040"])
def test_overvoltage_protection_latches_until_cleared(start_supply, model):
    supply = start_supply(model)
    supply.execute("VOLT:PROT 4", "VOLT 5", "OUTP ON", "VOLT 3")
    assert supply.query("OUTP?;VOLT:PROT:TRIP?") == "0;1"
    assert supply.query("VOLT:PROT:CLE;TRIP?;:OUTP?") == "0;1"
