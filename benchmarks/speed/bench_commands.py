"""The time and the instrument traffic of the bench commands, on the simulator."""

from functools import partial
from pathlib import Path

import labdpd
from benchmarks.markdown_table import print_header, print_row
from benchmarks.timing import format_duration, measure_time_s, run_cli

COMMANDS_AND_PRESETS = (("run", "classj"), ("run", "classj-paper"), ("run", "classj-sweep"), ("track", "classj"))
TRAFFIC_COLUMNS = ("Points", "Uploads", "Captures", "Round trips", "MB")


def format_traffic(run: labdpd.Run) -> list[str]:
    """Return the cells of `TRAFFIC_COLUMNS`: the point count, then each mean per point."""
    counts = run.manifest.usage_counts
    transferred_mb = (counts["bytes_sent"] + counts["bytes_received"]) / 1e6
    totals = (counts["uploads"], counts["captures"], counts["round_trips"], transferred_mb)
    point_count = len(run.points)
    return [str(point_count), *(f"{total / point_count:.4g}" for total in totals)]


def benchmark_bench_commands(output_directory: Path) -> None:
    """Run each command once, and print its time and traffic. The runs are stored under `output_directory`."""
    print_header("Command, simulated", "Time", *TRAFFIC_COLUMNS)
    for command, preset in COMMANDS_AND_PRESETS:
        run_directory = output_directory / f"{command}-{preset}"
        task = partial(run_cli, command, preset, "--simulate", "--out", run_directory)
        duration_s = measure_time_s(task, run_count=1)
        print_row(f"`{command} {preset}`", format_duration(duration_s), *format_traffic(labdpd.load_run(run_directory)))

    tasks_without_traffic = {
        "`report` of the sweep": partial(run_cli, "report", output_directory / "run-classj-sweep"),
        "`check classj`": partial(run_cli, "check", "classj", "--simulate", "--log", output_directory / "check.log"),
    }
    for name, task in tasks_without_traffic.items():
        print_row(name, format_duration(measure_time_s(task, run_count=1)), *[""] * len(TRAFFIC_COLUMNS))
