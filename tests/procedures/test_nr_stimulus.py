import hashlib

import numpy as np
import pytest

import labdpd
from labdpd.bench.codes import BenchCode
from labdpd.bench.factory import create_instruments
from labdpd.config.issues import SetupError
from labdpd.config.loader import load_setup
from labdpd.procedures.nr_stimulus import NrSource
from labdpd.procedures.planning import load_plan
from labdpd.procedures.stimulus_factory import StimulusFactory
from labdpd.signals.codes import SignalsCode
from labdpd.signals.stimulus import Stimulus
from tests.support.runs import BASELINE_ONLY, list_codes

NARROW_CARRIER = {"bandwidth": "5 MHz", "sample_rate": "23.04 MHz"}
TWO_CARRIERS = {"bandwidth": "5 MHz", "sample_rate": "46.08 MHz", "carrier_offsets": ["10 MHz", 0]}


def create_factory(keys):
    setup = load_setup("classj", {"signal": keys}).setup
    return StimulusFactory(create_instruments(setup)), setup.signal


@pytest.fixture(scope="module")
def reduced_pair():
    factory, settings = create_factory(TWO_CARRIERS | {"test_model": "tm3.1a", "duplex": "tdd", "crest_factor": "8 dB"})
    return factory.build_pair(settings)


def test_test_model_is_validated_whole_and_trained_on_short_burst(reduced_pair):
    training, validation = reduced_pair.training, reduced_pair.validation

    assert (training.duration_s, validation.duration_s) == pytest.approx((1.5e-3, 20e-3))
    assert training.duty_cycle == pytest.approx(validation.duty_cycle, abs=0.03)
    assert 7.95 < validation.papr_db <= 8
    assert validation.papr_db <= training.papr_db < 8.1
    assert (training.channel_plan, training.modulation) == (validation.channel_plan, "256qam")


def test_asymmetric_carriers_are_centered(reduced_pair):
    for stimulus in (reduced_pair.training, reduced_pair.validation):
        assert (stimulus.channel_plan.carrier_offsets_hz, stimulus.frequency_offset_hz) == ((-5e6, 5e6), 5e6)
    assert SignalsCode.CARRIER_OFFSET in list_codes(reduced_pair.diagnostics)


def test_stored_stimulus_demodulates_within_256qam_limit(reduced_pair, tmp_path):
    np.savez(tmp_path / "stimulus.npz", **reduced_pair.validation.to_arrays())
    with np.load(tmp_path / "stimulus.npz") as arrays:
        loaded = Stimulus.from_arrays(dict(arrays))

    assert (loaded.nr_signal.frame, loaded.frequency_offset_hz) == (reduced_pair.validation.nr_signal.frame, 5e6)
    assert [1 < result.evm_percent < 2.8 for result in loaded.demodulate_carriers(loaded.samples)] == [True, True]


@pytest.mark.parametrize(
    "keys", [{"test_model": "tm3.1"}, {"duplex": "tdd"}, {"test_model": "tm1.1", "crest_factor": "15 dB"}]
)
def test_short_stimuli_differ_and_reach_peak_of_frame(keys):
    factory, settings = create_factory(NARROW_CARRIER | keys)
    pair = factory.build_pair(settings)
    stimuli = [pair.training, *(factory.build_tracking_stimulus(settings, step) for step in range(2))]

    assert all(stimulus.papr_db >= pair.validation.papr_db for stimulus in stimuli)
    assert all(stimulus.duration_s <= 3e-3 < pair.validation.duration_s for stimulus in stimuli)
    assert np.max(np.abs(np.corrcoef([stimulus.samples for stimulus in stimuli])) - np.eye(3)) < 0.2


@pytest.mark.parametrize(("setup", "expected"), [("classj", "48c1ce42a35c"), ("doherty", "728a3f2e465f")])
def test_released_presets_keep_their_samples(setup, expected):
    plan = load_plan(setup, simulate=True)
    pair = plan.validator.stimuli.build_pair(plan.setup.signal)
    signs = np.concatenate([pair.training.samples, pair.validation.samples]).real > 0  # independent of rounding
    assert hashlib.sha256(signs.tobytes()).hexdigest()[:12] == expected


def test_frame_beyond_capture_memory_is_refused_before_it_is_built():
    keys = {"test_model": "tm1.1", "duplex": "tdd", "bandwidth": "5 MHz"}
    with pytest.raises(SetupError) as error:
        load_plan("classj", {"signal": keys | {"sample_rate": "100 MHz"}}, simulate=True)
    assert list_codes(error.value.issues) == [BenchCode.WAVEFORM_TOO_LONG]


@pytest.mark.parametrize("keys", [{"standard": "cw"}, {"standard": "two-tone", "tone_spacing": "1 MHz"}])
def test_tones_are_refused_in_planning(keys):
    with pytest.raises(SetupError) as error:
        load_plan("classj", {"signal": keys}, simulate=True)
    assert list_codes(error.value.issues) == [SignalsCode.UNMODULATED_SIGNAL]


@pytest.mark.slow
def test_run_builds_frame_once_and_recomputes_it_from_stored_files(tmp_path, monkeypatch):
    seeds = []
    generate_stimulus = NrSource.generate_stimulus
    monkeypatch.setattr(
        NrSource, "generate_stimulus", lambda self, seed: seeds.append(seed) or generate_stimulus(self, seed)
    )
    overrides = {"signal": TWO_CARRIERS | {"test_model": "tm3.1"}, "measurement.repeats": 1} | BASELINE_ONLY

    [row] = labdpd.run("classj", simulate=True, overrides=overrides, out=tmp_path / "run").rows
    [recomputed] = labdpd.load_run(tmp_path / "run", recompute=True).rows

    assert seeds == [1]
    assert [carrier["offset_hz"] for carrier in row["carriers"]] == [0, 10e6]
    assert recomputed["evm_percent"] == pytest.approx(row["evm_percent"])
