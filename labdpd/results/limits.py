"""Evaluation of the setup's limits."""

import math
from collections.abc import Mapping
from typing import NamedTuple

from labdpd.config.schema.measurement import LimitSettings
from labdpd.config.schema.setup import Setup
from labdpd.core.decibels import convert_amplitude_to_db
from labdpd.core.diagnostics import Diagnostic, Severity
from labdpd.core.formatting import format_offset
from labdpd.results.codes import ResultCode
from labdpd.results.floors import FIGURE_NAMES
from labdpd.results.limit_presets import LeakageLimit, get_evm_limit_percent, get_leakage_limit
from labdpd.results.records import BASELINE_SELECTION, LEGACY_CONVENTIONS, Manifest, ResultRow

MIN_DECIMAL_COUNT = 2
MAX_DECIMAL_COUNT = 15
# The key of each limit in a row's `limit_margins_db`, by the code of its violation.
LIMIT_KEYS = {
    ResultCode.ACPR_LIMIT_EXCEEDED: "acpr",
    ResultCode.ACPR2_LIMIT_EXCEEDED: "acpr2",
    ResultCode.GAP_LIMIT_EXCEEDED: "gap",
    ResultCode.MASK_EXCEEDED: "mask",
    ResultCode.EVM_LIMIT_EXCEEDED: "evm",
    ResultCode.NMSE_LIMIT_EXCEEDED: "nmse",
}

_SPAN_REMEDY = " Raise or remove measurement.span, and check for a filter before the analyzer."
_UNKNOWN_MODULATION_REMEDY = " That is the preset's strictest, because the modulation is unknown. Set limits.evm."


class _Check(NamedTuple):
    """A value and its upper limit.

    Attributes:
        code: The code of a violation.
        figure: The key of `FIGURE_NAMES`.
        value: The value, or None if it was not observed.
        limit: The limit.
        unit: The unit of both.
        offset_hz: The frequency to name in the message.
        note: A sentence that follows the message, with a leading space.
    """

    code: ResultCode
    figure: str
    value: float | None
    limit: float
    unit: str
    offset_hz: float | None = None
    note: str = ""


def is_subject_to_limits(row: ResultRow, setup: Setup, manifest: Manifest) -> bool:
    """Return whether the limits apply to `row`, which they do if it is predistorted."""
    is_legacy_baseline = manifest.conventions == LEGACY_CONVENTIONS and not setup.dpd.row_names
    return row.selection != BASELINE_SELECTION or is_legacy_baseline


def find_limit_violations(
    row: ResultRow, limits: LimitSettings, worst_cases: Mapping[str, float] | None = None, *, carrier_hz: float = 0.0
) -> list[Diagnostic]:
    """Return an error diagnostic for each limit that a measured row does not meet. A null metric meets none.

    A limit that applies to several channels or carriers is reported for the one that exceeds it most.

    Args:
        row: A row with its metrics.
        limits: The limits.
        worst_cases: The highest possible true value of each figure that may read too low, by its key in
            `FIGURE_NAMES`. That value must also meet the limit.
        carrier_hz: The RF frequency, on which a preset's EVM limit depends.
    """
    return [
        Diagnostic(check.code, _describe_violation(check, worst_case) + check.note, Severity.ERROR)
        for check, worst_case in _find_worst_checks(row, limits, worst_cases, carrier_hz)
        if worst_case > check.limit
    ]


def compute_limit_margins_db(
    row: ResultRow, limits: LimitSettings, worst_cases: Mapping[str, float] | None = None, *, carrier_hz: float = 0.0
) -> dict[str, float | None]:
    """Return the margin to each limit by its key in `LIMIT_KEYS`, for the arguments of `find_limit_violations`.

    A margin is negative if the limit is violated, and None if the figure was not observed. That of the EVM is
    20 log10(limit / EVM).
    """

    def compute_margin_db(check: _Check, worst_case: float) -> float | None:
        if check.value is None:
            return None
        if check.unit == "%":
            return convert_amplitude_to_db(check.limit) - convert_amplitude_to_db(worst_case)
        return check.limit - worst_case

    return {
        LIMIT_KEYS[check.code]: compute_margin_db(check, worst_case)
        for check, worst_case in _find_worst_checks(row, limits, worst_cases, carrier_hz)
    }


def get_limited_figures(
    row: ResultRow, limits: LimitSettings, carrier_hz: float
) -> dict[str, tuple[float | None, float, str]]:
    """Return the value, the upper limit and the unit of each limit's worst channel, by its key in `LIMIT_KEYS`."""
    checks = _find_worst_checks(row, limits, None, carrier_hz)
    return {LIMIT_KEYS[check.code]: (check.value, check.limit, check.unit) for check, _ in checks}


def format_above_limit(value: float, limit: float, unit: str) -> str:
    """Return "3.503 %, above the limit of 3.5 %.", with as many decimals as are needed to show the excess."""
    decimal_counts = range(MIN_DECIMAL_COUNT, MAX_DECIMAL_COUNT)
    decimal_count = next((count for count in decimal_counts if round(value, count) > limit), MAX_DECIMAL_COUNT)
    return f"{value:.{decimal_count}f} {unit}, above the limit of {limit:.15g} {unit}."


def _find_worst_checks(
    row: ResultRow, limits: LimitSettings, worst_cases: Mapping[str, float] | None, carrier_hz: float
) -> list[tuple[_Check, float]]:
    """Return the check of each code with the smallest margin, and its highest possible true value."""
    checks = [
        *_list_adjacent_checks(row, limits, order=1),
        *_list_adjacent_checks(row, limits, order=2),
        *_list_gap_checks(row, limits),
        *_list_mask_checks(row, limits),
        *_list_evm_checks(row, limits, carrier_hz),
    ]
    if limits.nmse_db is not None:
        checks.append(_Check(ResultCode.NMSE_LIMIT_EXCEEDED, "nmse", row.nmse_db, limits.nmse_db, "dB"))

    def compute_worst_case(check: _Check) -> float:
        """Return the value, plus the bias of the highest value of its figure."""
        if check.value is None:
            return math.inf
        highest = max(other.value for other in checks if other.figure == check.figure and other.value is not None)
        return check.value + max((worst_cases or {}).get(check.figure, highest) - highest, 0.0)

    worst_checks = [
        max((item for item in checks if item.code == code), key=lambda item: compute_worst_case(item) - item.limit)
        for code in dict.fromkeys(check.code for check in checks)
    ]
    return [(check, compute_worst_case(check)) for check in worst_checks]


def _describe_violation(check: _Check, worst_case: float) -> str:
    if check.figure == "sem":
        return _describe_mask_violation(check, worst_case)
    name = FIGURE_NAMES[check.figure]
    subject = name[0].upper() + name[1:]
    if check.value is None:
        return f"{subject} was not observed, so the limit of {check.limit:g} {check.unit} is not met."
    if check.offset_hz is not None:
        subject += f" at {format_offset(check.offset_hz)}"
    if check.value > check.limit:
        return f"{subject} is {format_above_limit(check.value, check.limit, check.unit)}"
    return (
        f"{subject} reads {check.value:.2f} {check.unit}, but without the analyzer's intermodulation it may be "
        f"{format_above_limit(worst_case, check.limit, check.unit)}"
    )


def _describe_mask_violation(check: _Check, worst_case: float) -> str:
    if check.value is None or check.offset_hz is None:
        return "The measured band does not cover the emission mask, so it is not met."
    location = f"the emission mask at {format_offset(check.offset_hz)}"
    if check.value > 0:
        return f"The spectrum exceeds {location} by {check.value:.3g} dB."
    return f"Without the analyzer's intermodulation, the spectrum may exceed {location} by {worst_case:.3g} dB."


def _apply_absolute_limit(check: _Check, limit: LeakageLimit, filter_hz: float, reference_dbm: float) -> _Check:
    """Return `check` with the absolute alternative of `limit`, if that is looser."""
    limit_dbc = limit.compute_limit_dbc(filter_hz, reference_dbm)
    if limit_dbc == limit.relative_dbc:
        return check
    note = f" That is {limit.absolute_dbm_per_mhz:g} dBm/MHz, which is looser than {limit.relative_dbc:g} dBc."
    return check._replace(limit=round(limit_dbc, MIN_DECIMAL_COUNT), note=note)


def _list_adjacent_checks(row: ResultRow, limits: LimitSettings, order: int) -> list[_Check]:
    if not (limit := get_leakage_limit(limits, order)):
        return []
    code, figure, levels_dbc = {
        1: (ResultCode.ACPR_LIMIT_EXCEEDED, "acpr", (row.acpr_lower_dbc, row.acpr_upper_dbc)),
        2: (ResultCode.ACPR2_LIMIT_EXCEEDED, "acpr2", (row.acpr2_lower_dbc, row.acpr2_upper_dbc)),
    }[order]
    checks = []
    for level_dbc, carrier_index in zip(levels_dbc, (0, -1), strict=True):
        check = _Check(code, figure, level_dbc, limit.relative_dbc, "dBc")
        if level_dbc is None:
            check = check._replace(note=_SPAN_REMEDY)
        elif row.channel_plan and row.carriers:
            reference_dbm = row.carriers[carrier_index].power_dbm
            check = _apply_absolute_limit(check, limit, row.channel_plan.adjacent_hz, reference_dbm)
        checks.append(check)
    return checks


def _list_gap_checks(row: ResultRow, limits: LimitSettings) -> list[_Check]:
    """Return the checks of 3GPP's channels. `limits.acpr` also applies to the worst position in each gap."""
    if not (limit := get_leakage_limit(limits)):
        return []
    code, checks = ResultCode.GAP_LIMIT_EXCEEDED, []
    for gap in row.gaps:
        if gap.worst_emission is None:
            checks.append(_Check(code, "gap_emission", None, limit.relative_dbc, "dBc", note=_SPAN_REMEDY))
            continue
        searched = [] if limits.acpr_dbc is None else [gap.worst_emission]
        for figure, emissions in (("gap_emission", searched), ("aclr", gap.aclr), ("caclr", gap.caclr)):
            for item in emissions:
                check = _Check(code, figure, item.level_dbc, limit.relative_dbc, "dBc", item.offset_hz)
                checks.append(_apply_absolute_limit(check, limit, item.width_hz, item.power_dbm - item.level_dbc))
    return checks


def _list_mask_checks(row: ResultRow, limits: LimitSettings) -> list[_Check]:
    if limits.preset is None:
        return []
    # The value is the negated margin, so that its upper limit is 0 dB.
    excess_db, note = (None, _SPAN_REMEDY) if row.sem_margin_db is None else (-row.sem_margin_db, "")
    return [_Check(ResultCode.MASK_EXCEEDED, "sem", excess_db, 0.0, "dB", row.sem_offset_hz, note)]


def _list_evm_checks(row: ResultRow, limits: LimitSettings, carrier_hz: float) -> list[_Check]:
    limit_percent = get_evm_limit_percent(limits, row.modulation, carrier_hz)
    if limit_percent is None:
        return []
    offset_hz = max(row.carriers, key=lambda carrier: carrier.evm_percent).offset_hz if len(row.carriers) > 1 else None
    note = _UNKNOWN_MODULATION_REMEDY if limits.evm_percent is None and row.modulation is None else ""
    return [_Check(ResultCode.EVM_LIMIT_EXCEEDED, "evm", row.evm_percent, limit_percent, "%", offset_hz, note)]
