"""The commands that need no instruments: their options, their JSON keys and their text output."""

from pathlib import Path

import numpy as np
import pytest

import labdpd
from labdpd.core.codes import CoreCode
from labdpd.signals.codes import SignalsCode
from tests.support.example_model import create_example_model

RECORDINGS = ("x.npy", "y.npy", "--sample-rate", "100MHz")
QAM_CAPTURE = ("qam.npy", "--qam", 4, "--sample-rate", "40e6", "--symbol-rate", "10MHz")

ADDED_PAIR_KEYS = "duty_cycle channel_plan observed_band_hz"
ADDED_FIGURE_KEYS = (
    "power_db power_dbm power_unit papr_db acpr2_lower_dbc acpr2_upper_dbc worst_emission_dbc worst_emission_offset_hz "
    "evm_percent carriers gaps"
)
# The keys of release 0.1.0.
PAIR_KEYS = "format samples sample_rate_hz delay_samples frequency_offset_hz findings"
FIT_KEYS = f"{PAIR_KEYS} role coefficients nmse_db held_out_samples stopped estimator learning_curve model"
PREDICTION_KEYS = "amplifier_nmse_db predicted_nmse_db predicted_acpr_dbc"
ANALYZE_KEYS = (
    f"{PAIR_KEYS} nmse_db gain_db compression_db input_papr_db output_papr_db bandwidth_hz occupied_hz acpr_lower_dbc "
    "acpr_upper_dbc in_band_error_percent limited_by error_shares_db"
)
QAM_KEYS = "format evm_percent symbol_rate_hz frequency_offset_hz symbols"
APPLY_KEYS = "format file samples sample_rate_hz looped rms_change_db peak_change_db full_scale findings"
EXPORT_KEYS = (
    "format coefficients tables entries table_bits complex_multipliers real_multipliers latency_samples "
    "history_samples data_bits coefficient_bits acpr_dbc predicted_acpr_cost_db cost_db_by_coefficient_bits "
    "sample_rate_hz input_rms_codes input_lsb output_lsb operating_point origin findings files"
)


@pytest.fixture(autouse=True)
def _create_input_files(tmp_path, rng, generate_noise):
    x = 0.2 * generate_noise(3000, 0.2)
    np.save(tmp_path / "x.npy", x)
    np.save(tmp_path / "y.npy", x * (1 - 0.1 * np.abs(x) ** 2) + 1e-5 * generate_noise(len(x)))
    symbols = (2 * rng.integers(2, size=(1500, 2)) - 1) @ [1, 1j] / np.sqrt(2) + 0.05 * generate_noise(1500)
    np.save(tmp_path / "qam.npy", np.repeat(symbols, 4))
    create_example_model().save(tmp_path / "model.json")


@pytest.mark.parametrize(
    ("arguments", "expected_keys"),
    [
        (("fit", *RECORDINGS, "--max-coefficients", 4), f"{FIT_KEYS} {PREDICTION_KEYS} {ADDED_PAIR_KEYS}"),
        (("fit", *RECORDINGS, "--max-coefficients", 4, "--role", "pa"), f"{FIT_KEYS} {ADDED_PAIR_KEYS}"),
        (("analyze", *RECORDINGS), f"{ANALYZE_KEYS} {ADDED_PAIR_KEYS} {ADDED_FIGURE_KEYS}"),
        (("analyze", *QAM_CAPTURE), QAM_KEYS),
        (("apply", "model.json", "x.npy", "--out", "drive.wv"), f"{APPLY_KEYS} duty_cycle carrier_shift_hz"),
        (("export", "model.json", "--out", "fpga", "--coefficient-bits", 18), EXPORT_KEYS),
    ],
    ids=["fit_dpd", "fit_pa", "analyze", "analyze_qam", "apply", "export"],
)
def test_json_output_has_released_keys_and_diagnostics(arguments, expected_keys, run_cli):
    assert run_cli(*arguments, "--json").json.keys() == {*expected_keys.split(), "diagnostics"}


@pytest.mark.parametrize(
    ("arguments", "key", "template"),
    [
        (("fit", *RECORDINGS, "--max-coefficients", 2), "predicted_acpr_dbc", "{:.1f} dBc"),
        (("fit", *RECORDINGS, "--max-coefficients", 4, "--role", "pa", "--out", "pa.json"), "nmse_db", "{:.2f} dB"),
        (("analyze", *RECORDINGS), "acpr_upper_dbc", "{:.1f} dBc"),
        (("apply", "model.json", "x.npy", "--out", "drive.wv"), "full_scale", "{:.9g}"),
        (("apply", "model.json", "x.npy", "--out", "drive.npy"), "rms_change_db", "{:+.2f} dB"),
        (("export", "model.json", "--out", "fpga", "--coefficient-bits", 18), "real_multipliers", "{} real"),
    ],
    ids=["fit_dpd", "fit_pa", "analyze", "apply_integer", "apply_float", "export"],
)
def test_text_output_matches_json_output(arguments, key, template, run_cli):
    assert template.format(run_cli(*arguments, "--json").json[key]) in run_cli(*arguments).stdout


@pytest.mark.parametrize(
    "arguments",
    [("fit", *RECORDINGS, "--max-coefficients", 4), ("analyze", *RECORDINGS), ("analyze", *QAM_CAPTURE)],
    ids=["fit", "analyze", "analyze_qam"],
)
def test_report_contains_headline_value_and_plots(arguments, run_cli):
    output = run_cli(*arguments, "--report", "new/report.html", "--json").json
    page = Path("new/report.html").read_text(encoding="utf-8")
    assert f"{output.get('nmse_db') or output['evm_percent']:.2f}" in page
    assert "svg" in page


@pytest.mark.parametrize(
    ("options", "code"),
    [
        (("--report", "x.npy"), CoreCode.INVALID_ARGUMENT),
        (("--report", "x.npy/report.html"), CoreCode.FILE_NOT_WRITABLE),
        (("--report", "result.html", "--out", "result.html"), CoreCode.OUTPUT_EXISTS),
        (("--out", "."), CoreCode.FILE_NOT_WRITABLE),
    ],
)
def test_fit_checks_outputs_before_reading_recordings(options, code, run_cli):
    assert run_cli("fit", "missing.npy", "missing.npy", *options, "--json", status=2).json["error_code"] == code


def test_fit_passes_options(run_cli):
    options = "--role pa --selection ls --estimator RLS --max-coefficients 6 --bandwidth 25MHz --out new/pa.json"
    output = run_cli("fit", *RECORDINGS, *options.split(), "--json").json
    model = labdpd.load_model(output["model"])
    assert (model.role, model.search.selection, output["estimator"]) == ("pa", "ls", "rls")
    assert model.channel_plan.bandwidth_hz == 25e6
    assert len(model.terms) <= 6


def test_analyze_fills_findings_from_diagnostics(run_cli):
    output = run_cli("analyze", *RECORDINGS, "--bandwidth", "10MHz", "--json").json
    (message,) = output["findings"]
    assert output["diagnostics"] == [
        {"code": SignalsCode.BANDWIDTH_TOO_NARROW, "severity": "warning", "message": message}
    ]


def test_analyze_resamples_output_rate(run_cli):
    np.save("y.npy", np.fft.ifft(np.insert(np.fft.fft(np.load("y.npy")), 1500, np.zeros(3000))))
    assert run_cli("analyze", *RECORDINGS, "--output-rate", "200MHz", "--json").json["nmse_db"] < -40


@pytest.mark.parametrize("arguments", ["x.npy", "x.npy y.npy --qam 4", "x.npy y.npy --symbol-rate 1MHz"])
def test_analyze_rejects_conflicting_arguments(arguments, run_cli):
    assert run_cli("analyze", *arguments.split(), "--json", status=2).json["error_code"] == CoreCode.USAGE_ERROR


@pytest.mark.parametrize(("option", "expected"), [("--loop", True), ("--no-loop", False)])
def test_apply_passes_options(option, expected, run_cli):
    options = f"--out drive.wv --scale rms --full-scale 2 --sample-rate 100MHz {option}"
    output = run_cli("apply", "model.json", "x.npy", *options.split(), "--json").json
    assert (output["looped"], output["full_scale"]) == (expected, 2)
    assert [diagnostic["code"] for diagnostic in output["diagnostics"]] == ["input_rescaled"]


def test_export_passes_options(run_cli):
    options = "--out fpga --data-bits 12 --coefficient-bits 6 --entries 32 --acpr -50 --max-cost 20"
    output = run_cli("export", "model.json", *options.split(), "--json").json
    assert [output[key] for key in ("data_bits", "coefficient_bits", "entries", "acpr_dbc")] == [12, 6, 32, -50]


def test_init_prints_path_of_new_setup(run_cli):
    assert run_cli("init", "doherty", "--out", "mine.yaml").stdout == "mine.yaml\n"
    assert Path("mine.yaml").is_file()
