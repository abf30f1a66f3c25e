"""A short simulated run in which one SCPI link drops, with the assertions that every such run must satisfy."""

import re
import tempfile
from pathlib import Path
from unittest import mock

import labdpd
from labdpd.bench.codes import BenchCode
from labdpd.core.events import CaptureAcquired
from labdpd_instruments.codes import InstrumentCode
from tests.support.setups import FAST_RUN_OVERRIDES

ROLES = ("generator", "analyzer", "supply")
ACPR_TOLERANCE_DB = 1.0
LINK_FAULT_CODES = {InstrumentCode.LINK_LOST, InstrumentCode.LINK_TIMEOUT, BenchCode.SHUTDOWN_INCOMPLETE}


def count_exchanges():
    """Return the number of messages by role in a run without faults, and the final ACPR of that run in dBc."""
    messages, acpr_dbc = list_messages()
    return {role: len(messages[role]) for role in ROLES}, acpr_dbc


def list_messages():
    """Return the messages by role in a run without faults, and the final ACPR of that run in dBc."""
    run, simulator, log_entries = _run_with_faults([])
    assert run.status == "passed", run.error
    messages = {role: [entry[3] for entry in log_entries if entry[1:3] == [role, ">"]] for role in ROLES}
    assert all(len(messages[role]) == simulator.traffic[role].exchanges for role in ROLES)
    return messages, run.result_rows[-1].acpr_dbc


def find_distinct_exchanges(messages):
    """Return the number, from 1, of the first message of each kind. Numeric parameters do not distinguish kinds."""
    first_exchanges = {}
    for exchange, message in enumerate(messages, start=1):
        first_exchanges.setdefault(re.sub(r"[ ,]#?-?\d.*", "", message), exchange)
    return list(first_exchanges.values())


def run_dropped_link_trial(role, exchange, delivered, permanent, expected_acpr_dbc, *, protocol="socket"):
    """Drop a link during a run, and return the run's status: "passed" or "fault".

    Args:
        role: The instrument whose link drops, one of `ROLES`.
        exchange: The message at which it drops, counted from 1.
        delivered: Whether the instrument executes that message.
        permanent: Whether the link stays down.
        expected_acpr_dbc: The final ACPR of a run without faults, from `count_exchanges`.
        protocol: The value of `simulation.protocol`.

    Raises:
        AssertionError: If the hardware is harmed or left on, its state is misreported, or a result is lost or wrong.
    """
    fault = {"instrument": role, "exchange": exchange, "delivered": delivered, "permanent": permanent}
    run, simulator, _ = _run_with_faults([{"dropped_link": fault}], protocol)
    actual, reported = simulator.state, run.manifest.hardware_state
    unreachable_role = role if permanent else None
    context = (fault, actual, reported, run.error_code, run.error)

    assert not simulator.safety_violations, (fault, simulator.safety_violations)
    assert not actual.rf_on or unreachable_role == "generator", context
    assert not actual.drain_on or (unreachable_role == "supply" and actual.gate_on), context
    for output in ("rf", "drain", "gate"):
        assert not (getattr(reported, output) == "off" and getattr(actual, f"{output}_on")), context
    assert reported.is_safe or unreachable_role in ("generator", "supply"), context
    if run.status == "fault":
        assert run.error_code in LINK_FAULT_CODES, context
    else:
        assert run.status == "passed", context
        assert reported.is_safe, context
        cost = run.manifest.usage_counts
        assert cost["link_recoveries"] + cost["point_repeats"] <= 1, context
        assert abs(run.result_rows[-1].acpr_dbc - expected_acpr_dbc) < ACPR_TOLERANCE_DB, context
    return run.status


def _run_with_faults(faults, protocol="socket"):
    """Return the run, its simulator and the fields of its SCPI log, after checking that every capture is readable."""
    overrides = FAST_RUN_OVERRIDES | {"simulation.faults": faults, "bench.reconnect_timeout": "0 s"}
    overrides |= {"simulation.protocol": protocol, "bench.bias.rf_off_timeout": "0 s"}
    events = []
    with (
        tempfile.TemporaryDirectory() as directory,
        labdpd.serve_simulator("classj", overrides=overrides) as simulator,
        # The run must protect the bench on its own, and starting a process would double the cost of a trial.
        mock.patch("labdpd.procedures.runner.Supervisor", return_value=None),
    ):
        addresses = {f"bench.{role}.address": simulator.addresses[role] for role in ROLES}
        run = labdpd.run("classj", out=directory, overrides=overrides | addresses, on_event=events.append, report=False)
        acquired_paths = {Path(directory, event.file) for event in events if isinstance(event, CaptureAcquired)}
        assert set(Path(directory).glob("captures/*.npz")) == acquired_paths, faults
        for path in acquired_paths:
            labdpd.read(path)
        log_lines = Path(directory, "scpi.log").read_text(encoding="utf-8").splitlines()
    return run, simulator, [line.split(maxsplit=3) for line in log_lines]
