import subprocess
import sys

import pytest

import labdpd
from labdpd.cli.main import COMMANDS, main


@pytest.mark.parametrize("name", COMMANDS)
def test_help_shows_example(name, run_cli):
    assert f"labdpd {name} " in run_cli(name, "--help").stdout.partition("Example")[2]


def test_help_imports_no_slow_library():
    script = """
import runpy, sys
try:
    runpy.run_module("labdpd", run_name="__main__")
finally:
    assert not {"numpy", "pydantic", "pyvisa", "matplotlib"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", script, "--help"], check=True, capture_output=True)


def test_main_prints_version(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["labdpd", "--version"])
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")
    with pytest.raises(SystemExit) as exit_info:
        main()
    assert exit_info.value.code == 0
    assert capsys.readouterr().out == f"labdpd {labdpd.__version__}\n"
