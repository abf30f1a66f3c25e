"""The shutdown by the supervisor, and its record in the run directory."""

import importlib
import io
import json
import sys
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from labdpd.bench.bias.rails import build_rails
from labdpd.bench.factory import create_instruments
from labdpd.bench.safety.hardware_state import HardwareState
from labdpd.bench.safety.ownership import take_over_instruments
from labdpd.bench.safety.shutdown import run_shutdown_sequence
from labdpd.config.schema.setup import Setup
from labdpd_instruments.transport.traffic_log import TrafficLog

SUPERVISOR_LOG_NAME = "supervisor.jsonl"
_CAUSE_DESCRIPTIONS = {"died": "ended without a shutdown", "suspended": "was suspended"}


class SupervisorShutdown:
    """A prepared shutdown. Creating it imports everything that the shutdown needs, and contacts no instrument.

    Args:
        setup_document: The result of `Setup.to_document`.
        run_path: The run directory, or None.
    """

    def __init__(self, setup_document: Mapping[str, object], run_path: str | None) -> None:
        setup = Setup.model_validate(setup_document)
        self._traffic = io.StringIO()  # in memory, so that a slow or full disk cannot delay a command
        self._instruments = create_instruments(setup, TrafficLog(self._traffic))
        self._rails = build_rails(setup.bench, setup.amplifier, self._instruments)
        self._run_path = run_path
        self._last_connected_roles: set[str] = set()
        for module_name in ("labdpd_instruments.transport.visa_session", "pyvisa_py"):
            importlib.import_module(module_name)

    @property
    def has_connected(self) -> bool:
        """Whether the present or the last shutdown has reached the generator and every supply."""
        roles = self._instruments.identities.keys() | self._last_connected_roles
        return roles >= {"generator", *self._instruments.supplies}

    def shut_down_bench(self, cause: str) -> bool:
        """Revoke the run's lock, run the shutdown sequence, report its result, and return whether it is confirmed.

        Args:
            cause: "died" or "suspended".
        """
        with take_over_instruments(self._instruments):
            state = run_shutdown_sequence(self._instruments, self._rails)
            self._last_connected_roles = set(self._instruments.identities)
            with suppress(OSError):
                self._write_record(cause, state)
        with suppress(OSError, AttributeError):  # the terminal may be gone, or may never have existed
            sys.stderr.write(f"labdpd supervisor: The run {_CAUSE_DESCRIPTIONS[cause]}. {state.message}\n")
            sys.stderr.flush()
        return state.is_safe

    def _write_record(self, cause: str, state: HardwareState) -> None:
        if self._run_path is None:
            return
        record = {
            "time": datetime.now().astimezone().isoformat(timespec="milliseconds"),
            "cause": cause,
            "hardware": state.message,
            "hardware_state": {"rf": state.rf, "drain": state.drain, "gate": state.gate, "is_safe": state.is_safe},
            "scpi": self._traffic.getvalue().splitlines(),
        }
        self._traffic.seek(0)
        self._traffic.truncate()
        with Path(self._run_path, SUPERVISOR_LOG_NAME).open("a", encoding="utf-8") as file:
            file.write(json.dumps(record) + "\n")
