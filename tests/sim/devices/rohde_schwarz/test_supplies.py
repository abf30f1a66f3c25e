def test_hmp4040_output_needs_selection_and_general_switch(start_supply):
    supply = start_supply("hmp4040")
    assert supply.query("OUTP:SEL ON;STAT?;GEN?") == "0;0"
    assert supply.query("OUTP:GEN ON;STAT?;GEN?") == "1;1"


def test_hmp4040_fuse_trips_linked_output(bench):
    bench.enable_output(3, 1).enable_output(4, 1).apply_bias()
    bench.supply.execute("FUSE ON", "FUSE:LINK 3", "FUSE:LINK 4", "FUSE:UNL 4", "CURR 0.01")
    assert bench.supply.query("FUSE:TRIP?;LINK? 3;LINK? 4") == "1;1;0"
    assert [bench.supply.query(f"INST {channel};OUTP?") for channel in (1, 2, 3, 4)] == ["1", "0", "0", "1"]


def test_hmp4040_fuse_is_cleared_by_enabling_output(bench):
    bench.apply_bias().supply.execute("FUSE ON", "CURR 0.01", "CURR 1", "OUTP OFF")
    assert bench.supply.query("FUSE:TRIP?;:OUTP ON;FUSE:TRIP?") == "1;0"


def test_ngp_overvoltage_protection_must_be_armed(start_supply):
    supply = start_supply("ngp")
    supply.execute("VOLT:PROT 4", "VOLT 5", "OUTP ON")
    assert supply.query("VOLT:PROT:TRIP?;STAT ON;TRIP?") == "0;1"


def test_ngp_overpower_protection_trips_above_level(start_scpi_bench):
    supply = start_scpi_bench(supplies={"supply": "ngp"}).apply_bias().supply  # 1.4 W
    assert supply.query("POW:PROT:STAT ON;LEV 1.5;TRIP?;LEV 1.3;TRIP?") == "0;1"
