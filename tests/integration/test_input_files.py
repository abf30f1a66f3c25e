import numpy as np
import pytest

from labdpd.procedures.codes import ProcedureCode
from tests.support.amplifiers import generate_class_j_pair
from tests.support.runs import list_codes, read_result


def test_run_plays_waveform_file_and_reports_its_processing(
    start_fast_bench, run_cli, to_cli_overrides, generate_noise, tmp_path
):
    np.save(tmp_path / "waveform.npy", generate_noise(9000, 0.6)[:5000])
    overrides = {"signal.file": str(tmp_path / "waveform.npy"), "signal.sample_rate": "7.68 MHz"}
    output = run_cli("run", "classj", "--out", "run", *to_cli_overrides(start_fast_bench().overrides | overrides))

    baseline, row = read_result(tmp_path / "run")["rows"]
    assert row["evm_kind"] == "in-band error"
    assert row["evm_kind"] in output.stdout.lower()
    assert list_codes(baseline["diagnostics"]) == [ProcedureCode.WAVEFORM_TAPERED, ProcedureCode.WAVEFORM_RESAMPLED]
    assert all(value in baseline["findings"][1] for value in ("7.68", "23.04"))
    assert all(message in output.stdout for message in baseline["findings"])


@pytest.mark.slow
@pytest.mark.parametrize(("role", "key"), [("pa", "simulation.amplifier"), ("dpd", "dpd.frozen")])
def test_run_accepts_model_fitted_on_recordings(role, key, run_cli, to_cli_overrides, no_report):
    """The baseline of -27 dBc is a regression pin of the fitted class J simulator."""
    for name, samples in zip("xy", generate_class_j_pair(30_000), strict=True):
        np.save(f"{name}.npy", 50 * samples)
    run_cli("fit", "x.npy", "y.npy", "--role", role, "--sample-rate", "92.16MHz", "--out", "model.json")
    options = to_cli_overrides({key: "model.json", "limits": None})

    baseline, row = run_cli("run", "classj", "--simulate", "--json", *options).json["rows"]
    assert baseline["acpr_upper_dbc"] == pytest.approx(-27, abs=0.7)
    assert row["acpr_upper_dbc"] < baseline["acpr_upper_dbc"] - 20
