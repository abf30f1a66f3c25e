"""Peak memory measurement."""

import tracemalloc


def measure_peak_memory_mb(function):
    """Return the peak size in MB of the allocations that `function()` holds at one time."""
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()
