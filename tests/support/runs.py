"""Helpers for tests of whole runs."""

import json
import shutil
from pathlib import Path

POWER_SWEEP_KEY = "sweep.amplifier.output_power"
BASELINE_ONLY = {"dpd.selection": "none", "limits": None}  # skips training, which takes most of a run's time
RELEASED_RUNS_DIRECTORY = Path(__file__).parent.parent / "compatibility" / "format_1"


def copy_released_run(name, parent_directory):
    return Path(shutil.copytree(RELEASED_RUNS_DIRECTORY / name, parent_directory / name))


def list_codes(diagnostics):
    """Return the codes of diagnostic objects, or of their JSON form."""
    return [item["code"] if isinstance(item, dict) else item.code for item in diagnostics]


def read_event_log(run_path):
    return [json.loads(line) for line in (run_path / "events.jsonl").read_bytes().splitlines()]


def read_result(run_path):
    return json.loads((run_path / "result.json").read_bytes())


def is_powered_off(bench):
    state = bench.simulator.state
    return not (state.rf_on or state.drain_on)
