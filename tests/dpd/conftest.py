import numpy as np
import pytest

from labdpd.dpd.evaluation import DpdEvaluator, Observation
from labdpd.identification.frequency_weighting import FrequencyWeighting
from labdpd.metrics.acpr import Acpr
from labdpd.signals.channel_plan import ChannelPlan


@pytest.fixture
def x(generate_noise):
    """A periodic training signal of unit power that fills an 18 MHz channel at 100 MHz."""
    return generate_noise(4000, 0.18)


@pytest.fixture
def compress():
    """A memoryless amplifier with a gain of 10, soft compression and AM/PM. Its output saturates at 50."""
    return lambda drive: 10 * drive / np.sqrt(1 + abs(drive / 5) ** 2) * np.exp(0.02j * abs(drive) ** 2)


@pytest.fixture
def evaluator(x):
    """An evaluator of `x` without frequency weighting."""
    return DpdEvaluator(
        x=x,
        reference=x,
        sample_rate_hz=100e6,
        channel_plan=ChannelPlan(20e6, 18e6),
        weighting=FrequencyWeighting(np.zeros(1), np.ones(1)),
        periodic=True,
    )


@pytest.fixture
def build_observation(x):
    """Returns a function that builds an observation with the specified metrics."""

    def build(nmse_db=-30.0, acpr_dbc=-40.0, level_error_db=0.0, cost_db=None):
        return Observation(
            drive=x,
            output=x,
            valid_range=range(len(x)),
            nmse_db=nmse_db,
            acpr=Acpr(acpr_dbc, acpr_dbc),
            error_db=nmse_db,
            adjacent_error_db=acpr_dbc,
            weighted_error=0.0,
            level_error_db=level_error_db,
            cost_db=nmse_db if cost_db is None else cost_db,
        )

    return build
