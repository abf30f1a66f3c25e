import json
import os
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from threadpoolctl import threadpool_limits
from typer.testing import CliRunner

from labdpd.cli.main import app
from labdpd.signals import nr
from labdpd_sim.physics import violations
from tests.support.setups import FAST_RUN_OVERRIDES

ROOT = Path(__file__).parent.parent


@pytest.fixture(scope="session", autouse=True)
def _limit_blas_threads():
    """Use one BLAS thread, because the test workers already occupy the cores."""
    with threadpool_limits(1):
        yield


@pytest.fixture(autouse=True)
def _check_safety_violations():
    """Fail a test that damages simulated hardware. A test that intends to calls `drain_violations` itself."""
    yield
    assert violations.drain_violations() == []


@pytest.fixture(scope="session")
def data_directory():
    """Return the directory of public captures and waveform files, which is not part of the repository."""
    path = Path(os.environ.get("LABDPD_DATA", ROOT.parent / "shared" / "data"))
    if not path.is_dir():
        pytest.skip("public data is missing: set LABDPD_DATA")
    return path.resolve()


@pytest.fixture
def rng():
    return np.random.default_rng(7)


@pytest.fixture
def generate_noise(rng):
    """Return a generator of periodic complex noise at unit power, with `width` relative to the sample rate."""

    def generate(count, width=1.0):
        spectrum = rng.standard_normal(2 * count).view(complex) * (np.abs(np.fft.fftfreq(count)) <= width / 2)
        samples = np.fft.ifft(spectrum)
        return samples / np.sqrt(np.mean(np.abs(samples) ** 2))

    return generate


@pytest.fixture(scope="session")
def signal():
    return nr.generate(20e6, 30e3, "64qam", 92.16e6, seed=1)


@pytest.fixture
def run_cli(tmp_path, monkeypatch):
    """Return a function that runs a command in an empty directory, and asserts its exit status."""
    monkeypatch.chdir(tmp_path)

    def run_command(*arguments, status=0, stdin=None):
        result = CliRunner().invoke(app, [str(argument) for argument in arguments], input=stdin)
        assert result.exit_code == status, result.output
        assert "Traceback" not in result.stderr
        document = json.loads(result.stdout) if "--json" in arguments else None
        return SimpleNamespace(stdout=result.stdout, stderr=result.stderr, json=document)

    return run_command


@pytest.fixture
def no_report(monkeypatch):
    """Skip the HTML report, which would dominate the duration of a short run."""
    monkeypatch.setattr("labdpd.api.runs.write_run_report", lambda runs: None)


@pytest.fixture
def start_fast_bench(start_simulated_bench, no_report):
    """Return a function that starts a bench for a short run, with further overrides."""
    defaults = FAST_RUN_OVERRIDES | {"bench.reconnect_timeout": "0 s"}  # a dead link ends the run without a wait
    return lambda overrides=None: start_simulated_bench("classj", defaults | (overrides or {}))


@pytest.fixture(scope="session")
def to_cli_overrides():
    """Return a function that converts overrides to `--set` options."""
    return lambda overrides: [f"--set={key}={json.dumps(value)}" for key, value in overrides.items()]
