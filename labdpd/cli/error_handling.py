"""Conversion of exceptions to an error message, an exit code and, with `--json`, one JSON object."""

import functools
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, override

import typer
from typer.core import TyperGroup

from labdpd.cli.exit_codes import ExitCode
from labdpd.cli.output import print_json, print_status
from labdpd.config.issues import SetupError
from labdpd.core.codes import CoreCode
from labdpd.core.diagnostics import Diagnostic, Severity
from labdpd.core.errors import BenchFault, CancelledError, LabdpdError, PowerUnreachableError

if TYPE_CHECKING:
    from typer._click import Context

_JSON_REQUESTED_KEY = "labdpd.json_requested"


@dataclass(frozen=True)
class Failure:
    """The outcome of a command that raised an exception."""

    exit_code: ExitCode
    error_code: str
    message: str
    diagnostics: tuple[Diagnostic, ...] = ()

    def to_dict(self) -> dict[str, object]:
        """Return the JSON object `{status, error, error_code}`, with `diagnostics` for an invalid setup."""
        document: dict[str, object] = {
            "status": self.exit_code.status,
            "error": self.message,
            "error_code": str(self.error_code),
        }
        if self.diagnostics:
            document["diagnostics"] = [diagnostic.to_dict() for diagnostic in self.diagnostics]
        return document


class CommandGroup(TyperGroup):
    """The root command. It reports usage errors as JSON if the command line contains `--json`."""

    @override
    def parse_args(self, ctx: Context, args: list[str]) -> list[str]:
        # A usage error leaves no parsed options, so the raw arguments decide. After "--", all are positional.
        option_arguments = args[: args.index("--")] if "--" in args else args
        has_json_option = any(argument.partition("=")[0] == "--json" for argument in option_arguments)
        ctx.meta.setdefault(_JSON_REQUESTED_KEY, has_json_option)
        with _report_usage_error(ctx):
            return super().parse_args(ctx, args)

    @override
    def invoke(self, ctx: Context) -> object:
        with _report_usage_error(ctx):
            return super().invoke(ctx)


@contextmanager
def _report_usage_error(context: Context) -> Iterator[None]:
    try:
        yield
    except typer.TyperException as error:
        # Removing the flag prevents a second object, because `invoke` may call `parse_args` again.
        if context.meta.pop(_JSON_REQUESTED_KEY, False):
            print_json(Failure(ExitCode.INVALID, CoreCode.USAGE_ERROR, error.format_message()).to_dict())
        raise


def handle_cli_errors[**P](command: Callable[P, None]) -> Callable[P, None]:
    """Decorate `command` to report any exception and exit with the matching code.

    The failure is also printed as JSON if the command's `as_json` option is set.
    """

    @functools.wraps(command)
    def call_command(*args: P.args, **kwargs: P.kwargs) -> None:
        try:
            command(*args, **kwargs)
        except typer.Exit, typer.TyperException, BrokenPipeError:
            raise
        except (Exception, KeyboardInterrupt) as error:
            failure = classify_exception(error)
            if failure.exit_code is ExitCode.CRASHED:
                traceback.print_exception(error, file=sys.stderr)
            is_interrupt = failure.exit_code is ExitCode.INTERRUPTED
            print_status(failure.message if is_interrupt else f"Error: {failure.message}")
            if kwargs.get("as_json"):
                with suppress(OSError):  # the failure is on standard error, and its exit status must prevail
                    print_json(failure.to_dict())
            raise typer.Exit(failure.exit_code) from error

    return call_command


def classify_exception(error: BaseException) -> Failure:
    """Return the exit code, error code and message of `error`. The message includes the exception's notes."""
    error_code: str
    match error:
        case KeyboardInterrupt() | CancelledError():
            exit_code, error_code = ExitCode.INTERRUPTED, CoreCode.INTERRUPTED
            message = f"Interrupted. {error}".rstrip()
        case BenchFault():
            exit_code, error_code = ExitCode.FAULT, error.code
            message = str(error)
        case PowerUnreachableError():
            exit_code, error_code = ExitCode.FAILED, error.code
            message = str(error)
        case LabdpdError():
            exit_code, error_code = ExitCode.INVALID, error.code
            message = str(error)
        case OSError(filename=filename, strerror=str(cause)):
            exit_code, error_code = ExitCode.INVALID, CoreCode.OS_ERROR
            message = f"{filename}: {cause}." if filename else f"{cause}."
        case _:
            exit_code, error_code = ExitCode.CRASHED, CoreCode.INTERNAL_ERROR
            message = f"{error!r}. This is a bug in labdpd. Report it with the traceback above."
    issues = error.issues if isinstance(error, SetupError) else []
    diagnostics = tuple(Diagnostic(issue.code, str(issue), Severity.ERROR) for issue in issues)
    return Failure(exit_code, error_code, " ".join([message, *getattr(error, "__notes__", [])]), diagnostics)
