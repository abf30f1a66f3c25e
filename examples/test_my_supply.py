"""A template for running the contract tests on your own driver. Replace the simulator with yours."""

from examples.my_supply import MySupply
from labdpd_instruments.contract import ContractOptions, run_contract
from labdpd_instruments.interfaces import Connection
from labdpd_sim.bench import SimulatedBench
from labdpd_sim.config import BenchConfig


def test_my_supply_meets_contract() -> None:
    """No amplifier is wired to the simulated supply, so the checks may switch its outputs on."""
    with SimulatedBench(BenchConfig(gate=None, drain=None)) as simulator:
        connection = Connection("supply", simulator.addresses["supply"])
        results = run_contract(MySupply, connection, ContractOptions(may_enable_outputs=True))
    assert [result for result in results if result.status != "passed"] == []
