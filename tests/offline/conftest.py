from types import SimpleNamespace

import numpy as np
import pytest

import labdpd
from labdpd.dsp.resampling import resample
from labdpd_sim.direct import DirectBench
from tests.support.amplifiers import SAMPLE_RATE_HZ, generate_nr_signal
from tests.support.example_model import create_example_model


@pytest.fixture
def model():
    return create_example_model()


@pytest.fixture
def save_recordings(tmp_path):
    """Return a function that saves an input and an output as .npy files and returns their paths."""

    def save(x, y):
        np.save(tmp_path / "x.npy", x)
        np.save(tmp_path / "y.npy", y)
        return tmp_path / "x.npy", tmp_path / "y.npy"

    return save


@pytest.fixture(scope="session")
def doherty_recordings(tmp_path_factory):
    """Return a simulated Doherty's input as .wv, its output as iq-tar at another rate, and the .wv's full scale."""
    directory = tmp_path_factory.mktemp("doherty")
    x = 0.09 * generate_nr_signal(7).samples
    y = resample(np.resize(DirectBench("doherty", SAMPLE_RATE_HZ)(x), 60_000), SAMPLE_RATE_HZ, 100e6)
    labdpd.write(directory / "y.iq.tar", labdpd.Waveform(y, 100e6))
    full_scale = labdpd.write(directory / "x.wv", labdpd.Waveform(x, SAMPLE_RATE_HZ))
    return SimpleNamespace(input_path=directory / "x.wv", output_path=directory / "y.iq.tar", full_scale=full_scale)
