import pytest

from labdpd_instruments.registry import ANALYZERS, GENERATORS, POWER_SENSORS, SUPPLIES

REGISTRIES = {"generator": GENERATORS, "analyzer": ANALYZERS, "power_sensor": POWER_SENSORS, "supply": SUPPLIES}
FAST_MODELS = ("n5182b", "fsw", "nrp", "e3631a")  # one per role; all others are marked slow
ROLES_AND_MODELS = [
    pytest.param(role, model, marks=[] if model in FAST_MODELS else [pytest.mark.slow])
    for role, drivers in REGISTRIES.items()
    for model in drivers
]


@pytest.mark.parametrize(("role", "model"), ROLES_AND_MODELS)
def test_contract_passes_for_built_in_driver(role, model, run_simulated_contract):
    results = run_simulated_contract(role, model, REGISTRIES[role][model])
    assert [result for result in results if result.status == "failed"] == []
    skipped_names = [result.name for result in results if result.status == "skipped"]
    assert skipped_names == (["zeroing"] if role == "power_sensor" else [])


@pytest.mark.parametrize("model", POWER_SENSORS)
def test_contract_zeroes_sensor_without_tone(model, run_simulated_contract):
    results = run_simulated_contract("power_sensor", model, POWER_SENSORS[model], has_tone=False)
    assert {result.name: result.status for result in results if result.status != "passed"} == {
        "measured_tone": "skipped"
    }
