"""A template for tests of your own setup. Installing labdpd registers the fixtures with pytest."""

import pyvisa


def test_small_predistorter_meets_acpr_target(simulated_bench):
    """Overrides apply to one run. Each row has the keys of `result.json`."""
    run = simulated_bench.run({"dpd.max_coefficients": 12})
    assert run.status == "passed"
    assert run.rows[-1]["acpr_upper_dbc"] < -52


def test_disconnected_cable_shuts_bench_down(start_simulated_bench):
    """`simulator.state` is the true hardware state, independent of what the instruments report."""
    bench = start_simulated_bench("doherty", {"simulation.faults": ["pulled_cable"]})
    assert bench.run().status == "fault"
    assert not bench.simulator.state.rf_on
    assert not bench.simulator.state.drain_on


def test_own_script_identifies_generator(simulated_bench):
    """Any VISA client can connect to the simulated instruments."""
    manager = pyvisa.ResourceManager("@py")
    with manager.open_resource(simulated_bench.addresses["generator"], read_termination="\n") as generator:
        assert "SMU200A" in generator.query("*IDN?")
