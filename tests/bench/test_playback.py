"""Signals that the bench cannot play. Each test applies the remedy that the message gives."""

import re

import numpy as np
import pytest

import labdpd
from labdpd.bench.codes import BenchCode
from labdpd.bench.factory import create_instruments
from labdpd.bench.playback import validate_playback
from labdpd.bench.simulation import provide_instruments
from labdpd.config.issues import SetupError
from labdpd.procedures.planning import build_plan
from labdpd_instruments.drivers.keysight.mxg import N5182b
from labdpd_instruments.drivers.keysight.n9030a import N9030a
from labdpd_instruments.drivers.rohde_schwarz.smu200a import Smu200a
from labdpd_instruments.transport.traffic_log import TrafficLog

GENERATOR = BenchCode.GENERATOR_BANDWIDTH_TOO_LOW
ANALYZER = BenchCode.ANALYZER_BANDWIDTH_TOO_LOW
LENGTH = BenchCode.WAVEFORM_TOO_LONG
SMW = {"bench.generator.model": "smw200a"}
SMALL_EXG = {"bench.generator.model": "n5172b", "simulation.generator_options": [653]}
FILE_RATE_HZ = 30.72e6


def list_issues(overrides):
    """Return the issues of the plan, or else those with the instruments connected."""
    plan = build_plan("classj", overrides, simulate=True)
    if plan.error:
        return plan.error.issues
    with provide_instruments(plan.setup, TrafficLog(), print, simulate=True) as instruments:
        assert instruments.connect_all() == []
        return [issue for tuning in plan.validator.tunings for issue in validate_playback(instruments, tuning)]


def parse_changes(message):
    changes = dict(re.findall(r"`([\w.]+): ([^`]+)`", message))
    return {key: [value.strip("[]")] if value.startswith("[") else value for key, value in changes.items()}


def write_file(path, bandwidth_hz, sample_count=8192):
    spectrum = np.random.default_rng(1).standard_normal(2 * sample_count).view(complex)
    spectrum[np.abs(np.fft.fftfreq(sample_count, 1 / FILE_RATE_HZ)) > 0.45 * bandwidth_hz] = 0
    np.save(path, np.fft.ifft(spectrum))
    return {"signal.file": str(path), "signal.bandwidth": f"{bandwidth_hz} Hz", "signal.sample_rate": "30.72 MHz"}


@pytest.mark.parametrize(
    ("overrides", "expected_codes", "expected_limit", "expected_changes"),
    [
        ({"signal.sample_rate": "122.88 MHz"}, [GENERATOR], "100 MS/s and 80 MHz", {"sample_rate": "92.16 MHz"}),
        ({"signal.sample_rate": "61.44 MHz"}, [GENERATOR], "41.8 MHz", {"sample_rate": "92.16 MHz"}),
        ({"signal.bandwidth": "25 MHz"}, [GENERATOR], "62.7 MHz", {"sample_rate": "100 MHz"}),
        ({"signal.bandwidth": "40 MHz"}, [GENERATOR], "80 MHz", {"bandwidth": "25 MHz", "sample_rate": "100 MHz"}),
        (SMALL_EXG, [GENERATOR], "75 MS/s and 60 MHz", {"sample_rate": "75 MHz"}),
        (
            SMW | {"signal.bandwidth": "100 MHz", "signal.sample_rate": "491.52 MHz"},
            [ANALYZER],
            "160 MHz",
            {"bandwidth": "50 MHz"},
        ),
        ({"simulation.analyzer_options": ["B40"]}, [ANALYZER], "40 MHz", {"bandwidth": "10 MHz"}),
        (
            {"signal.bandwidth": "10 MHz", "signal.carrier_offsets": ["-35 MHz", "35 MHz"]},
            [GENERATOR],
            "80 MHz",
            {"carrier_offsets": ["0 MHz"]},
        ),
    ],
)
def test_nr_signal_beyond_bandwidth_is_playable_after_remedy(
    overrides, expected_codes, expected_limit, expected_changes
):
    issues = list_issues(overrides)
    assert [issue.code for issue in issues] == expected_codes
    assert expected_limit in issues[0].message
    changes = parse_changes(issues[0].message)
    assert changes == {f"signal.{key}": value for key, value in expected_changes.items()}
    assert list_issues(overrides | changes) == []


@pytest.mark.parametrize(
    ("driver", "attribute", "overrides", "expected_changes"),
    [
        (Smu200a, "max_waveform_length", {"signal.duration": "2 ms"}, {"signal.duration": "1 ms"}),
        (N9030a, "max_capture_length", {"signal.duration": "2 ms"}, {"signal.duration": "0.5 ms"}),
        (
            Smu200a,
            "max_waveform_length",
            {"signal.duration": "2 ms", "signal.bandwidth": "10 MHz"},
            {"signal.sample_rate": "46.08 MHz"},
        ),
    ],
)
def test_nr_signal_beyond_memory_is_playable_after_remedy(driver, attribute, overrides, expected_changes, monkeypatch):
    monkeypatch.setattr(driver, attribute, 100_000)
    [issue] = list_issues(overrides)
    assert issue.code == LENGTH
    assert "100,000" in issue.message
    assert parse_changes(issue.message) == expected_changes
    assert list_issues(overrides | expected_changes) == []


@pytest.mark.slow
def test_test_model_beyond_memory_is_playable_after_remedy(tmp_path):
    overrides = SMW | {
        "signal.test_model": "tm1.1",
        "signal.modulation": None,
        "signal.duration": None,
        "signal.max_papr": None,
        "signal.bandwidth": "100 MHz",
        "signal.sample_rate": "491.52 MHz",
    }
    issues = list_issues(overrides)
    assert [issue.code for issue in issues] == [ANALYZER, LENGTH]
    assert parse_changes(issues[0].message) == parse_changes(issues[1].message)
    assert list_issues(overrides | parse_changes(issues[0].message)) == []


@pytest.mark.parametrize(
    ("overrides", "expected_rate"), [({"signal.resample_to": "122.88 MHz"}, "92.16 MHz"), (SMALL_EXG, "75 MHz")]
)
def test_file_at_unsupported_rate_is_playable_after_remedy(overrides, expected_rate, tmp_path):
    overrides = overrides | write_file(tmp_path / "a.npy", 20e6)
    [issue] = list_issues(overrides)
    assert (issue.key, issue.code) == ("signal.resample_to", GENERATOR)
    assert parse_changes(issue.message) == {"signal.resample_to": expected_rate}
    assert list_issues(overrides | parse_changes(issue.message)) == []


def test_wide_file_is_playable_at_suggested_bandwidth(tmp_path):
    [issue] = list_issues(write_file(tmp_path / "a.npy", 30e6) | {"signal.resample_to": "100 MHz"})
    assert (issue.code, parse_changes(issue.message)) == (GENERATOR, {})
    bandwidth_mhz = float(re.search(r"one carrier of ([\d.]+) MHz", issue.message)[1])
    assert list_issues(write_file(tmp_path / "b.npy", 1e6 * bandwidth_mhz)) == []


def test_long_file_is_playable_at_suggested_duration(tmp_path, monkeypatch):
    monkeypatch.setattr(Smu200a, "max_waveform_length", 20_000)
    [issue] = list_issues(write_file(tmp_path / "a.npy", 20e6))
    assert issue.code == LENGTH
    sample_count = int(1e-3 * float(re.search(r"to ([\d.]+) ms", issue.message)[1]) * FILE_RATE_HZ)
    assert list_issues(write_file(tmp_path / "b.npy", 20e6, sample_count) | parse_changes(issue.message)) == []


def test_length_includes_repetition_by_generator(tmp_path, monkeypatch):
    monkeypatch.setattr(N5182b, "max_waveform_length", 30_000)
    overrides = write_file(tmp_path / "a.npy", 20e6, 8191) | {"bench.generator.model": "n5182b"}
    [issue] = list_issues(overrides | {"signal.resample_to": "92.16 MHz"})
    assert issue.code == LENGTH
    assert "98,292" in issue.message
    assert list_issues(overrides | parse_changes(issue.message)) == []


def test_unconnected_instruments_have_limits_of_best_options():
    plan = build_plan("classj", SMALL_EXG | {"signal.sample_rate": "150 MHz"}, simulate=True)
    assert validate_playback(create_instruments(plan.setup), *plan.validator.tunings) == []


def test_run_refuses_last_point_of_sweep_before_first_bias(tmp_path):
    overrides = SMALL_EXG | {"signal.bandwidth": "10 MHz", "sweep.signal.sample_rate": ["46.08 MHz", "92.16 MHz"]}
    with pytest.raises(SetupError) as raised:
        labdpd.run("classj", simulate=True, overrides=overrides, out=tmp_path / "run")
    assert [issue.code for issue in raised.value.issues] == [GENERATOR]
    assert not any("OUTP ON" in path.read_text() or "SEL ON" in path.read_text() for path in tmp_path.rglob("*.log"))


def test_open_bench_refuses_length_beyond_installed_memory(monkeypatch):
    monkeypatch.setattr("labdpd_instruments.drivers.keysight.mxg._BASE_MEMORY_SAMPLES", 40_000)
    overrides = {"bench.generator.model": "n5182b"}
    with pytest.raises(SetupError) as raised, labdpd.open_bench("classj", simulate=True, overrides=overrides):
        pytest.fail("The block must not run.")
    assert [issue.code for issue in raised.value.issues] == [LENGTH]


def test_check_reports_limit_of_installed_options(tmp_path):
    result = labdpd.check_bench("classj", simulate=True, overrides=SMALL_EXG, log=tmp_path / "check.log")
    assert [diagnostic.code for diagnostic in result.diagnostics if diagnostic.severity == "error"] == [GENERATOR]
