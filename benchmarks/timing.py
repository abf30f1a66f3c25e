"""CPU time measurement. Other processes disturb CPU time less than they disturb elapsed time."""

import subprocess
import sys
import time
from collections.abc import Callable

DEFAULT_RUN_COUNT = 6  # the first run also fills caches and compiles the numba kernels
MAX_REPEATED_DURATION_S = 2.0  # bounds the total time of a benchmark

if sys.platform == "win32":
    # Windows does not report the CPU time of child processes, so this is elapsed time.
    read_clock_s = time.perf_counter
else:
    import resource

    def read_clock_s() -> float:
        """Return the CPU time of this process and of its terminated child processes."""
        child_usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.process_time() + child_usage.ru_utime + child_usage.ru_stime


def measure_time_s(function: Callable[[], object], run_count: int = DEFAULT_RUN_COUNT) -> float:
    """Return the minimum CPU time of `function()` over `run_count` calls.

    A function whose first two calls each exceed `MAX_REPEATED_DURATION_S` is not called again.
    """
    durations_s: list[float] = []
    for _ in range(run_count):
        start_s = read_clock_s()
        function()
        durations_s.append(read_clock_s() - start_s)
        if len(durations_s) >= 2 and min(durations_s) > MAX_REPEATED_DURATION_S:
            break
    return min(durations_s)


def run_cli(*arguments: object) -> None:
    """Run `labdpd` in a new process.

    Raises:
        subprocess.CalledProcessError: If the exit status is not 0. A note on it holds the output.
    """
    try:
        command = [sys.executable, "-m", "labdpd", *map(str, arguments)]
        subprocess.run(command, capture_output=True, text=True, check=True)
    except subprocess.CalledProcessError as error:
        error.add_note(error.stdout + error.stderr)
        raise


def format_duration(duration_s: float) -> str:
    """Return a duration in s or ms, with three significant digits."""
    return f"{duration_s:.3g} s" if duration_s >= 1 else f"{1e3 * duration_s:.3g} ms"
