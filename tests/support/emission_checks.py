"""Runs an emission case on the simulator, and compares its figures with the truth."""

import numpy as np

import labdpd
from tests.support.accuracy_checks import collect_outcome, read_tuning_offset_hz, select_preset
from tests.support.emission_cases import BENCHES, SIGNALS, build_emission_overrides
from tests.support.true_emissions import (
    TrueSpectrum,
    compute_carrier_evms_percent,
    compute_channel_figures,
    compute_emission_trace,
    compute_mask_trace,
)
from tests.support.truth_recorder import record_truth


def run_emission_case(case, directory):
    """Run a case in an empty `directory`."""
    with record_truth() as recorder:
        run = labdpd.run(
            select_preset(case),
            simulate=True,
            out=directory / "run",
            overrides=build_emission_overrides(case, directory),
            on_event=recorder.record_event,
            report=False,
        )
    return compare_emission_run(case, run, recorder)


def compare_emission_run(case, run, recorder):
    """Return the outcome of any run with the overrides of `case`."""
    return collect_outcome(case, run, lambda row: _pair_figures(case, row, run.path, recorder))


def _pair_figures(case, row, run_path, recorder):
    """Return the reported and the true figures of a row, by key and offset."""
    carriers = SIGNALS[case.signal].carriers
    # The truth of a frame is slow to compute, and drift is linear over the captures of a row.
    capture_file = row["captures"][len(row["captures"]) // 2]
    truth = recorder.compute_truth(capture_file)
    output = truth.output_samples
    tuning_offset_hz = read_tuning_offset_hz(run_path / capture_file, carriers.carrier_hz)
    spectrum = TrueSpectrum(carriers, output, truth.sample_rate_hz, tuning_offset_hz)
    reported, true = _list_reported_figures(row), compute_channel_figures(spectrum)

    with np.load(run_path / row["payload"]) as arrays:
        reference = arrays["samples"]
    evms = compute_carrier_evms_percent(carriers, reference, output, truth.sample_rate_hz, tuning_offset_hz)
    true |= {("evm_percent", offset_hz): evm for offset_hz, evm in zip(carriers.offsets_hz, evms, strict=True)}
    if BENCHES[case.bench].sensor:
        dc_power_mw = 1e3 * recorder.dc_powers_w[capture_file]
        true["drain_efficiency_percent", None] = 100 * np.mean(np.abs(output) ** 2) / dc_power_mw

    emission_trace, mask_trace = compute_emission_trace(spectrum), compute_mask_trace(spectrum)
    true["worst_emission_dbc", None], true["sem_margin_db", None] = emission_trace[1].max(), -mask_trace[1].max()
    for gap in row["gaps"]:
        is_inside = (emission_trace[0] > gap["low_hz"]) & (emission_trace[0] < gap["high_hz"])
        key = ("gap_emission_dbc", (gap["low_hz"] + gap["high_hz"]) / 2)
        reported[key], true[key] = gap["worst_emission"]["level_dbc"], emission_trace[1][is_inside].max()
    reported |= {key: row[key[0]] for key in true if key[1] is None}
    # Several frequencies can be almost equally bad, so a reported frequency is scored by the true level there.
    for name, (centers_hz, levels_db) in {
        "worst_emission_offset_hz": emission_trace,
        "sem_offset_hz": mask_trace,
    }.items():
        if (offset_hz := row[name]) is not None:
            reported[name, offset_hz] = levels_db[np.abs(centers_hz - offset_hz).argmin()]
        true[name, offset_hz] = levels_db.max()
    return reported, true


def _list_reported_figures(row):
    """Return the figures of each carrier and of each neighbor channel in a gap."""
    figures = {}
    for carrier in row["carriers"]:
        figures["carrier_power_dbm", carrier["offset_hz"]] = carrier["power_dbm"]
        figures["evm_percent", carrier["offset_hz"]] = carrier["evm_percent"]
    for gap in row["gaps"]:
        for kind in ("aclr", "caclr"):
            figures |= {(f"gap_{kind}_dbc", channel["offset_hz"]): channel["level_dbc"] for channel in gap[kind]}
    return figures
