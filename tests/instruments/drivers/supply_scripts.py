"""Transcript fragments and assertions that the supply tests share."""

SELECT = "INST:NSEL 1"


def expect_channel_change(channel=1, header="INST:NSEL"):
    return [f"{header} {channel}", (f"{header}?", str(channel))]


def assert_powers_up_into_current_limit(supply):
    """Set channel 1 to 5 V and switch it on. The transcript must report 50 mA in constant-current mode."""
    supply.set_voltage(1, 5)
    supply.set_output(1, on=True)
    assert supply.measure_current(1) == 0.05
    assert supply.state(1) == "current limit"
