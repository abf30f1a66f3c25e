from typing import get_args

import pytest
from pydantic import ValidationError

from labdpd_sim.config import AmplifierName, BenchConfig, SupplyModel
from labdpd_sim.physics.amplifiers import AMPLIFIERS
from labdpd_sim.registry import SUPPLIES


@pytest.mark.parametrize(("names", "registry"), [(AmplifierName, AMPLIFIERS), (SupplyModel, SUPPLIES)])
def test_config_names_match_registry(names, registry):
    assert set(get_args(names)) == set(registry)


@pytest.mark.parametrize(
    "fields",
    [
        {"gate": None},
        {"gate": {"channel": 2}},
        {"drain": {"channel": 5}},
        {"drain": {"supply": "other", "channel": 2}},
        {"ports": {"other": 0}},
        {"faults": [{"hang": {"instrument": "other"}}]},
    ],
    ids=str,
)
def test_bench_config_rejects_invalid_wiring(fields):
    with pytest.raises(ValidationError):
        BenchConfig(**fields)
