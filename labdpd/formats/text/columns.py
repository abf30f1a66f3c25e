"""Detection of a table's sample columns, its index or time column, and its decimal separator."""

import re
from itertools import pairwise

from labdpd.core.errors import InputError
from labdpd.formats.codes import FormatCode
from labdpd.formats.errors import SelectorError, quote_text
from labdpd.formats.selectors import find_iq_pairs, normalize_name, select_by_name
from labdpd.formats.text.header import TableHeader
from labdpd.formats.text.tokenizer import parse_number

# Normalized names of an index or time column. pandas leaves its index unnamed, or calls it "Unnamed: 0".
_AXIS_NAME = re.compile(
    r"|n|no|nr|k|idx|index|row|unnamed0|samples?(?:index|no|number)?|(?:t|time)(?:[mnpuμ]?s|sec|seconds)?"
)
_GROUPED_INTEGER = re.compile(r"[+-]?[1-9]\d{0,2}(?:[.,]\d{3})+")

# Heuristic: an unnamed column is an axis if its first rows increase in steps that differ by less than 20 %.
_AXIS_PREVIEW_ROW_COUNT = 8
_MAX_STEP_RATIO = 1.2


def find_sample_columns(header: TableHeader, selector: str | None) -> tuple[int, ...]:
    """Return the zero-based columns (I, Q), or the one column of complex cells.

    Args:
        header: The table.
        selector: A signal name, or two column names or one-based numbers as "I,Q". None selects the only signal.

    Raises:
        InputError: If the table has no signal, or `selector` does not identify one.
    """
    numbers = [str(column + 1) for column in range(header.column_count)]
    labels = [name or numbers[column] for column, name in enumerate(header.column_names)] or numbers
    if selector and selector.count(",") == 1:
        column_by_label = {label: column for names in (numbers, labels) for column, label in enumerate(names)}
        return tuple(select_by_name(column_by_label, label.strip(), "column") for label in selector.split(","))

    signals: dict[str, tuple[int, ...]] = dict(find_iq_pairs(header.column_names))
    paired_columns = {column for pair in signals.values() for column in pair}
    for column, label in enumerate(labels):
        if column not in paired_columns and _has_complex_cells(header, column):
            signals[numbers[column] if label in signals else label] = (column,)
    if not signals:
        return _find_unnamed_pair(header, labels, selector)
    if len(header.preview_rows) == 1 and len(signals) > 1:
        raise InputError(
            "all samples are on one line. Save one sample per line.", code=FormatCode.UNSUPPORTED_FILE_CONTENT
        )
    return select_by_name(signals, selector, "signal")


def _has_complex_cells(header: TableHeader, column: int) -> bool:
    return any(isinstance(parse_number(cell), complex) for cell in header.get_cells(column))


def _find_unnamed_pair(header: TableHeader, labels: list[str], selector: str | None) -> tuple[int, ...]:
    columns = [column for column in range(header.column_count) if any(header.get_cells(column))]
    # The first of only two columns is probably I, so more rows must show that it is an axis.
    min_row_count = 2 if len(columns) > 2 else _AXIS_PREVIEW_ROW_COUNT
    has_axis = len(columns) > 1 and _increases_uniformly(header, columns[0], min_row_count)
    value_columns = columns[1:] if has_axis else columns
    if len(value_columns) < 2:
        axis_clause = " besides the index or time" if has_axis else ""
        raise InputError(
            f"the table has only one column of real numbers{axis_clause}. Save two columns named I and Q.",
            code=FormatCode.NO_IQ_DATA,
        )
    first_pair = f"{value_columns[0] + 1},{value_columns[1] + 1}"
    if len(value_columns) == 2 and not header.column_names:
        return select_by_name({first_pair: tuple(value_columns)}, selector, "signal")
    description = f"columns {quote_text(', '.join(labels))}" if header.column_names else f"{len(columns)} columns"
    raise SelectorError(f"none of the {description} is named I or Q.", example=first_pair)


def find_axis_column(header: TableHeader, sample_columns: tuple[int, ...]) -> int | None:
    """Return the column of times or, failing that, of sample indices. None if there is neither."""
    candidates = [
        column
        for column in range(header.column_count)
        if column not in sample_columns
        and all(isinstance(parse_number(cell), float) for cell in header.get_cells(column)[:2])
    ]
    if not header.column_names:
        if candidates and candidates[0] < min(sample_columns) and _increases_uniformly(header, candidates[0], 2):
            return candidates[0]
        return None
    names = {column: normalize_name(header.column_names[column]) for column in candidates if header.get_cells(column)}
    axis_columns = [column for column, name in names.items() if _AXIS_NAME.fullmatch(name)]
    time_columns = [column for column in axis_columns if names[column].startswith("t")]
    return next(iter(time_columns or axis_columns), None)


def _increases_uniformly(header: TableHeader, column: int, min_row_count: int) -> bool:
    cells = header.get_cells(column)[:_AXIS_PREVIEW_ROW_COUNT]
    values = [value for value in map(parse_number, cells) if isinstance(value, float)]
    steps = [value - previous for previous, value in pairwise(values)]
    return len(values) >= min_row_count and all(0 < step < _MAX_STEP_RATIO * min(steps) for step in steps)


def uses_decimal_comma(header: TableHeader, columns: tuple[int, ...]) -> bool:
    """Return whether more cells of `columns` contain a comma than a point.

    Raises:
        InputError: If the cells may be integers with thousands separators, as in a column of 12 and 1,234.
    """
    cells = [cell for column in columns for cell in header.get_cells(column)]
    comma_cells = [cell for cell in cells if "," in cell]
    point_cells = [cell for cell in cells if "." in cell]
    has_decimal_comma = len(comma_cells) > len(point_cells)
    separated_cells = comma_cells if has_decimal_comma else point_cells
    may_be_grouped = 0 < len(separated_cells) < len(cells) and all(map(_GROUPED_INTEGER.fullmatch, separated_cells))
    # Locales that group digits with points do not delimit with commas.
    if may_be_grouped and (comma_cells or header.delimiter != ","):
        raise InputError(
            f"the separator in {quote_text(separated_cells[0])} may mark decimals or thousands. "
            "Save the numbers without thousands separators, or with more decimals.",
            code=FormatCode.AMBIGUOUS_NUMBER_FORMAT,
        )
    return has_decimal_comma
