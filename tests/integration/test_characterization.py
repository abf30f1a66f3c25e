"""`labdpd characterize` on the simulator, against its true values. A safety violation fails any test."""

import csv
import json
from xml.etree import ElementTree

import pytest

import labdpd
from labdpd.bench.codes import BenchCode
from labdpd.core.events import CaptureAcquired, PointCompleted
from labdpd.metrics.codes import MetricsCode
from labdpd.procedures.codes import ProcedureCode
from tests.support.characterization import CW_ONLY, write_loss_file
from tests.support.runs import is_powered_off, list_codes, read_event_log
from tests.support.true_characterization import (
    TOLERANCES_DB,
    compute_errors_db,
    find_worst_errors_db,
    run_characterization,
)

SPACINGS_KEY = "characterization.tone_spacings"


@pytest.fixture
def characterize(tmp_path):
    """Return a function that completes a run, and checks its figures against the true ones."""

    def run_and_check(overrides, setup="classj"):
        run, states = run_characterization(setup, tmp_path / "run", CW_ONLY | overrides)
        assert run.status == "passed", run.error
        for key, error_db in find_worst_errors_db(compute_errors_db(run, states)).items():
            assert abs(error_db) <= TOLERANCES_DB[key], key
        return run

    return run_and_check


def test_figures_match_truth_and_stored_captures(characterize):
    run = characterize({SPACINGS_KEY: ["1 MHz"], "simulation.amplifier": "strong-memory"})
    record = run.characterization
    assert record.stop_limit == "max_compression"
    assert 3 <= record.power_sweep[-1].compression_db <= 3.05
    assert record.p1db_dbm < record.p3db_dbm <= record.max_output_power_dbm
    assert record.two_tone[-1].input_power_dbm + 3 <= record.power_sweep[-1].input_power_dbm
    assert record.two_tone[-1].near_floor == []
    last = record.power_sweep[-1]
    assert record.peak_drain_efficiency_percent == pytest.approx(
        10 ** (last.output_power_dbm / 10) / 280 / last.drain_a, rel=1e-3
    )
    assert 0 < record.max_rf_on_s < record.rf_on_s
    assert run.diagnostics == run.result_rows[0].diagnostics == []
    assert labdpd.load_run(run.path, recompute=True).rows == run.rows


def test_sweep_ends_before_supply_limits_current(characterize):
    record = characterize({"amplifier.drain.current_limit": "0.1 A"}).characterization
    assert record.stop_limit == "drain_current"
    assert 0.09 < record.power_sweep[-1].drain_a < 0.096
    assert (record.p1db_dbm, record.p3db_dbm) == (None, None)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("overrides", "expected_limit"),
    [
        ({"amplifier.max_input_peak": "-16 dBm", "amplifier.output_power": "20 dBm"}, "max_input_peak"),
        ({"amplifier.saturated_power": "33 dBm"}, "saturated_power"),
        ({"bench.analyzer.attenuation": "0 dB"}, "analyzer_range"),
        (
            {"amplifier.gain": "52 dB", "amplifier.gain_tolerance": "1 dB", "amplifier.saturated_power": "35 dBm"},
            "average_drive",
        ),
    ],
)
def test_sweep_ends_at_setup_limit(overrides, expected_limit, characterize):
    record = characterize(overrides).characterization
    assert (record.stop_limit, record.p3db_dbm) == (expected_limit, None)


@pytest.mark.slow
def test_figures_match_truth_on_realistic_bench(characterize):
    record = characterize({SPACINGS_KEY: ["1 MHz"], "simulation.seed": 5}, "realistic").characterization
    assert record.p3db_dbm
    assert record.gain_drift_db < 0


@pytest.mark.slow
def test_expanding_amplifier_is_compressed_from_its_highest_gain(characterize):
    record = characterize({"amplifier.drain.quiescent_current": "15 mA"}).characterization
    assert record.max_gain_db > record.small_signal_gain_db + 3
    assert record.power_sweep[-1].gain_db == pytest.approx(record.max_gain_db - 3, abs=0.05)


@pytest.mark.slow
def test_sensor_corrects_level_with_manual_bias_and_loss_files(characterize, tmp_path):
    run = characterize(
        dict.fromkeys(["amplifier.gate", "amplifier.drain", "bench.supply", "characterization.frequencies"])
        | {
            "amplifier.bias": "manual",
            "bench.power_sensor": {"model": "nrp", "loss": "40 dB"},
            "bench.input_loss": write_loss_file(tmp_path / "cable.s2p", 800, 900, 1),
            "bench.output_loss": write_loss_file(tmp_path / "pad.s2p", 800, 900, 40),
            "simulation.output_loss_error": "0.8 dB",
        }
    )
    record = run.characterization
    assert (record.power_reference, record.peak_pae_percent) == ("power_sensor", None)
    assert [reading.frequency_hz / 1e6 for reading in record.frequency_response] == list(range(810, 891, 10))


@pytest.mark.slow
def test_wide_spacing_is_retuned_or_skipped(characterize):
    faults = ["mirrored_spectrum", {"unlocked_reference": {"size": 2}}]
    run = characterize(
        {SPACINGS_KEY: ["10 MHz", "500 MHz"], "simulation.analyzer_options": ["B25"], "simulation.faults": faults}
    )
    assert {(reading.spacing_hz, len(reading.capture_files)) for reading in run.characterization.two_tone} == {
        (10e6, 3)
    }
    assert run.characterization.two_tone[-1].near_floor == []
    expected_codes = [ProcedureCode.TONE_SPACING_SKIPPED, MetricsCode.MIRRORED_SPECTRUM]
    assert list_codes(run.result_rows[0].diagnostics) == expected_codes


@pytest.mark.slow
def test_compressing_analyzer_gets_more_attenuation(characterize):
    impairments = {"analyzer_toi": "3 dBm"}
    run = characterize(
        {SPACINGS_KEY: ["100 kHz"], "simulation": {"amplifier": "nearly-linear", "impairments": impairments}}
    )
    assert list_codes(run.diagnostics) == [BenchCode.ANALYZER_INTERMODULATION]


@pytest.mark.slow
def test_transient_faults_do_not_change_figures(characterize):
    faults = [
        {"spoiled_capture": {"capture": 4}},
        {"overload": {"capture": 10}},
        {"stale_capture": {"capture": 14}},
        {"dropped_link": {"capture": 20, "instrument": "generator"}},
    ]
    assert characterize({"simulation.faults": faults}).characterization.p3db_dbm


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "expected_code"),
    [
        ("pulled_cable", BenchCode.GAIN_TOO_LOW),
        ({"pulled_cable": {"capture": 12, "size": 6}}, BenchCode.GAIN_JUMP),
        ({"missing_pad": {"size": 40}}, BenchCode.GAIN_TOO_HIGH),
        ("current_limit", BenchCode.SUPPLY_CURRENT_LIMIT),
        ("oscillation", BenchCode.OSCILLATION),
    ],
)
def test_fault_ends_run_at_low_drive(fault, expected_code, start_simulated_bench, tmp_path):
    bench = start_simulated_bench("classj", CW_ONLY | {"simulation.faults": [fault]})
    run = labdpd.characterize(bench.setup, overrides=bench.overrides, out=tmp_path / "run", report=False)
    assert (run.status, run.error_code, run.characterization) == ("fault", expected_code, None)
    assert bench.simulator.highest_input_peak_dbm < -30
    assert is_powered_off(bench)


@pytest.mark.slow
def test_bias_sweep_resumes_with_rf_off_between_readings(start_simulated_bench, tmp_path):
    bench = start_simulated_bench(
        "classj-sweep", CW_ONLY | {"sweep.amplifier.drain.quiescent_current": ["60 mA", "80 mA"]}
    )
    cancellation, rf_states = labdpd.CancellationToken(), set()

    def observe_event(event):
        if isinstance(event, CaptureAcquired):
            rf_states.add(bench.simulator.state.rf_on)
        if isinstance(event, PointCompleted):
            cancellation.cancel()

    options = {"on_event": observe_event, "cancellation": cancellation, "report": False}
    run = labdpd.characterize(bench.setup, overrides=bench.overrides, out=tmp_path / "run", **options)
    assert (run.status, len(run.points), run.manifest.point_count, rf_states) == ("interrupted", 1, 2, {False})
    first, second = (row.characterization for row in labdpd.resume(run.path, report=False).result_rows)
    assert first == run.characterization
    assert second.small_signal_gain_db > first.small_signal_gain_db + 0.5


@pytest.mark.slow
def test_command_writes_every_output(run_cli, to_cli_overrides, tmp_path):
    options = to_cli_overrides(CW_ONLY | {SPACINGS_KEY: ["100 kHz", "500 kHz"]})
    document = run_cli("characterize", "doherty", "--simulate", "--out=run", "--json", "--junit=j.xml", *options).json
    record, run_path = document["characterization"], tmp_path / "run"
    assert {"spacing_hz", "output_power_dbm", "im3_lower_dbc", "im3_upper_dbc"} <= record["two_tone"][0].keys()
    assert json.loads(ElementTree.parse(tmp_path / "j.xml").findtext(".//system-out"))["p1db_dbm"] == record["p1db_dbm"]
    rows = list(csv.DictReader((run_path / "results.csv").read_text().splitlines()))
    gains_db = [float(row["gain_db"]) for row in rows if row["measurement"] == "power_sweep"]
    assert gains_db == [reading["gain_db"] for reading in record["power_sweep"]]
    assert sum(event["event"] == "sweep_completed" for event in read_event_log(run_path)) == 3
    plot_names = {path.stem for path in (run_path / "plots").iterdir()}
    assert plot_names == {"cw-gain", "cw-efficiency", "two-tone-power", "two-tone-spacing", "frequency-response"}
    report = (run_path / "report.html").read_bytes()
    (run_path / "report.html").unlink()
    run_cli("report", "run")
    assert (run_path / "report.html").read_bytes() == report
