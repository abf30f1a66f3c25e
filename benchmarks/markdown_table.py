"""Markdown tables, printed one row at a time so that a long benchmark shows its progress."""


def print_header(*column_names: str) -> None:
    """Print a blank line, the header row and the delimiter row."""
    print()
    print_row(*column_names)
    print("|" + "---|" * len(column_names))


def print_row(*cells: object) -> None:
    """Print one row, and flush it."""
    print(f"| {' | '.join(map(str, cells))} |", flush=True)
