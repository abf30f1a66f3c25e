import json

import numpy as np
import pytest

import labdpd
from labdpd.config.codes import ConfigCode
from labdpd.config.issues import SetupError
from labdpd.config.schema.signal import SignalSettings
from labdpd.core.codes import CoreCode
from labdpd.formats.codes import FormatCode
from labdpd.formats.registry import WRITABLE_EXTENSIONS
from labdpd.procedures.file_stimulus import load_file_pair
from labdpd.procedures.planning import load_plan
from labdpd.procedures.playback_limits import PlaybackLimits
from labdpd.signals.codes import SignalsCode
from tests.support.runs import list_codes

TWO_CARRIERS = "signal: {standard: nr, bandwidth: 5 MHz, modulation: qpsk, carrier_offsets: [0 MHz, 10 MHz]}"


@pytest.fixture
def setup_path(tmp_path):
    path = tmp_path / "signal.yaml"
    path.write_text(TWO_CARRIERS, encoding="utf-8")
    return path


@pytest.fixture
def file_overrides(setup_path, tmp_path):
    labdpd.generate(setup_path, tmp_path / "carriers.wv")
    return {"signal.file": str(tmp_path / "carriers.wv"), "signal.bandwidth": "5 MHz"}


def build_validation_stimulus(overrides):
    plan = load_plan("classj", overrides, simulate=True)
    return plan.validator.stimuli.build_pair(plan.setup.signal).validation


def test_generate_writes_carriers_at_their_offsets_from_signal_section_alone(setup_path, tmp_path):
    result = labdpd.generate(setup_path, tmp_path / "carriers.wv")
    waveform = labdpd.read(result.output_path)
    power = np.abs(np.fft.fft(waveform.samples)) ** 2
    frequencies_hz = np.fft.fftfreq(len(power), 1 / waveform.sample_rate_hz)

    assert (waveform.sample_rate_hz, result.carrier_hz) == (92.16e6, None)
    for offset_hz in (0, 10e6):
        assert power[np.abs(frequencies_hz - offset_hz) < 2.5e6].sum() / power.sum() == pytest.approx(0.5, abs=0.01)


@pytest.mark.parametrize("extension", WRITABLE_EXTENSIONS)
def test_generate_writes_measured_signal_in_every_format(extension, tmp_path):
    overrides = {"signal.bandwidth": "5 MHz", "signal.sample_rate": "23.04 MHz", "signal.crest_factor": "8 dB"}
    result = labdpd.generate("classj", tmp_path / f"signal{extension}", overrides=overrides)
    samples = labdpd.read(result.output_path, sample_rate_hz=23.04e6).samples * (result.full_scale or 1)
    np.testing.assert_allclose(samples, build_validation_stimulus(overrides).samples, atol=1e-4)


@pytest.mark.parametrize(
    ("assignments", "papr_db"),
    [(["signal.standard=cw"], 0), (["signal.standard=two-tone", "signal.tone_spacing=1MHz"], 3.01)],
)
def test_generate_command_writes_tones(assignments, papr_db, run_cli, tmp_path):
    arguments = ["generate", "classj", "--out", tmp_path / "tones.wv", *(f"--set={item}" for item in assignments)]
    document = json.loads(run_cli(*arguments, "--json").stdout)

    assert (document["papr_db"], document["carrier_hz"]) == (pytest.approx(papr_db, abs=0.01), 850e6)
    assert f"{document['samples']:,}" in run_cli(*arguments).stdout


@pytest.mark.parametrize(
    ("overrides", "code"),
    [
        ({"signl.bandwidth": "5 MHz"}, ConfigCode.UNKNOWN_KEY),
        ({"signal.modulation": None}, ConfigCode.MISSING_KEY),
        ({"signal.sample_rate": "20 MHz"}, SignalsCode.CARRIER_EXCEEDS_SAMPLE_RATE),
    ],
)
def test_generate_rejects_invalid_setup(overrides, code, setup_path, tmp_path):
    with pytest.raises(SetupError) as error:
        labdpd.generate(setup_path, tmp_path / "signal.wv", overrides=overrides)
    assert list_codes(error.value.issues) == [code]


@pytest.mark.parametrize(
    ("name", "code"), [("signal.xyz", FormatCode.UNKNOWN_FILE_FORMAT), ("carriers.wv", CoreCode.OUTPUT_EXISTS)]
)
def test_generate_rejects_unknown_format_and_its_own_input(name, code, file_overrides, tmp_path):
    with pytest.raises(labdpd.InputError) as error:
        labdpd.generate("classj", tmp_path / name, overrides=file_overrides)
    assert error.value.code == code


def test_carrier_offsets_describe_generated_file(file_overrides):
    stimulus = build_validation_stimulus(file_overrides | {"signal.carrier_offsets": [0, "10 MHz"]})

    assert (stimulus.channel_plan.carrier_offsets_hz, stimulus.frequency_offset_hz) == ((-5e6, 5e6), 5e6)
    assert stimulus.channel_plan.occupied_hz == pytest.approx(3.96e6, rel=0.03)


@pytest.mark.parametrize("offsets", [["0 MHz"], ["-10 MHz", "0 MHz"], ["0 MHz", "5 MHz", "10 MHz"]])
def test_carrier_offsets_that_contradict_file_are_refused(offsets, file_overrides):
    with pytest.raises(SetupError) as error:
        build_validation_stimulus(file_overrides | {"signal.carrier_offsets": offsets})
    assert list_codes(error.value.issues) == [SignalsCode.CARRIER_OFFSETS_MISMATCH]


@pytest.mark.slow
def test_long_tdd_file_is_played_unchanged_and_trained_on_excerpt(tmp_path):
    keys = {"test_model": "tm1.1", "duplex": "tdd", "sample_rate": "122.88 MHz"}
    result = labdpd.generate("classj", tmp_path / "frame.npy", overrides={"signal": keys})
    settings = SignalSettings.model_validate(
        {"file": result.output_path, "bandwidth": "20 MHz", "sample_rate": "122.88 MHz"}
    )

    pair = load_file_pair(result.output_path, settings, PlaybackLimits(), centered=True, uses_legacy_conventions=False)

    np.testing.assert_allclose(pair.validation.samples, result.stimulus.samples, atol=1e-2)
    assert len(pair.training.samples) < len(pair.validation.samples) / 2
    assert pair.training.papr_db >= pair.validation.papr_db
    assert pair.training.duty_cycle == pytest.approx(26 / 35, rel=0.05)
