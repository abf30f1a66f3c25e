def test_dp832_addresses_channel_by_suffix_or_parameter(start_supply):
    supply = start_supply("dp832")
    supply.execute("SOUR2:VOLT 12", "OUTP CH2,ON")
    assert supply.query("VOLT?;:SOUR2:VOLT?") == "0;12"
    assert supply.query("OUTP?;OUTP? CH2;:OUTP:MODE? CH1;MODE? CH2") == "OFF;ON;UR;CV"


def test_dp832_protection_is_shared_by_both_subsystems(start_supply):
    supply = start_supply("dp832")
    supply.execute("OUTP:OVP:VAL CH2,4", "OUTP:OVP CH2,ON", "SOUR2:VOLT 5", "OUTP CH2,ON")
    assert supply.query("SOUR2:VOLT:PROT:LEV?;TRIP?;:OUTP:OVP:QUES? CH2;QUES? CH1") == "4;YES;YES;NO"
