"""`load_run` and `write_report`: stored runs, without a bench."""

from os import PathLike
from pathlib import Path

from labdpd.core.errors import InputError
from labdpd.core.output_paths import validate_report_path
from labdpd.results.run import Run
from labdpd.results.run_directory import RunDirectory
from labdpd.results.scoring import recompute_run
lazy from labdpd.report.run_report import write_run_report


def load_run(directory: str | PathLike[str], *, recompute: bool = False) -> Run:
    """Read a finished, interrupted or running run. No file is changed.

    Args:
        directory: The run directory.
        recompute: Recompute every metric from the stored captures, instead of returning the stored values.

    Raises:
        InputError: If `directory` is not a run directory, or a file in it is corrupt.
    """
    run_directory = RunDirectory.load(Path(directory))
    return recompute_run(run_directory) if recompute else run_directory.get_run()


def write_report(*directories: str | PathLike[str], out: str | PathLike[str] | None = None) -> Path:
    """Recompute one or more runs from their captures and write an HTML report, as `labdpd report` does.

    Args:
        *directories: One run directory, or several to compare.
        out: The HTML file. The default is `report.html`, or `comparison.html` for several, in the first directory.

    Returns:
        The path of the report.

    Raises:
        InputError: If a directory is invalid, or `out` does not end in .html.
    """
    if not directories:
        raise InputError("No run directory was given. Pass at least one.")
    default_name = "comparison.html" if len(directories) > 1 else "report.html"
    path = Path(directories[0], default_name) if out is None else Path(out)
    validate_report_path(path)
    return write_run_report([load_run(directory, recompute=True) for directory in directories], path)
