import numpy as np
import pytest

from labdpd.metrics import ChannelPlan


@pytest.fixture(scope="session")
def generate_tone():
    """Return a function that generates a unit tone at a sample rate of 100 MHz."""

    def generate(frequency_mhz, sample_count=10_000):
        return np.exp(2j * np.pi * frequency_mhz / 100 * np.arange(sample_count))

    return generate


@pytest.fixture(scope="session")
def channel_plan():
    return ChannelPlan(20e6, 18e6)
