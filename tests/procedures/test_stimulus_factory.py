import numpy as np
import pytest

from labdpd.bench.factory import create_instruments
from labdpd.config.issues import SetupError
from labdpd.config.loader import load_setup
from labdpd.core.errors import InputError
from labdpd.dsp.power import compute_papr_db, compute_rms
from labdpd.procedures.codes import ProcedureCode
from labdpd.procedures.planning import load_plan
from labdpd.procedures.stimulus_factory import StimulusFactory
from labdpd_instruments.drivers.keysight.n9030a import N9030a
from labdpd_instruments.drivers.rohde_schwarz.smu200a import Smu200a
from tests.support.runs import list_codes
from tests.support.setups import FAST_RUN_OVERRIDES

FILE_LENGTH = 8192


class WidebandGenerator(Smu200a):
    def bandwidth_hz(self, sample_rate_hz):
        return 0.8 * sample_rate_hz if sample_rate_hz <= 600e6 else 0.0


class SmallMemoryGenerator(Smu200a):
    max_waveform_length = 5000


class SmallMemoryAnalyzer(N9030a):
    max_capture_length = 10_000


def create_factory(overrides):
    setup = load_setup("classj", overrides).setup
    return StimulusFactory(create_instruments(setup)), setup.signal


def build_pair(overrides):
    factory, settings = create_factory(overrides)
    return factory.build_pair(settings)


@pytest.fixture
def write_waveform(tmp_path, generate_noise):
    """Return a function that writes periodic noise in a 20 MHz channel, and returns the overrides that play it."""

    def write(sample_rate_hz, sample_count=FILE_LENGTH):
        np.save(tmp_path / "waveform.npy", 3 * generate_noise(sample_count, 18e6 / sample_rate_hz))
        return {"signal.file": str(tmp_path / "waveform.npy"), "signal.sample_rate": f"{sample_rate_hz / 1e6} MHz"}

    return write


@pytest.mark.parametrize(
    ("generator_model", "file_rate_hz", "expected_rate_hz"),
    [
        ("smu200a", 30.72e6, 92.16e6),
        ("smu200a", 100e6, 100e6),
        ("smu200a", 122.88e6, 92.16e6),
        (f"{__name__}:WidebandGenerator", 122.88e6, 122.88e6),
    ],
)
def test_file_is_resampled_only_if_driver_or_bandwidth_requires_it(
    generator_model, file_rate_hz, expected_rate_hz, write_waveform
):
    pair = build_pair(write_waveform(file_rate_hz) | {"bench.generator.model": generator_model})

    assert pair.validation.sample_rate_hz == expected_rate_hz
    assert len(pair.validation.samples) == FILE_LENGTH * expected_rate_hz / file_rate_hz
    assert (ProcedureCode.WAVEFORM_RESAMPLED in list_codes(pair.diagnostics)) == (expected_rate_hz != file_rate_hz)


@pytest.mark.parametrize("is_file", [True, False])
@pytest.mark.parametrize(
    "driver_override",
    [
        {"bench.generator.model": f"{__name__}:SmallMemoryGenerator"},
        {"bench.analyzer.model": f"{__name__}:SmallMemoryAnalyzer"},
    ],
)
def test_waveform_length_is_limited_by_third_party_driver(driver_override, is_file, write_waveform):
    overrides = write_waveform(92.16e6) if is_file else FAST_RUN_OVERRIDES

    with pytest.raises(InputError, match="5,000"):
        build_pair(overrides | driver_override)


def test_unplayable_file_rate_is_reported_on_resample_key(write_waveform):
    with pytest.raises(SetupError) as error:
        load_plan("classj", write_waveform(92.16e6) | {"signal.resample_to": "150 MHz"}, simulate=True)

    assert [issue.key for issue in error.value.issues] == ["signal.resample_to"]


def test_short_file_is_repeated_and_normalized(write_waveform):
    samples = build_pair(write_waveform(92.16e6, 1500)).validation.samples

    assert (len(samples), compute_rms(samples)) == (4500, pytest.approx(1))


def test_file_training_signal_has_same_spectrum_and_other_samples(write_waveform):
    factory, settings = create_factory(write_waveform(92.16e6))
    pair = factory.build_pair(settings)
    training, validation = pair.training.samples, pair.validation.samples

    np.testing.assert_allclose(np.abs(np.fft.fft(training)), np.abs(np.fft.fft(validation)), atol=1e-9)
    assert abs(np.vdot(training, validation)) < 0.1 * FILE_LENGTH
    assert factory.build_tracking_stimulus(settings, 0) is pair.training


def test_nr_stimuli_are_mutually_uncorrelated():
    factory, settings = create_factory(FAST_RUN_OVERRIDES)
    pair = factory.build_pair(settings)
    stimuli = [pair.training, pair.validation, *(factory.build_tracking_stimulus(settings, step) for step in range(2))]

    correlations = np.abs(np.corrcoef([stimulus.samples for stimulus in stimuli]))
    assert np.max(correlations - np.eye(4)) < 0.2


def test_crest_factor_reduction_applies_to_every_stimulus_and_preserves_reference():
    factory, settings = create_factory(FAST_RUN_OVERRIDES | {"signal.crest_factor": "8 dB"})
    pair = factory.build_pair(settings)

    assert list_codes(pair.diagnostics) == [ProcedureCode.CREST_FACTOR_REDUCED]
    for stimulus in (pair.training, pair.validation, factory.build_tracking_stimulus(settings, 0)):
        assert compute_papr_db(stimulus.samples) < 8.1 < compute_papr_db(stimulus.reference)
