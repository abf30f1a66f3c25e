import pytest

import labdpd
from tests.support.amplifiers import linearize_simulated_amplifier


@pytest.mark.slow
def test_warm_start_does_not_raise_weights_for_limit_that_next_update_meets():
    start = linearize_simulated_amplifier("doherty", 1, 26)[0].model
    limited, unlimited = (
        linearize_simulated_amplifier("doherty", 1, 31, start=start, limits=limits)[0]
        for limits in (labdpd.TrainingLimits(acpr_dbc=-57), None)
    )
    assert limited.history[2].acpr_dbc > -57 > limited.history[3].acpr_dbc
    assert limited.model.terms == unlimited.model.terms
