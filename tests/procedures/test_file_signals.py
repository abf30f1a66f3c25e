"""Whole runs with waveform files that are not one continuous, centered, filtered carrier."""

import json

import numpy as np
import pytest

import labdpd
from labdpd.core.events import BiasApplied, DiagnosticRaised
from labdpd.procedures.codes import ProcedureCode
from labdpd.results.codes import ResultCode
from labdpd.signals.codes import SignalsCode

RATE_HZ = 23.04e6
LENGTH = 16384


@pytest.fixture
def run_file(start_fast_bench, tmp_path):
    def run_samples(samples, overrides=None, **options):
        np.save(tmp_path / "signal.npy", samples)
        return start_fast_bench({"signal.file": str(tmp_path / "signal.npy")} | (overrides or {})).run(**options)

    return run_samples


@pytest.fixture
def carrier(generate_noise):
    return generate_noise(LENGTH, 4.5e6 / RATE_HZ)


def shift_frequency(samples, offset_hz):
    return samples * np.exp(2j * np.pi * round(offset_hz / RATE_HZ * LENGTH) * np.arange(LENGTH) / LENGTH)


@pytest.mark.parametrize(("duty_cycle", "start"), [(0.1, 5000), (0.5, 12000)])
def test_run_levels_on_period_of_burst(duty_cycle, start, run_file, carrier):
    baseline_only = {"dpd.selection": "none"}
    continuous = run_file(carrier, baseline_only).rows[0]

    burst = run_file(carrier * np.roll(np.arange(LENGTH) < duty_cycle * LENGTH, start), baseline_only).rows[0]

    assert burst["duty_cycle"] == pytest.approx(duty_cycle, abs=0.001)
    assert burst["output_power_dbm"] == pytest.approx(31, abs=0.05)
    assert burst["input_power_dbm"] == pytest.approx(continuous["input_power_dbm"], abs=0.15)
    assert burst["acpr_upper_dbc"] == pytest.approx(continuous["acpr_upper_dbc"], abs=1)
    assert burst["drain_efficiency_percent"] < continuous["drain_efficiency_percent"]


@pytest.mark.parametrize("is_continuous", [True, False])
def test_run_tapers_wrapped_burst_only_if_discontinuous(is_continuous, run_file, carrier):
    indices = np.arange(LENGTH)
    samples = carrier * (indices < 1500) + (1 if is_continuous else -1) * carrier * (indices >= LENGTH - 800)

    row = run_file(samples, {"dpd.selection": "none"}).result_rows[0]

    assert (ProcedureCode.WAVEFORM_TAPERED not in [item.code for item in row.diagnostics]) == is_continuous


def test_resume_keeps_whole_loop_average_of_released_run(run_file, carrier):
    token = labdpd.CancellationToken()
    token.cancel()
    run = run_file(carrier * (np.arange(LENGTH) < LENGTH / 2), {"dpd.selection": "none"}, cancellation=token)
    manifest = json.loads((run.path / "run.json").read_bytes())
    del manifest["conventions"]
    (run.path / "run.json").write_text(json.dumps(manifest))

    row = labdpd.resume(run.path).rows[0]

    capture = labdpd.read(run.path / row["captures"][0]).samples[:LENGTH]
    assert 10 * np.log10(np.mean(np.abs(capture) ** 2)) == pytest.approx(31, abs=0.05)
    assert row["channel_plan"]["adjacent_hz"] == row["channel_plan"]["occupied_hz"]
    assert row["missed"]


def test_run_retunes_to_offset_carrier(run_file, carrier):
    centered = run_file(carrier, {"carrier": "848 MHz"})

    offset = run_file(shift_frequency(carrier, -2e6))

    for key in ("acpr_lower_dbc", "acpr_upper_dbc"):
        assert offset.rows[0][key] == pytest.approx(centered.rows[0][key], abs=0.1)
    assert offset.status == "passed"
    assert labdpd.read(offset.path / offset.rows[0]["captures"][0]).carrier_hz == pytest.approx(848e6, abs=2e4)
    assert SignalsCode.CARRIER_OFFSET in [diagnostic["code"] for diagnostic in offset.rows[0]["diagnostics"]]


def test_run_measures_whole_adjacent_channel_of_two_tones(run_file):
    tones = shift_frequency(np.ones(LENGTH), 1e6) + shift_frequency(np.ones(LENGTH), -1e6)

    run = run_file(tones, {"dpd.selection": "none"})

    # The third-order products are at +-3 MHz, which a filter as narrow as the signal would miss.
    spectrum = np.abs(np.fft.fft(labdpd.read(run.path / run.rows[0]["captures"][0]).samples[:LENGTH])) ** 2
    frequencies_hz = np.fft.fftfreq(LENGTH, 1 / RATE_HZ)
    expected = spectrum[np.abs(frequencies_hz - 5e6) < 2.25e6].sum() / spectrum[np.abs(frequencies_hz) < 2.25e6].sum()
    assert run.rows[0]["acpr_upper_dbc"] == pytest.approx(10 * np.log10(expected), abs=0.05)


@pytest.mark.parametrize(
    ("leakage_db", "expected_code"),
    [(-35, ResultCode.SIGNAL_EXCEEDS_ACPR_LIMIT), (-10, SignalsCode.BANDWIDTH_TOO_NARROW)],
)
def test_run_names_unsuitable_waveform_before_bias(leakage_db, expected_code, run_file, carrier):
    events = []
    leakage = 10 ** (leakage_db / 20) * shift_frequency(carrier[::-1], 2.2e6)

    run = run_file(carrier + leakage, {"dpd.iterations": 1}, on_event=events.append)

    before_bias = events[: [type(event) for event in events].index(BiasApplied)]
    assert expected_code in [event.diagnostic.code for event in before_bias if isinstance(event, DiagnosticRaised)]
    assert run.status == "failed"


def test_run_names_limit_that_crest_factor_reduction_exceeds(start_fast_bench):
    run = start_fast_bench({"signal.crest_factor": "7 dB", "limits.nmse": "-40 dB"}).run()

    assert [diagnostic.code for diagnostic in run.diagnostics] == [ResultCode.SIGNAL_EXCEEDS_NMSE_LIMIT]


@pytest.mark.parametrize("crest_factor", ["7 dB", "9 dB"])
def test_starter_setup_passes_with_crest_factor(crest_factor, start_fast_bench):
    assert start_fast_bench({"signal.crest_factor": crest_factor}).run().status == "passed"


def test_run_applies_no_limits_without_predistortion(start_fast_bench):
    run = start_fast_bench({"dpd.selection": "none"}).run()

    assert (run.status, run.rows[0]["missed"]) == ("passed", [])
    assert not run.has_limits


def test_run_stores_learned_waveform(start_fast_bench):
    run = start_fast_bench({"dpd.learning": "ilc", "dpd.iterations": 4}).run()
    row = run.result_rows[1]

    drive = labdpd.read(run.path / row.waveform_file)

    assert labdpd.metrics.compute_mean_power_dbm(drive.samples) == pytest.approx(row.input_power_dbm)
    assert run.find_best_rows()[0] is row
