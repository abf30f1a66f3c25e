"""The execution of the contract checks, with the guards that keep the outputs off."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

from labdpd_instruments.contract import generator_checks, instrument_checks, receiver_checks, supply_checks
from labdpd_instruments.contract.session import CheckSkippedError, ContractOptions, ContractViolationError, Session
from labdpd_instruments.interfaces import Analyzer, Connection, Generator, Instrument, PowerSensor, Supply

type _Check = Callable[[Session[Any]], None]

_CHECKS_BY_INTERFACE: Mapping[type, Sequence[_Check]] = {
    Instrument: instrument_checks.CHECKS,
    Generator: generator_checks.CHECKS,
    Analyzer: receiver_checks.ANALYZER_CHECKS,
    PowerSensor: receiver_checks.POWER_SENSOR_CHECKS,
    Supply: supply_checks.CHECKS,
}
_GUARD_NAME = "outputs_off"


@dataclass(frozen=True)
class CheckResult:
    """The result of one contract check.

    Attributes:
        name: The name of the check, such as `shutdown`.
        status: Whether it passed, failed or was skipped.
        message: The broken rule, or the reason for skipping it.
    """

    name: str
    status: Literal["passed", "failed", "skipped"]
    message: str = ""


def run_contract(
    driver_class: type[Instrument], connection: Connection, options: ContractOptions | None = None
) -> list[CheckResult]:
    """Check a driver against an instrument or a simulator. Disconnect any amplifier first, because settings change.

    If an output is already on, no check runs, and the output is not changed. If a driver enables one by itself, it
    is switched off and no further check runs. Both cases end with a failed result named `outputs_off`.

    Args:
        driver_class: A subclass of `Generator`, `Analyzer`, `PowerSensor` or `Supply`.
        connection: The address and the timeout. Its traffic log is not used.
        options: The permissions and the signals. By default, no output is switched on.

    Returns:
        One result per check, in order.
    """
    options = options or ContractOptions()
    checks = [
        check
        for interface, checks in _CHECKS_BY_INTERFACE.items()
        if issubclass(driver_class, interface)
        for check in checks
    ]
    results = []
    guard_result = _run_check(_check_outputs_off, Session(driver_class, connection, options))
    for check in checks:
        if guard_result.status == "failed":
            break
        session = Session(driver_class, connection, options)
        try:
            results.append(_run_check(check, session))
        finally:  # also after Ctrl-C
            guard_result = _run_check(_disable_outputs, session)
    return [*results, CheckResult(_GUARD_NAME, guard_result.status, guard_result.message)]


def _run_check(check: _Check, session: Session[Instrument]) -> CheckResult:
    name = check.__name__.removeprefix("_check_")
    try:
        check(session)
    except CheckSkippedError as reason:
        return CheckResult(name, "skipped", str(reason))
    except ContractViolationError as violation:
        return CheckResult(name, "failed", str(violation))
    except Exception as error:  # noqa: BLE001  # whatever a driver raises is a result
        return CheckResult(name, "failed", f"{type(error).__name__}: {error}")
    finally:
        session.close_driver()
    return CheckResult(name, "passed")


def _find_enabled_outputs(session: Session[Instrument]) -> dict[str, Callable[[], None]]:
    """Return the function that disables each enabled output, by its name."""
    driver = session.connect_driver()
    if isinstance(driver, Generator):
        return {"RF": lambda: driver.set_rf(False)} if driver.rf_is_on() else {}
    if isinstance(driver, Supply):
        channels = filter(driver.output_is_on, supply_checks.list_channels(driver, session.options))
        return {f"channel {channel}": partial(driver.set_output, channel, False) for channel in channels}  # noqa: FBT003
    return {}


def _check_outputs_off(session: Session[Instrument]) -> None:
    if outputs := _find_enabled_outputs(session):
        raise ContractViolationError(
            f"These outputs are on: {', '.join(outputs)}. Switch them off, and disconnect the amplifier."
        )


def _disable_outputs(session: Session[Instrument]) -> None:
    outputs = _find_enabled_outputs(session)
    for disable_output in outputs.values():
        disable_output()
    if outputs:
        _check_outputs_off(session)
    if outputs and not session.has_consent:
        raise ContractViolationError(
            f"The driver switched these outputs on without a request: {', '.join(outputs)}. They are off."
        )
