from contextlib import nullcontext

import pytest

from labdpd_instruments.contract import ContractOptions, run_contract
from tests.support.driver_benches import (
    CARRIER_HZ,
    compute_power_dbm,
    compute_received_dbm,
    create_bench,
    create_connection,
    play_waveform,
)


@pytest.fixture
def run_simulated_contract():
    """Return a function that runs the contract on a simulated `model`, with every option that the role can use."""

    def run_checks(role, model, driver_class, *, has_tone=True, timeout_s=10.0, **options):
        has_tone = has_tone and role in ("analyzer", "power_sensor")
        with create_bench(role, model) as bench, play_waveform(bench) if has_tone else nullcontext():
            defaults = {
                "may_enable_outputs": True,
                "carrier_hz": CARRIER_HZ,
                "measure_output_dbm": lambda: compute_power_dbm(bench.compute_truth().input_samples),
                "tone_power_dbm": compute_received_dbm(bench) if has_tone else None,
                "tolerance_db": 0.1,
            }
            connection = create_connection(bench, role, timeout_s)
            return run_contract(driver_class, connection, ContractOptions(**defaults | options))

    return run_checks
