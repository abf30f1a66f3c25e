"""The supervisor's response time on a served simulator: `python -m benchmarks.supervisor`. It needs POSIX signals."""

import signal
import statistics
import subprocess
import sys
import time

import labdpd
from benchmarks.markdown_table import print_header, print_row
from labdpd_sim.bench import SimulatedBench

TRIAL_COUNT = 5
POLL_INTERVAL_S = 0.005
# The output whose start triggers the signal. When the gate comes on, the supervisor has not yet imported its drivers.
TRIGGER_OUTPUTS = {"gate_on": "Power-up", "rf_on": "RF on"}
RUN_SCRIPT = """
import sys, time, labdpd
with labdpd.open_bench("classj", overrides=sys.argv[1:]) as bench:
    bench.level_output_power(bench.stimulus.samples, 25.0)
    time.sleep(60)
"""


def wait_for_output(simulator: SimulatedBench, output: str, *, is_on: bool) -> None:
    """Block until the attribute `output` of the simulator's state equals `is_on`."""
    while getattr(simulator.state, output) != is_on:
        time.sleep(POLL_INTERVAL_S)


def measure_response_s(simulator: SimulatedBench, signal_number: int, output: str) -> float:
    """Signal a process as soon as it has switched `output` on, and return the time until that output is off."""
    overrides = [f"bench.{role}.address={address}" for role, address in simulator.addresses.items()]
    with subprocess.Popen([sys.executable, "-c", RUN_SCRIPT, *overrides], stderr=subprocess.PIPE) as process:
        wait_for_output(simulator, output, is_on=True)
        start_s = time.monotonic()
        process.send_signal(signal_number)
        wait_for_output(simulator, output, is_on=False)
        response_s = time.monotonic() - start_s
        wait_for_output(simulator, "gate_on", is_on=False)
        process.kill()
        process.communicate()
    assert not simulator.safety_violations
    return response_s


def main() -> None:
    """Print the median and the longest response time for each signal."""
    print_header("Signal", "Sent at", "Median, s", "Longest, s")
    with labdpd.serve_simulator("classj") as simulator:
        for signal_number in (signal.SIGKILL, signal.SIGSTOP):
            for output, label in TRIGGER_OUTPUTS.items():
                times_s = [measure_response_s(simulator, signal_number, output) for _ in range(TRIAL_COUNT)]
                print_row(signal_number.name, label, f"{statistics.median(times_s):.2f}", f"{max(times_s):.2f}")


if __name__ == "__main__":
    main()
