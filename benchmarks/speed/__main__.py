"""The speed benchmarks: `python -m benchmarks.speed [peers] [features] [bench]`."""

import argparse
import os
import tempfile
from pathlib import Path

lazy from benchmarks.speed.bench_commands import benchmark_bench_commands
lazy from benchmarks.speed.features import benchmark_features
lazy from benchmarks.speed.peers import benchmark_peers

SUITE_NAMES = ("peers", "features", "bench")
BLAS_THREAD_VARIABLES = ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OMP_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")


def main() -> None:
    """Run the suites that the command line names, or all of them."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed")
    parser.add_argument("suites", nargs="*", choices=SUITE_NAMES, help="the default is all")
    suite_names = parser.parse_args().suites or SUITE_NAMES

    # Idle BLAS threads spin, which would inflate a peer's CPU time. BLAS reads these when the lazy imports load it.
    os.environ.update(dict.fromkeys(BLAS_THREAD_VARIABLES, "1"))
    with tempfile.TemporaryDirectory() as directory:
        if "peers" in suite_names:
            benchmark_peers(Path(directory))
        if "features" in suite_names:
            benchmark_features(Path(directory))
        if "bench" in suite_names:
            benchmark_bench_commands(Path(directory))


if __name__ == "__main__":
    main()
