"""The tables of a run as text cells, for the terminal and the HTML report."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial

from labdpd.config.sweep import abbreviate_key, collect_axes, format_value
from labdpd.core.formatting import MISSING_VALUE, format_offset, format_optional
from labdpd.results.codes import ResultCode
from labdpd.results.records import BASELINE_SELECTION, Manifest, ResultRow
from labdpd.results.run import Run
from labdpd.results.summary import list_filter_descriptions, list_preset_descriptions
from labdpd.results.worst_case import find_worst_cases

OUTCOME_HEADING = "Result"
NEAR_FLOOR_NOTE = (
    "* Near the measurement floor (noise, spurs or analyzer distortion), or dominated by a linear frequency response "
    "that may be the analyzer's, so the amplifier's own figure may differ."
)

_METHOD_NAMES = {
    BASELINE_SELECTION: "No DPD",
    "domp": "DOMP",
    "hc": "Hill climbing",
    "ls": "Least squares",
    "ilc": "Waveform learning",
    "frozen": "Frozen",
    "joint": "Joint",
    "refit": "Full refit",
}
_LIMIT_NAMES: dict[str, str] = {
    ResultCode.ACPR_LIMIT_EXCEEDED: "ACPR",
    ResultCode.ACPR2_LIMIT_EXCEEDED: "ACPR2",
    ResultCode.GAP_LIMIT_EXCEEDED: "Gap limit",
    ResultCode.MASK_EXCEEDED: "Mask",
    ResultCode.EVM_LIMIT_EXCEEDED: "EVM",
    ResultCode.NMSE_LIMIT_EXCEEDED: "NMSE",
}

# A heading, and the function that formats a row's cell.
type _Column = tuple[str, Callable[[ResultRow], str]]


@dataclass(frozen=True, kw_only=True)
class ReportTable:
    """A table of formatted text.

    Attributes:
        headings: The heading of each column.
        rows: The cells of each row.
        label_column_count: The number of leading columns that hold labels, and are left-aligned.
        failed_row_indices: The rows to highlight as failed.
        note: A footnote.
    """

    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    label_column_count: int
    failed_row_indices: frozenset[int] = frozenset()
    note: str = ""


def get_method_name(selection: str) -> str:
    """Return the display name of a row's `selection` or of a tracking rule."""
    return _METHOD_NAMES.get(selection, selection.upper())


def get_evm_name(rows: Iterable[ResultRow]) -> str:
    """Return the display name of `evm_percent`, which is the in-band error for a waveform file."""
    return "In-band error" if any(row.evm_kind == "in-band error" for row in rows) else "EVM"


def build_linearity_table(run: Run) -> ReportTable:
    """Return the output power, the linearity metrics and the outcome of each row."""
    columns: list[_Column] = [
        ("Power, dBm", lambda row: format_optional(row.output_power_dbm, "z.2f")),
        ("NMSE, dB", lambda row: _format_level(row, row.nmse_db, "nmse")),
        ("ACPR lower / upper, dBc", lambda row: _format_sides(row, row.acpr_lower_dbc, row.acpr_upper_dbc, "acpr")),
        (
            f"{get_evm_name(run.result_rows)}, %",
            lambda row: format_optional(row.evm_percent, "z.2f") + _format_floor_marker(row, "evm"),
        ),
        ("Coefficients", lambda row: str(row.coefficient_count or MISSING_VALUE)),
        ("Updates", lambda row: str(row.update_count or MISSING_VALUE)),
        (OUTCOME_HEADING, lambda row: _format_outcome(row, run)),
    ]
    is_near_floor = any(row.near_floor or row.near_floor_emissions for row in run.result_rows)
    notes = [NEAR_FLOOR_NOTE] if is_near_floor else []
    return _build_result_table(
        run, columns, "\n".join([*notes, *list_filter_descriptions(run), *list_preset_descriptions(run)])
    )


def build_emission_table(run: Run) -> ReportTable | None:
    """Return the figures beyond the first adjacent channels, or None if no row has them."""
    rows = run.result_rows
    if not any(row.carriers for row in rows):
        return None
    columns: list[_Column] = [
        ("ACPR2 lower / upper, dBc", lambda row: _format_sides(row, row.acpr2_lower_dbc, row.acpr2_upper_dbc, "acpr2"))
    ]
    if any(row.gap_aclr_dbc is not None for row in rows):
        columns.append(("Gap ACLR, dBc", lambda row: _format_level(row, row.gap_aclr_dbc, "aclr")))
    if any(row.gap_caclr_dbc is not None for row in rows):
        columns.append(("CACLR, dBc", lambda row: _format_level(row, row.gap_caclr_dbc, "caclr")))
    columns += [
        ("Worst emission, dBc", lambda row: _format_level(row, row.worst_emission_dbc, "worst_emission")),
        ("at, MHz", lambda row: _format_offset_mhz(row.worst_emission_offset_hz)),
    ]
    mask_name = next((row.sem_mask for row in rows if row.sem_mask), None)
    if mask_name:
        columns += [
            ("Mask margin, dB", lambda row: _format_level(row, row.sem_margin_db, "sem")),
            ("at, MHz", lambda row: _format_offset_mhz(row.sem_offset_hz)),
        ]
    columns.append(("Measured band, MHz", lambda row: " to ".join(map(_format_offset_mhz, row.emission_band_hz or ()))))
    is_informative = mask_name and not run.setup.limits.preset
    note = f"The mask is {mask_name}, from second-hand tables. Only limits.preset makes it a limit."
    return _build_result_table(run, columns, note if is_informative else "")


def build_carrier_table(run: Run) -> ReportTable | None:
    """Return the power and the EVM of each carrier, or None if no row has several."""
    rows = run.result_rows
    if not any(len(row.carriers) > 1 for row in rows):
        return None

    def format_carrier(offset_hz: float, row: ResultRow) -> str:
        cells = (
            f"{item.power_dbm:z.2f} / {item.evm_percent:.2f}" for item in row.carriers if item.offset_hz == offset_hz
        )
        return next(cells, MISSING_VALUE)

    offsets_hz = sorted({carrier.offset_hz for row in rows for carrier in row.carriers})
    columns: list[_Column] = [
        (f"{format_offset(offset_hz)}, dBm / {get_evm_name(rows)} %", partial(format_carrier, offset_hz))
        for offset_hz in offsets_hz
    ]
    return _build_result_table(run, columns, "")


def build_power_table(run: Run) -> ReportTable:
    """Return the gain, the efficiency and the repeatability of each row."""
    columns: list[_Column] = [
        ("Gain, dB", lambda row: format_optional(row.gain_db, "z.2f")),
        ("Compression, dB", lambda row: format_optional(row.compression_db)),
        ("DC power, W", lambda row: format_optional(row.dc_power_w, "z.2f")),
        ("Drain efficiency, %", lambda row: format_optional(row.drain_efficiency_percent)),
        ("PAE, %", lambda row: format_optional(row.pae_percent)),
        ("NMSE spread, dB", lambda row: format_optional(row.spread.nmse_db if row.spread else None, "z.2f")),
        ("ACPR spread, dB", lambda row: format_optional(row.spread.acpr_db if row.spread else None, "z.2f")),
        ("ACPR floor, dBc", lambda row: format_optional(row.acpr_floor_dbc)),
    ]
    note = (
        "The spread is the maximum minus the minimum over a row's captures. The floor is the ACPR of the noise, the "
        "spurs and the analyzer's distortion alone."
    )
    if any(row.power_reference == "power_sensor" for row in run.result_rows):
        columns.append(("Power reference", lambda row: (row.power_reference or MISSING_VALUE).replace("_", " ")))
    return _build_result_table(run, columns, note)


def build_worst_case_table(run: Run) -> ReportTable | None:
    """Return the point of a sweep with the smallest margin for each method and limit, or None if there is none."""
    cases = find_worst_cases(run)
    if not cases:
        return None
    names = {"evm": get_evm_name(run.result_rows), "gap": "Gap emission", "mask": "Mask excess"}
    rows = [
        [
            names.get(case.figure, case.figure.upper()),
            get_method_name(case.row.selection),
            run.get_point_label(case.row.point_index),
            "not observed" if case.value is None else f"{case.value:z.2f} {case.unit}",
            f"{case.limit:g} {case.unit}",
            format_optional(case.margin_db, "+.2f"),
        ]
        for case in cases
    ]
    has_unreachable_points = any(case.unreachable_point_count for case in cases)
    return ReportTable(
        headings=["Worst case", "Method", "Point", "Value", "Limit", "Margin, dB"],
        rows=rows,
        label_column_count=3,
        failed_row_indices=frozenset(
            index for index, case in enumerate(cases) if case.margin_db is None or case.margin_db < 0
        ),
        note="The worst case excludes the points whose power is unreachable." if has_unreachable_points else "",
    )


def build_instrument_table(manifest: Manifest) -> ReportTable:
    """Return the identity of each instrument, with the software versions and the usage counts as a footnote."""
    rows = [
        [
            role.replace("_", " "),
            f"{identity.maker} {identity.model}",
            identity.serial,
            identity.firmware,
            ", ".join(identity.options),
        ]
        for role, identity in manifest.instruments.items()
    ]
    versions = ", ".join(f"{package} {version}" for package, version in manifest.versions.items())
    usage = ", ".join(f"{count:,} {name.replace('_', ' ')}" for name, count in manifest.usage_counts.items())
    headings = ["Role", "Instrument", "Serial", "Firmware", "Options"]
    note = " ".join(f"{sentence}." for sentence in (versions, usage) if sentence)
    return ReportTable(headings=headings, rows=rows, label_column_count=len(headings), note=note)


def _build_result_table(run: Run, columns: Sequence[_Column], note: str) -> ReportTable:
    """Return one table row per result row: its swept values, its method, and then `columns`."""
    rows = run.result_rows
    axes = collect_axes(row.sweep_values for row in rows)
    label_headings = [*(abbreviate_key(key, axes) for key in axes), "Method"]

    def format_cells(row: ResultRow) -> list[str]:
        swept_values = [format_value(key, row.sweep_values[key], axes) for key in axes]
        return [*swept_values, _format_method(row), *(format_cell(row) for _, format_cell in columns)]

    return ReportTable(
        headings=[*label_headings, *(heading for heading, _ in columns)],
        rows=[format_cells(row) for row in rows],
        label_column_count=len(label_headings),
        failed_row_indices=frozenset(
            index for index, row in enumerate(rows) if run.is_evaluated(row) and not row.has_passed
        ),
        note=note,
    )


def _format_method(row: ResultRow) -> str:
    name = get_method_name(row.selection)
    # The training mode varies only in a sweep.
    if row.sweep_values and row.mode and row.mode != row.selection:
        return f"{name}, {row.mode}"
    return name


def _format_sides(row: ResultRow, lower_dbc: float | None, upper_dbc: float | None, metric_name: str) -> str:
    if lower_dbc is None and upper_dbc is None:
        return MISSING_VALUE
    return f"{format_optional(lower_dbc)} / {_format_level(row, upper_dbc, metric_name)}"


def _format_level(row: ResultRow, level_db: float | None, metric_name: str) -> str:
    return format_optional(level_db) + _format_floor_marker(row, metric_name)


def _format_offset_mhz(offset_hz: float | None) -> str:
    return format_optional(None if offset_hz is None else offset_hz / 1e6, "+z.1f")


def _format_floor_marker(row: ResultRow, metric_name: str) -> str:
    return "*" if metric_name in (*row.near_floor, *row.near_floor_emissions) else ""


def _format_outcome(row: ResultRow, run: Run) -> str:
    # Release 0.1.0 stored violations without the code that names their limit.
    limit_names = dict.fromkeys(_LIMIT_NAMES.get(violation.code, "Limit") for violation in row.limit_violations)
    outcomes = [f"{name} exceeded" for name in limit_names]
    if row.is_unreachable:
        outcomes.append("unreachable")
    if row.beyond_saturation:
        outcomes.append("saturated")
    if row.has_passed and run.has_limits and run.is_evaluated(row):
        outcomes.append("pass")
    if row.has_drift:
        outcomes.append("drift")
    return ", ".join(outcomes)
