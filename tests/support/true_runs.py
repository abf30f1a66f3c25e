"""Simulated runs with the true ACPR of their rows."""

from dataclasses import dataclass

import numpy as np

import labdpd
from labdpd.results.records import ResultRow
from tests.support.true_values import KnownSignal, compute_true_figures
from tests.support.truth_recorder import record_truth


@dataclass(frozen=True)
class TrueResult:
    """A row, the label of its point, and the true ACPR of its worse side."""

    row: ResultRow
    label: str
    acpr_dbc: float


def run_with_true_acpr(preset, run_path, overrides):
    """Return the `TrueResult` of each evaluated row of a run, whose signal is one continuous carrier."""
    with record_truth() as recorder:
        run = labdpd.run(
            preset, simulate=True, out=run_path, overrides=overrides, on_event=recorder.record_event, report=False
        )
    results = []
    for row in run.evaluated_rows:
        with np.load(run_path / row.stimulus_file) as arrays:
            samples = arrays["samples"]
        signal = KnownSignal(
            samples=samples,
            active_mask=np.ones(len(samples), bool),
            sample_rate_hz=run.setup.signal.sample_rate_hz,
            bandwidth_hz=row.channel_plan.bandwidth_hz,
            occupied_hz=row.channel_plan.occupied_hz,
        )
        figures = compute_true_figures(signal, recorder.compute_truth(row.capture_files[0]).output_samples)
        acpr_dbc = max(figures["acpr_lower_dbc"], figures["acpr_upper_dbc"])
        results.append(TrueResult(row, run.get_point_label(row.point_index), acpr_dbc))
    return results
