"""The machine-readable outputs of a run: `result.json`, `results.csv` and JUnit XML."""

import csv
import io
import json
import re
from pathlib import Path
from xml.etree import ElementTree

from labdpd.core.atomic_write import write_text_atomic
from labdpd.results.characterization.records import FIGURE_KEYS
from labdpd.results.characterization.summary import iterate_csv_rows
from labdpd.results.records import SpreadRecord
from labdpd.results.run import Run
from labdpd.results.summary import build_result_document, describe_failure, describe_row, format_status_message

# Spreadsheets refer to columns by position, so new ones go at the end of CSV_ADDED_ROW_KEYS.
CSV_ROW_KEYS = (
    *("point", "selection", "output_power_dbm", "nmse_db", "acpr_lower_dbc", "acpr_upper_dbc", "evm_percent"),
    *("coefficients", "updates", "model", "mode", "evm_kind", "input_power_dbm", "gain_db", "compression_db"),
    *("drain_v", "dc_power_w", "drain_efficiency_percent", "pae_percent", "nmse_floor_db", "acpr_floor_dbc"),
    *("near_floor", "missed", "beyond_saturation", "drift", "reason", "limited_by", "stopped", "findings"),
)
CSV_ADDED_ROW_KEYS = (
    *("duty_cycle", "waveform", "evm_floor_percent", "acpr2_lower_dbc", "acpr2_upper_dbc", "gap_aclr_dbc"),
    *("gap_caclr_dbc", "worst_emission_dbc", "worst_emission_offset_hz", "sem_mask", "sem_margin_db", "sem_offset_hz"),
    *("near_floor_emissions", "carrier_powers_dbm", "carrier_evms_percent", "power_reference", "sensor_power_dbm"),
    *("analyzer_power_dbm", "peak_shortfall_db", "confirmation", "active_constraints"),
)
_JUNIT_FIELDS = {
    *("output_power_dbm", "nmse_db", "acpr_lower_dbc", "acpr_upper_dbc", "evm_percent", "coefficient_count"),
    *("acpr2_lower_dbc", "acpr2_upper_dbc", "gap_aclr_dbc", "gap_caclr_dbc", "carriers"),
    *("worst_emission_dbc", "worst_emission_offset_hz", "sem_margin_db", "sem_offset_hz"),
    *("drain_efficiency_percent", "pae_percent"),
}
_FORMULA_PREFIXES = ("=", "+", "-", "@")
_INVALID_XML_CHARACTER = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def write_results(run: Run) -> None:
    """Replace `result.json` and `results.csv` in the run directory."""
    write_text_atomic(
        run.path / "result.json", json.dumps(build_result_document(run), indent=1, allow_nan=False) + "\n"
    )
    write_text_atomic(run.path / "results.csv", _format_csv(run))


def write_junit(run: Run, path: Path) -> None:
    """Write one test case per evaluated row, and one error if the run is incomplete."""
    suite = ElementTree.Element("testsuite", name=f"{run.name} (simulated)" if run.simulated else run.name)
    for row in run.evaluated_rows:
        case = ElementTree.SubElement(suite, "testcase", classname=run.name, name=describe_row(run, row))
        if not row.has_passed:
            ElementTree.SubElement(case, "failure", message=describe_failure(row)).text = "\n".join(row.findings)
        record, fields = (row.characterization, set(FIGURE_KEYS)) if row.characterization else (row, _JUNIT_FIELDS)
        ElementTree.SubElement(case, "system-out").text = record.model_dump_json(include=fields)
        if row.emission_diagnostic:
            ElementTree.SubElement(case, "system-err").text = row.emission_diagnostic.message
    if run.status == "failed" and not run.evaluated_rows:  # a search that found nothing to confirm
        case = ElementTree.SubElement(suite, "testcase", classname=run.name, name="a point is within the limits")
        ElementTree.SubElement(case, "failure", message=format_status_message(run))
    if run.status in ("fault", "interrupted"):
        case = ElementTree.SubElement(suite, "testcase", classname=run.name, name="the run finishes")
        ElementTree.SubElement(case, "error", message=run.error or format_status_message(run))
    for attribute, tag in (("tests", "testcase"), ("failures", "testcase/failure"), ("errors", "testcase/error")):
        suite.set(attribute, str(len(suite.findall(tag))))
    root = ElementTree.Element("testsuites")
    root.append(suite)
    write_text_atomic(path, _INVALID_XML_CHARACTER.sub("?", ElementTree.tostring(root, "unicode")) + "\n")


def _format_csv(run: Run) -> str:
    spread_keys = list(SpreadRecord.model_fields)
    is_search = run.manifest.procedure == "optimize"
    sweep_keys = list(run.manifest.setup["optimize"]["variables"] if is_search else run.manifest.setup["sweep"])
    buffer = io.StringIO()
    writer = csv.writer(buffer)
    if run.manifest.procedure == "characterize":
        writer.writerows(map(_format_cell, values) for values in iterate_csv_rows(run))
        return buffer.getvalue()
    spread_columns = [f"spread_{key}" for key in spread_keys]
    writer.writerow(
        [*CSV_ROW_KEYS, *spread_columns, *sweep_keys, "simulated", "name", "diagnostic_codes", *CSV_ADDED_ROW_KEYS]
    )
    for row in run.rows:
        row["carrier_powers_dbm"] = [f"{carrier['power_dbm']:.3f}" for carrier in row["carriers"]]
        row["carrier_evms_percent"] = [f"{carrier['evm_percent']:.3f}" for carrier in row["carriers"]]
        values = [
            *(row[key] for key in CSV_ROW_KEYS),
            *((row["spread"] or {}).get(key) for key in spread_keys),
            *(row["sweep"].get(key) for key in sweep_keys),
            run.simulated,
            run.name,
            [diagnostic["code"] for diagnostic in row["diagnostics"]],
            *(row[key] for key in CSV_ADDED_ROW_KEYS),
        ]
        writer.writerow(map(_format_cell, values))
    return buffer.getvalue()


def _format_cell(value: object) -> object:
    """Return a CSV cell. Text that a spreadsheet would evaluate as a formula gets a leading apostrophe."""
    if isinstance(value, list):
        value = " ".join(value)
    if isinstance(value, str) and value.lstrip().startswith(_FORMULA_PREFIXES):
        return f"'{value}"
    return str(value).lower() if isinstance(value, bool) else value
