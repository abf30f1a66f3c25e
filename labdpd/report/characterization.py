"""The tables and report sections of a characterization."""

from collections.abc import Sequence

from labdpd.core.formatting import format_optional
from labdpd.report.html import Section
from labdpd.report.plots.characterization import (
    CharacterizationTrace,
    plot_frequency_response,
    plot_power_sweep,
    plot_products_versus_power,
    plot_products_versus_spacing,
)
from labdpd.report.plots.style import cycle_series_colors
from labdpd.report.run_details import PrefixedRun
from labdpd.report.tables import ReportTable
from labdpd.results.characterization.records import PRODUCT_HARMONICS, TwoToneReading
from labdpd.results.characterization.summary import list_characterizations
from labdpd.results.run import Run

MAX_POWER_PLOT_COUNT = 8  # one per point; `results.csv` has the others

# The heading and the format of each figure.
_FIGURE_COLUMNS = {
    "small_signal_gain_db": ("Gain, dB", ".2f"),
    "max_gain_db": ("Max gain, dB", ".2f"),
    "p1db_dbm": ("P1dB, dBm", "z.2f"),
    "p3db_dbm": ("P3dB, dBm", "z.2f"),
    "max_output_power_dbm": ("Max power, dBm", "z.2f"),
    "peak_drain_efficiency_percent": ("Efficiency, %", ".1f"),
    "peak_pae_percent": ("PAE, %", ".1f"),
    "rf_on_s": ("RF on, s", ".1f"),
    "max_rf_on_s": ("Longest, s", ".2f"),
}


def build_figure_table(run: Run) -> ReportTable:
    """Return the CW figures and the RF-on time of each point."""
    rows = [
        (label, [format_optional(getattr(record, key), spec) for key, (_, spec) in _FIGURE_COLUMNS.items()])
        for label, record in list_characterizations(run)
    ]
    return _build_table(run, [heading for heading, _ in _FIGURE_COLUMNS.values()], rows)


def build_two_tone_table(run: Run) -> ReportTable | None:
    """Return the products at the highest drive common to each point's spacings, or None without two-tone readings."""
    rows = [
        (label, _format_two_tone_cells(reading))
        for label, record in list_characterizations(run)
        for reading in record.strongest_common_readings
    ]
    product_headings = [
        f"{order.upper()} {side}, dBc" for order, side, _ in (key.split("_") for key in PRODUCT_HARMONICS)
    ]
    is_marked = any(cell.endswith("*") for _, cells in rows for cell in cells)
    note = "* Noise or the analyzer's intermodulation may change it by over 0.5 dB." if is_marked else ""
    return _build_table(run, ["Spacing, MHz", "Power, dBm", *product_headings], rows, note) if rows else None


def build_characterization_sections(prefixed_runs: Sequence[PrefixedRun]) -> list[Section]:
    """Return the plots of all points of all runs, or nothing if none is a characterization."""
    colors = cycle_series_colors()
    traces = [
        CharacterizationTrace((prefix + label).removesuffix(": "), next(colors), record)
        for prefix, run in prefixed_runs
        for label, record in list_characterizations(run)
        if record.power_sweep
    ]
    if not traces:
        return []
    two_tone_traces = [trace for trace in traces if trace.record.two_tone]
    two_tone_plots = [
        plot_products_versus_power(trace, f"two-tone-power{number}" if len(two_tone_traces) > 1 else "two-tone-power")
        for number, trace in enumerate(two_tone_traces[:MAX_POWER_PLOT_COUNT], start=1)
    ]
    if any(len(trace.record.two_tone_by_spacing) > 1 for trace in two_tone_traces):
        two_tone_plots.append(plot_products_versus_spacing(two_tone_traces))
    return [
        Section(title="CW power sweep", plots=plot_power_sweep(traces)),
        Section(title="Two tones", plots=two_tone_plots),
        *(
            Section(title=f"{prefix}Intermodulation at the highest drive", table=build_two_tone_table(run))
            for prefix, run in prefixed_runs
        ),
        Section(title="Frequency response", plots=[plot_frequency_response(traces)]),
    ]


def _format_two_tone_cells(reading: TwoToneReading) -> list[str]:
    products = [format_optional(getattr(reading, key)) + "*" * (key in reading.near_floor) for key in PRODUCT_HARMONICS]
    return [f"{reading.spacing_hz / 1e6:g}", format_optional(reading.output_power_dbm, "z.2f"), *products]


def _build_table(
    run: Run, headings: Sequence[str], rows: Sequence[tuple[str, Sequence[str]]], note: str = ""
) -> ReportTable:
    """Return a table whose rows, in a sweep, begin with the label of their point."""
    if not run.manifest.setup["sweep"]:
        return ReportTable(headings=headings, rows=[cells for _, cells in rows], label_column_count=0, note=note)
    labeled_rows = [[label, *cells] for label, cells in rows]
    return ReportTable(headings=["Point", *headings], rows=labeled_rows, label_column_count=1, note=note)
