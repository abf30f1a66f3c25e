import pytest

from labdpd.bench.codes import BenchCode
from tests.support.runs import list_codes, read_event_log


@pytest.mark.slow
def test_tracking_follows_thermal_drift_and_repeats_corrupted_capture(run_cli, to_cli_overrides, tmp_path):
    """The margins are regression pins of the fitted class J simulator and its thermal model."""
    overrides = {"tracking.steps": 12, "simulation.faults": ["drift", {"spoiled_capture": {"capture": 40}}]}
    result = run_cli("track", "classj", "--simulate", "--out", "run", "--json", *to_cli_overrides(overrides)).json

    acpr_dbc = {row["selection"]: max(row["acpr_lower_dbc"], row["acpr_upper_dbc"]) for row in result["rows"]}
    assert acpr_dbc["frozen"] > acpr_dbc["domp"] + 6
    assert acpr_dbc["rls"] < acpr_dbc["refit"] + 1
    assert acpr_dbc["nlms"] < acpr_dbc["refit"] + 2
    assert max(step["acpr_upper_dbc"] for step in result["steps"] if step["rule"] != "frozen") < -56
    assert (tmp_path / "run/plots/tracking.svg").stat().st_size

    assert list_codes(result["diagnostics"]) == [BenchCode.GAIN_DRIFT, BenchCode.NOISY_CAPTURE_REPEATED]
    records = read_event_log(tmp_path / "run")
    event_names = [record["event"] for record in records]
    repeat_index = [record.get("diagnostic", {}).get("code") for record in records].index("noisy_capture_repeated")
    completed_step_count = event_names[:repeat_index].count("tracking_step_completed")
    assert 0 < completed_step_count < 12
    # Besides the corrupted capture, only the oscillation check's and the calibration's six retuned ones are not stored.
    assert event_names.count("capture_acquired") == result["cost"]["captures"] - 2 - 6
