"""Settings of the simulator that no setup key reaches."""

from labdpd.bench import simulation
from labdpd_sim.config import BenchConfig


def override_bench_config(monkeypatch, **fields):
    """Apply further fields of `BenchConfig` to each simulator that the test starts."""
    build_config = simulation._build_bench_config
    monkeypatch.setattr(
        simulation, "_build_bench_config", lambda *args: BenchConfig(**dict(build_config(*args)) | fields)
    )
