import json
import subprocess
import sys
from pathlib import Path

import pytest

from labdpd.results.run_directory import RunDirectory
from tests.support.frame_runs import run_test_model, summarize_run

pytestmark = pytest.mark.slow

MAX_MEMORY_BYTES = 3e9
FULL_FRAME_TIMEOUT_S = 1200
NARROW_FRAME = ["signal.bandwidth=5 MHz", "signal.sample_rate=23.04 MHz", "measurement.repeats=1"]


def check_linearization(summary):
    baseline, dpd = summary["baseline"], summary["dpd"]
    assert summary["status"] == "passed"
    assert max(baseline["true_db"]) < 32
    assert baseline["reported_db"] == pytest.approx(baseline["true_db"], abs=0.1)
    assert min(dpd["reported_db"]) > 50
    # The analyzer's noise can only make a figure read worse.
    assert all(
        true_db > reported_db - 0.2 for true_db, reported_db in zip(dpd["true_db"], dpd["reported_db"], strict=True)
    )


def test_two_carriers_setup_passes_its_preset(tmp_path):
    run, recorder = run_test_model("two-carriers", tmp_path / "run")
    check_linearization(summarize_run(run, recorder))
    assert run.result_rows[1].gap_caclr_dbc < -50


@pytest.mark.skipif(sys.platform == "win32", reason="The peak memory is read with the POSIX module `resource`.")
@pytest.mark.timeout(FULL_FRAME_TIMEOUT_S)
def test_100_mhz_setup_passes_its_preset_within_the_memory_limit(tmp_path):
    command = [sys.executable, "-m", "tests.support.frame_runs", "nr-100mhz", str(tmp_path / "run")]
    summary = json.loads(subprocess.check_output(command, cwd=Path(__file__).parents[2]))
    check_linearization(summary)
    assert summary["peak_memory_bytes"] < MAX_MEMORY_BYTES


def test_both_rows_are_measured_on_the_frame_and_its_rare_peaks_stay_within_the_drive_limit(tmp_path):
    overrides = [
        *NARROW_FRAME,
        "signal.crest_factor=null",
        "amplifier.output_power=31 dBm",
        "amplifier.max_input_peak=-6 dBm",
    ]
    run, recorder = run_test_model("nr-100mhz", tmp_path / "run", overrides)
    check_linearization(summarize_run(run, recorder))
    assert -6.2 < recorder.simulator.highest_input_peak_dbm <= -6
    baseline_row, dpd_row = run.result_rows
    assert baseline_row.stimulus_file == dpd_row.stimulus_file
    assert len(RunDirectory.load(run.path).load_stimulus(dpd_row.stimulus_file).samples) == 460_800
