"""Summaries of a run: in one line of text, and as the JSON object of `result.json`."""

from labdpd.core.formatting import format_offset
from labdpd.results.characterization.summary import format_characterization_status
from labdpd.results.codes import ResultCode
from labdpd.results.limit_presets import describe_preset
from labdpd.results.optimum_summary import describe_optimum, find_closest_row, format_search_status
from labdpd.results.records import EMISSION_CODES, FORMAT_VERSION, LIMIT_CODES, ResultRow, convert_diagnostics
from labdpd.results.run import Run
from labdpd.results.worst_case import build_worst_case_documents
from labdpd.signals.channel_plan import ChannelPlan

_SIGNAL_LIMIT_CODES = {
    ResultCode.SIGNAL_EXCEEDS_ACPR_LIMIT,
    ResultCode.SIGNAL_EXCEEDS_EVM_LIMIT,
    ResultCode.SIGNAL_EXCEEDS_NMSE_LIMIT,
}
_MANIFEST_FIELDS = {
    "error",
    "error_code",
    "hardware_message",
    "hardware_state",
    "diagnostics",
    "findings",
    "drift_checks",
    "usage_counts",
}


def describe_row(run: Run, row: ResultRow) -> str:
    """Return the selection and the point of `row`, such as "domp at output_power 31 dBm"."""
    label = run.get_point_label(row.point_index)
    return f"{row.selection} at {label}" if label else row.selection


def describe_failure(row: ResultRow) -> str:
    """Return why `row` has not passed."""
    causes = [diagnostic.message for diagnostic in row.diagnostics if diagnostic.code in _SIGNAL_LIMIT_CODES]
    return row.reason or " ".join([*row.missed, *causes] if row.missed else []) or "Its peaks are beyond saturation."


def format_status_message(run: Run) -> str:
    """Return the outcome of `run` in one line."""
    progress = f"after {len(run.points)} of {run.manifest.point_count} points"
    if run.setup.dpd.joint and run.manifest.procedure == "run":
        progress += f", {len(run.evaluated_rows)} of them with the joint model"
    if run.status == "fault":
        return f"Bench fault {progress}."
    if run.status == "interrupted":
        return f"Incomplete {progress}."
    if run.manifest.procedure == "optimize":
        if run.optimum:
            return format_search_status(run) + _describe_unlimited_emission(run)
        row = find_closest_row(run)
        return f"{format_search_status(run)} Closest: {describe_row(run, row)}: {describe_failure(row)}"
    if run.manifest.procedure == "characterize":
        return format_characterization_status(run)
    failed_rows = [row for row in run.evaluated_rows if not row.has_passed]
    if not failed_rows and run.has_limits:
        return f"Passed: every limit is met.{_describe_unlimited_emission(run)}"
    if not failed_rows and run.manifest.setup["limits"]:
        return "Completed. The limits apply to predistorted rows, and this run has none."
    if not failed_rows:
        return "Completed. The setup has no limits."
    first_failure = f"{describe_row(run, failed_rows[0])}: {describe_failure(failed_rows[0])}"
    return f"Failed in {len(failed_rows)} of {len(run.evaluated_rows)} rows. {first_failure}"


def list_filter_descriptions(run: Run) -> list[str]:
    """Return one sentence for each distinct set of ACPR filters."""
    cases = dict.fromkeys((row.channel_plan, row.frequency_offset_hz) for row in run.result_rows if row.channel_plan)
    return [ChannelPlan(**dict(record)).describe_filters(shift_hz) for record, shift_hz in cases]


def list_preset_descriptions(run: Run) -> list[str]:
    """Return the limits that the preset applies, in one sentence for each distinct set, or nothing without a preset."""
    limits = run.setup.limits
    rows = [row for row in run.result_rows if row.stimulus_file] if limits.preset else []
    cases = dict.fromkeys(
        (row.modulation, float(row.sweep_values.get("carrier", run.setup.carrier_hz))) for row in rows
    )
    return list(dict.fromkeys(describe_preset(limits, modulation, carrier_hz) for modulation, carrier_hz in cases))


def describe_worst_emission(run: Run) -> str | None:
    """Return the message of the evaluated rows' worst emission, or None if none is above its row's ACPR."""
    row = _find_worst_emission_row(run)
    return f"{describe_row(run, row)}: {row.emission_diagnostic.message}" if row and row.emission_diagnostic else None


def list_row_messages(run: Run) -> list[str]:
    """Return the distinct messages of the rows that neither the bench's diagnostics nor the status message give.

    A code appears once per point, so that two unreachable powers remain two messages. Of the emissions above
    the ACPR, only the worst of the evaluated rows is listed, because the table of emissions has them all.
    """
    bench_codes = {diagnostic.code for diagnostic in run.diagnostics} - {ResultCode.UNCLASSIFIED}
    excluded_codes = LIMIT_CODES | EMISSION_CODES | bench_codes
    first_failure = next((row for row in run.evaluated_rows if not row.has_passed), None)
    is_complete = run.status in ("passed", "failed")
    status_reason = first_failure.reason if first_failure and is_complete else None
    messages = [
        diagnostic.message
        for point in run.points
        for diagnostic in convert_diagnostics(diagnostic for row in point.rows for diagnostic in row.diagnostics)
        if diagnostic.code not in excluded_codes and diagnostic.message != status_reason
    ]
    if emission := describe_worst_emission(run):
        messages.append(emission)
    return list(dict.fromkeys(messages))


def format_optimum_summary(run: Run) -> str | None:
    """Return the highest power and efficiency within the limits in one line, or None without limits or in tracking."""
    if run.manifest.procedure == "optimize":
        return describe_optimum(run)
    if not (run.has_limits and run.result_rows and run.manifest.procedure == "run"):
        return None
    if run.setup.dpd.joint and not run.evaluated_rows:  # the joint model has not been measured yet
        return None
    power_row, efficiency_row = run.find_best_rows()
    if power_row is None:
        return "No point meets the limits."
    power = f"Highest power within the limits: {power_row.output_power_dbm:+.1f} dBm"
    location = describe_row(run, power_row)
    if efficiency_row is None:
        return f"{power} ({location})."
    efficiency = f"{efficiency_row.drain_efficiency_percent:.1f} %"
    if efficiency_row is power_row:
        return f"{power}, with the best drain efficiency, {efficiency} ({location})."
    return f"{power} ({location}). Best drain efficiency: {efficiency} ({describe_row(run, efficiency_row)})."


def build_result_document(run: Run) -> dict[str, object]:
    """Return the JSON object of `result.json` and of `--json`."""
    document: dict[str, object] = {
        "format": FORMAT_VERSION,
        "status": run.status,
        "simulated": run.simulated,
        "rows": run.rows,
    }
    if run.manifest.procedure == "track":
        document["steps"] = [step.model_dump() for step in run.steps]
    if run.manifest.procedure == "characterize":
        document["characterization"] = run.characterization and run.characterization.model_dump(mode="json")
    elif run.setup.sweep:
        document["worst_case"] = build_worst_case_documents(run)
    if run.manifest.procedure == "optimize":
        document["optimum"] = run.optimum and run.optimum.model_dump(mode="json")
    document |= {"name": run.name, "verdict": format_status_message(run), "answer": format_optimum_summary(run)}
    return document | run.manifest.model_dump(mode="json", include=_MANIFEST_FIELDS)


def _find_worst_emission_row(run: Run) -> ResultRow | None:
    """Return the evaluated row with the highest emission, among those in which it is above the ACPR."""
    rows = [row for row in run.evaluated_rows if row.emission_diagnostic]
    return max(rows, key=lambda row: row.worst_emission_dbc or 0.0, default=None)


def _describe_unlimited_emission(run: Run) -> str:
    """Return a sentence with a leading space if an emission that passed is above `limits.acpr`, or else nothing."""
    row, limit_dbc = _find_worst_emission_row(run), run.setup.limits.acpr_dbc
    if row is None or row.worst_emission_dbc is None or limit_dbc is None or row.worst_emission_dbc <= limit_dbc:
        return ""
    return (
        f" But {describe_row(run, row)} has an emission of {row.worst_emission_dbc:.1f} dBc at "
        f"{format_offset(row.worst_emission_offset_hz or 0.0)}, where limits.acpr does not apply."
    )
