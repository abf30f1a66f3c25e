import errno
import json

import pytest
import typer
from typer.testing import CliRunner

from labdpd.cli.error_handling import CommandGroup, classify_exception, handle_cli_errors
from labdpd.cli.main import COMMANDS, app
from labdpd.cli.options import JsonOption
from labdpd.core.codes import CoreCode
from labdpd.core.errors import BenchFault, CancelledError, InputError, PowerUnreachableError


def invoke_failing_command(error, *arguments):
    def raise_error(as_json: JsonOption = False):
        raise error

    test_app = typer.Typer(cls=CommandGroup, callback=lambda: None, rich_markup_mode=None)
    test_app.command("fail")(handle_cli_errors(raise_error))
    return CliRunner().invoke(test_app, ["fail", *arguments])


@pytest.mark.parametrize(
    ("error", "exit_code", "status", "error_code"),
    [
        (InputError("x"), 2, "invalid", CoreCode.INVALID_ARGUMENT),
        (InputError("x", code=CoreCode.OUTPUT_EXISTS), 2, "invalid", CoreCode.OUTPUT_EXISTS),
        (PowerUnreachableError("x"), 1, "failed", CoreCode.POWER_UNREACHABLE),
        (BenchFault("x"), 3, "fault", CoreCode.BENCH_FAULT),
        (OSError(errno.ENOSPC, "No space left on device"), 2, "invalid", CoreCode.OS_ERROR),
        (KeyboardInterrupt(), 130, "interrupted", CoreCode.INTERRUPTED),
        (CancelledError("x"), 130, "interrupted", CoreCode.INTERRUPTED),
        (ZeroDivisionError(), 70, "crashed", CoreCode.INTERNAL_ERROR),
        (typer.BadParameter("x"), 2, "invalid", CoreCode.USAGE_ERROR),
    ],
)
def test_command_failure_prints_one_json_object(error, exit_code, status, error_code):
    result = invoke_failing_command(error, "--json")
    output = json.loads(result.stdout)
    assert result.exit_code == exit_code
    assert output.pop("error") in result.stderr
    assert output == {"format": 1, "status": status, "error_code": error_code}


@pytest.mark.parametrize(("error", "has_traceback"), [(InputError("x"), False), (ZeroDivisionError(), True)])
def test_command_failure_prints_traceback_only_for_bugs(error, has_traceback):
    result = invoke_failing_command(error)
    assert ("Traceback" in result.stderr) == has_traceback
    assert result.stdout == ""


def test_classify_exception_includes_file_name_and_notes():
    error = OSError(errno.EACCES, "Permission denied", "runs/a")
    error.add_note("RF is off.")
    assert classify_exception(error).message == "runs/a: Permission denied. RF is off."


@pytest.mark.parametrize(
    "arguments",
    [
        "fit a b --json --max-coefficients x",
        "fit a b --role neither --json",
        "fit a --json",
        "fit a b c --json",
        "fit a b --json --out",
        "fit a b --json=yes",
        "fit a b --json -- c",
        "no-such-command --json",
        "--json fit a b",
        "--json",
        *(f"{name} --json --no-such-option" for name in COMMANDS),
    ],
)
def test_usage_error_prints_one_json_object(arguments):
    result = CliRunner().invoke(app, arguments.split())
    output = json.loads(result.stdout)
    assert result.exit_code == 2
    assert output.pop("error") in result.stderr
    assert output == {"format": 1, "status": "invalid", "error_code": CoreCode.USAGE_ERROR}


@pytest.mark.parametrize("arguments", ["fit a b --max-coefficients x", "fit -- --json", "no-such-command"])
def test_usage_error_prints_no_json_without_option(arguments):
    result = CliRunner().invoke(app, arguments.split())
    assert (result.exit_code, result.stdout) == (2, "")
