"""Terminal output. Results go to standard output, and everything else to standard error."""

import json
from collections.abc import Mapping, Sequence

import typer

JSON_FORMAT_VERSION = 1


def print_status(message: str) -> None:
    """Write a progress or error message to standard error."""
    typer.echo(message, err=True)


def print_json(result: Mapping[str, object]) -> None:
    """Write the single JSON object of `--json`.

    Call it after every step that can fail, because a later failure would print a second object.
    """
    typer.echo(json.dumps({"format": JSON_FORMAT_VERSION, **result}, allow_nan=False))


def print_summary(headline: str, metrics: Sequence[tuple[str, str]], messages: Sequence[str]) -> None:
    """Write a result as text.

    Args:
        headline: The first line.
        metrics: Pairs of a label and a formatted value, printed in two aligned columns.
        messages: Lines to print below the metrics.
    """
    label_width = max((len(label) for label, _ in metrics), default=0)
    metric_lines = [f"  {label:<{label_width}}  {value}" for label, value in metrics]
    typer.echo("\n".join([headline, *metric_lines, *messages]))
