"""Formatting of measured values, for events, tables and messages."""

MISSING_VALUE = "-"


def format_optional(value: float | None, format_spec: str = "z.1f") -> str:
    """Format a metric, or return `MISSING_VALUE` if it was not observed."""
    return MISSING_VALUE if value is None else format(value, format_spec)


def format_offset(offset_hz: float) -> str:
    """Return a frequency offset with its sign, such as "+47.5 MHz", to four significant digits."""
    return f"{offset_hz / 1e6:+z.4g} MHz"
