import numpy as np
import pytest

from labdpd.results.run_directory import RunDirectory
from labdpd.signals.channel_plan import ChannelPlan
from labdpd.signals.stimulus import Stimulus
from tests.results.builders import build_manifest


@pytest.fixture
def directory(tmp_path):
    with RunDirectory.create(
        tmp_path / "run", build_manifest({"limits.nmse": "-40 dB", "limits.evm": "2 %"})
    ) as run_directory:
        yield run_directory


@pytest.fixture
def stimulus(generate_noise):
    """Periodic noise of unit power that occupies 1/8 of the sample rate."""
    samples = generate_noise(8192, 1 / 8)
    return Stimulus(
        samples=samples,
        reference=samples,
        sample_rate_hz=80e6,
        channel_plan=ChannelPlan(12e6, 10e6, 10e6),
        active_mask=np.ones(8192, bool),
    )
