"""`check_bench`: validation of a setup and its instruments, without switching any output on."""

import platform
from dataclasses import dataclass
from datetime import datetime
from os import PathLike
from pathlib import Path
from typing import Literal

from labdpd.bench.preflight import run_preflight
from labdpd.bench.simulation import provide_instruments
from labdpd.config.issues import ValidationIssue
from labdpd.config.merge import Overrides
from labdpd.config.schema.setup import Setup
from labdpd.config.search_bounds import list_bound_points
from labdpd.config.sweep import OperatingPoint, expand_sweep
from labdpd.core.diagnostics import Diagnostic, Severity
from labdpd.core.version import __version__
from labdpd.procedures.planning import Plan, PlanRules, build_plan
from labdpd.procedures.signal_limits import diagnose_signal_limits
from labdpd_instruments.transport.traffic_log import TrafficLog

DEFAULT_LOG_NAME = "labdpd-check.log"


@dataclass(frozen=True, kw_only=True)
class PreflightResult:
    """The result of `check_bench`.

    Attributes:
        status: "invalid" if the setup has issues, else "fault" if an instrument has, else "passed".
        simulated: Whether the instruments were simulated.
        diagnostics: One of severity `info` per test that passed, and one of severity `error` per problem.
        log_path: The log of every command and reply.
    """

    status: Literal["passed", "invalid", "fault"]
    simulated: bool
    diagnostics: list[Diagnostic]
    log_path: Path

    @property
    def problems(self) -> list[Diagnostic]:
        """The diagnostics that are not of severity `info`."""
        return [diagnostic for diagnostic in self.diagnostics if diagnostic.severity is not Severity.INFO]

    def format_lines(self) -> list[str]:
        """Return one line per test that passed, then one per problem."""
        passed = [f"ok       {item.message}" for item in self.diagnostics if item.severity is Severity.INFO]
        return passed + [f"PROBLEM  {problem.message}" for problem in self.problems]

    def to_dict(self) -> dict[str, object]:
        """Return the JSON object of `labdpd check --json`."""
        return {
            "status": self.status,
            "simulated": self.simulated,
            "problems": [problem.message for problem in self.problems],
            "facts": [item.message for item in self.diagnostics if item.severity is Severity.INFO],
            "diagnostics": [diagnostic.to_dict() for diagnostic in self.diagnostics],
            "error_code": self.problems[0].code if self.problems else None,
            "log": str(self.log_path),
        }


def check_bench(
    setup: str | PathLike[str],
    *,
    simulate: bool = False,
    overrides: Overrides = (),
    log: str | PathLike[str] = DEFAULT_LOG_NAME,
) -> PreflightResult:
    """Validate a setup and test its instruments with RF off and the bias unchanged, as `labdpd check` does.

    Args:
        setup: A setup file, or the name of a preset.
        simulate: Use simulated instruments instead of the setup's addresses.
        overrides: Values by dotted key.
        log: The file to which the setup, every command and reply, and the result are appended.

    Returns:
        Every problem of the setup and of the instruments.

    Raises:
        InputError: If the setup is too invalid to identify the instruments or to start the simulator.
    """
    plan = build_plan(Path(setup), overrides, simulate=simulate, rules=PlanRules(list_points=_list_points))
    if plan.error and simulate:
        raise plan.error
    diagnostics = (
        [Diagnostic(issue.code, str(issue), Severity.ERROR) for issue in plan.error.issues] if plan.error else []
    )
    if not plan.error:
        diagnostics += _diagnose_signal(plan)
    is_invalid = any(diagnostic.severity is not Severity.INFO for diagnostic in diagnostics)
    log_path = Path(log)
    with log_path.open("a", encoding="utf-8") as file:
        timestamp = datetime.now().astimezone().isoformat(timespec="seconds")
        file.write(f"\nlabdpd {__version__}, Python {platform.python_version()}, {platform.platform()}, {timestamp}\n")
        file.write(f"{plan.setup.model_dump_json(by_alias=True, exclude_none=True)}\n")
        with provide_instruments(plan.setup, TrafficLog(file), diagnostics.append, simulate=simulate) as instruments:
            diagnostics += run_preflight(plan.setup, instruments, list(plan.validator.tunings))
        has_problems = any(diagnostic.severity is not Severity.INFO for diagnostic in diagnostics)
        result = PreflightResult(
            status="invalid" if is_invalid else "fault" if has_problems else "passed",
            simulated=simulate,
            diagnostics=diagnostics,
            log_path=log_path,
        )
        file.writelines(f"{line}\n" for line in result.format_lines())
    return result


def _list_points(setup: Setup) -> tuple[list[OperatingPoint], list[ValidationIssue]]:
    """Return the points of `labdpd run`, followed by the corners of any search."""
    points, issues = expand_sweep(setup)
    corners, search_issues = list_bound_points(setup) if setup.optimize and not setup.sweep else ([], [])
    return points + corners, issues + search_issues


def _diagnose_signal(plan: Plan) -> list[Diagnostic]:
    """Return the diagnostics of the first point's stimulus."""
    setup = plan.points[0].setup
    stimuli = plan.validator.stimuli.build_pair(setup.signal)
    limit_diagnostics = (
        diagnose_signal_limits(stimuli.validation, setup.limits, setup.carrier_hz) if setup.dpd.row_names else []
    )
    return [*stimuli.diagnostics, *limit_diagnostics]
