"""The waveforms, frequencies and reduced setup of a characterization."""

import numpy as np
import pytest

import labdpd
from labdpd.bench.codes import BenchCode
from labdpd.config.loader import load_setup
from labdpd.procedures.characterization.procedure import reduce_setup
from labdpd.procedures.characterization.tone_plan import (
    build_cw_signal,
    build_two_tone_signal,
    list_frequencies_hz,
    list_retuning_offsets_hz,
)
from tests.support.characterization import write_loss_file

SAMPLE_RATE_HZ = 3.84e6


def list_frequencies_mhz(overrides):
    return [frequency_hz / 1e6 for frequency_hz in list_frequencies_hz(load_setup("classj", overrides).setup, 3.84e6)]


@pytest.mark.parametrize("sample_rate_hz", [SAMPLE_RATE_HZ, 100e6])
def test_cw_tone_lies_at_requested_frequency(sample_rate_hz):
    signal = build_cw_signal(850e6, sample_rate_hz)
    offsets_hz = np.fft.fftfreq(len(signal.samples), 1 / sample_rate_hz)
    assert signal.tuning.carrier_hz + offsets_hz[np.abs(np.fft.fft(signal.samples)).argmax()] == pytest.approx(
        850e6, abs=1
    )
    assert signal.tone_offset_hz >= 100e3


@pytest.mark.parametrize("spacing_hz", [1e3, 100e3, 123_457.0, 1_234_567.0])
def test_two_tones_are_periodic_at_any_spacing(spacing_hz):
    signal = build_two_tone_signal(850e6, spacing_hz, SAMPLE_RATE_HZ)
    powers = np.sort(np.abs(np.fft.fft(signal.samples) / len(signal.samples)) ** 2)
    assert powers[-3:] == pytest.approx([0, 0.5, 0.5], abs=1e-9)
    assert 2 * signal.tone_offset_hz == pytest.approx(spacing_hz, rel=1e-4)


@pytest.mark.parametrize(("spacing_hz", "expected_count"), [(1e6, 0), (10e6, 2), (40e6, 6)])
def test_retuning_covers_every_line(spacing_hz, expected_count):
    offsets_hz = list_retuning_offsets_hz(spacing_hz / 2, 25e6)
    assert len(offsets_hz) == expected_count
    for harmonic in (-5, -3, -1, 1, 3, 5):
        assert min(abs(harmonic * spacing_hz / 2 - offset_hz) for offset_hz in [0, *offsets_hz]) < 12.5e6


def test_default_frequencies_surround_carrier():
    assert list_frequencies_mhz({}) == list(range(800, 901, 10))
    assert list_frequencies_mhz({"carrier": "3.5 GHz"}) == list(range(3250, 3751, 50))


def test_default_frequencies_stay_within_loss_file(tmp_path):
    path = write_loss_file(tmp_path / "pad.s2p", 838, 864, 40)
    assert list_frequencies_mhz({"bench.output_loss": path}) == list(range(842, 861, 2))


def test_requested_frequencies_may_descend():
    frequencies = {"from": "0.9 GHz", "to": "0.8 GHz", "step": "50 MHz"}
    assert list_frequencies_mhz({"characterization.frequencies": frequencies}) == [900, 850, 800]


def test_requested_frequencies_outside_loss_file_are_refused(tmp_path):
    overrides = {
        "bench.output_loss": write_loss_file(tmp_path / "pad.s2p", 800, 900, 40),
        "characterization.frequencies": {"from": "700 MHz", "to": "900 MHz", "step": "50 MHz"},
    }
    with pytest.raises(labdpd.InputError) as raised:
        labdpd.characterize("classj", simulate=True, out=tmp_path / "run", overrides=overrides)
    assert [(issue.key, issue.code) for issue in raised.value.issues] == [
        ("characterization.frequencies", BenchCode.INVALID_PATH_LOSS)
    ]


@pytest.mark.parametrize(
    ("key", "value", "expected_code"),
    [
        ("max_compression", "0 dB", "value_out_of_range"),
        ("tone_spacings", ["10 Hz"], "value_out_of_range"),
        ("frequencies", {"from": "800 MHz", "to": "900 MHz", "step": "10 Hz"}, "sweep_too_large"),
        ("frequencies", {"from": "800 MHz", "to": "900 MHz"}, "missing_key"),
    ],
)
def test_invalid_settings_are_refused(key, value, expected_code):
    with pytest.raises(labdpd.InputError) as raised:
        load_setup("classj", {f"characterization.{key}": value})
    assert [issue.code for issue in raised.value.issues] == [expected_code]


@pytest.mark.parametrize("name", ["classj-sweep", "classj-optimize", "nr-100mhz", "two-carriers", "realistic"])
def test_reduced_setup_keeps_only_relevant_axes_and_can_be_stored(name):
    setup = load_setup(name).setup
    reduced = reduce_setup(setup)
    assert list(reduced.sweep) == [key for key in setup.sweep if key == "amplifier.drain.quiescent_current"]
    assert (reduced.amplifier, reduced.bench) == (setup.amplifier, setup.bench)
    assert type(setup).model_validate(reduced.to_document()).to_document() == reduced.to_document()
