"""Execution of a procedure on a bench, with an outcome that is always recorded."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, dataclass, field
from typing import TextIO
from weakref import WeakKeyDictionary

from labdpd.bench.bias.controller import ConfirmCallback, select_confirm_callback
from labdpd.bench.codes import BenchCode
from labdpd.bench.controller import BenchCallbacks, BenchController
from labdpd.bench.lifecycle import activate_bench
from labdpd.bench.rf.acquisition import CalibratedCapture
from labdpd.bench.safety.signal_handlers import SignalHandler
from labdpd.bench.safety.supervisor import Supervisor
from labdpd.bench.simulation import is_simulator, provide_instruments
from labdpd.core.blas import limit_blas_threads
from labdpd.core.cancellation import CancellationToken
from labdpd.core.codes import CoreCode
from labdpd.core.errors import BenchFault, CancelledError, InputError, LabdpdError
from labdpd.core.events import CaptureAcquired, EventBus, RunFinished, RunStarted
from labdpd.procedures.codes import ProcedureCode
from labdpd.procedures.planning import Plan
from labdpd.procedures.point_loop import measure_points
from labdpd.procedures.point_sources import PointSource
from labdpd.procedures.procedure import Procedure, ProcedureContext
from labdpd.procedures.provenance import check_same_instruments
from labdpd.results.records import HardwareStateRecord, IdentityRecord, RunStatus, convert_diagnostics
from labdpd.results.run import Run
from labdpd.results.run_directory import SCPI_LOG_NAME, RunDirectory
from labdpd_instruments.transport.traffic_log import TrafficLog


class RunInterrupt(KeyboardInterrupt):
    """A signal stopped a run. The bench is shut down and the results are stored.

    Attributes:
        run: The interrupted run.
    """

    def __init__(self, run: Run) -> None:
        super().__init__(run.error)
        self.run = run


@dataclass(frozen=True, kw_only=True)
class RunCallbacks:
    """The connections from a run to its caller.

    Attributes:
        events: Receives the run's events.
        cancellation: Stops the run.
        confirm: Confirms a manual bias. A simulated run confirms it automatically.
    """

    events: EventBus = field(default_factory=EventBus)
    cancellation: CancellationToken = field(default_factory=CancellationToken)
    confirm: ConfirmCallback | None = None


class Runner:
    """Executes one procedure once, in a run directory that the caller has locked."""

    def __init__(self, plan: Plan, directory: RunDirectory, callbacks: RunCallbacks) -> None:
        self._plan = plan
        self._directory = directory
        self._callbacks = callbacks
        self._events = callbacks.events
        self._initial_manifest = directory.manifest
        self._signal_handler = SignalHandler()
        self._traffic_log = TrafficLog()
        self._capture_files: WeakKeyDictionary[CalibratedCapture, str] = WeakKeyDictionary()
        self._bench: BenchController | None = None

    @limit_blas_threads
    def execute_procedure(self, procedure: Procedure, point_source: PointSource) -> Run:
        """Open the bench, measure every point, shut down, and store the outcome.

        Returns:
            The run. A bench fault or a cancellation is its status, not an exception.

        Raises:
            InputError: If the bench rejects the setup before any waveform is uploaded. Nothing is recorded.
            RunInterrupt: If a signal stops the run.
        """
        with self._signal_handler.install_handlers(), self._note_hardware_state():
            try:
                try:
                    self._measure_on_bench(procedure, point_source)
                finally:
                    self._signal_handler.defer_signals()
            except KeyboardInterrupt as error:
                run = self._finish_with_error("interrupted", CoreCode.INTERRUPTED, "Interrupted.", error)
                raise RunInterrupt(run) from None
            except CancelledError as error:
                return self._finish_with_error("interrupted", error.code, str(error), error)
            except LabdpdError as error:
                if isinstance(error, InputError) and not (self._bench and self._bench.usage_counts["uploads"]):
                    raise
                return self._finish_with_error("fault", error.code, str(error), error)
            except OSError as error:
                message = self._describe_storage_error(error)
                return self._finish_with_error("fault", ProcedureCode.STORAGE_FAILED, message, error)
            except Exception as error:
                self._finish_with_error("fault", CoreCode.INTERNAL_ERROR, f"{error!r}.", error)
                raise
            return self.finish_run()

    def finish_run(self) -> Run:
        """Record that every point is complete, and emit `RunFinished`.

        Raises:
            BenchFault: If the results cannot be stored.
        """
        try:
            self._record_outcome("passed" if self._directory.get_run().has_passed else "failed", None, None)
        except OSError as error:
            message = f"{self._describe_storage_error(error)} {self._directory.manifest.hardware_message}"
            raise BenchFault(message, code=ProcedureCode.STORAGE_FAILED) from None
        return self._directory.get_run()

    def _measure_on_bench(self, procedure: Procedure, point_source: PointSource) -> None:
        directory, plan = self._directory, self._plan
        simulate = directory.manifest.starts_simulator
        callbacks = BenchCallbacks(
            events=self._events,
            cancellation=self._callbacks.cancellation,
            confirm=select_confirm_callback(self._callbacks.confirm, simulate=simulate),
            on_capture=self._store_capture,
        )
        with ExitStack() as stack:
            scpi_log = (directory.path / SCPI_LOG_NAME).open("a", encoding="utf-8")
            stack.callback(_close_log, scpi_log)
            self._traffic_log = TrafficLog(scpi_log)
            instruments = stack.enter_context(
                provide_instruments(plan.setup, self._traffic_log, self._events.report_diagnostic, simulate=simulate)
            )
            bench = self._bench = BenchController(plan.points[0].setup, instruments, callbacks)
            supervisor = None if simulate else Supervisor(plan.points[0].setup, instruments, directory.path)
            stack.enter_context(activate_bench(bench, self._signal_handler, plan.validator.tunings, supervisor))
            self._record_start(bench, point_source)
            context = ProcedureContext(
                bench=bench,
                directory=directory,
                point_source=point_source,
                stimuli=plan.validator.stimuli,
                capture_files=self._capture_files,
                events=self._events,
                cancellation=self._callbacks.cancellation,
                save_checkpoint=self._update_manifest,
            )
            measure_points(procedure, plan, context)

    def _record_start(self, bench: BenchController, point_source: PointSource) -> None:
        identities = bench.instruments.identities
        check_same_instruments(identities, self._initial_manifest)
        simulated = self._initial_manifest.starts_simulator or is_simulator(identities)
        self._update_manifest(
            status="interrupted",
            error=None,
            error_code=None,
            simulated=simulated,
            instruments={role: IdentityRecord.model_validate(identity) for role, identity in identities.items()},
        )
        completed_count = len(self._directory.points)
        self._events.emit(
            RunStarted(point_count=point_source.point_count, completed_point_count=completed_count, simulated=simulated)
        )

    def _store_capture(self, capture: CalibratedCapture) -> None:
        assert self._bench
        assert self._bench.tuning
        tuning = self._bench.tuning
        name = self._directory.save_capture(
            capture.samples, tuning.sample_rate_hz, tuning.carrier_hz + capture.offset_hz
        )
        self._capture_files[capture] = name
        self._events.emit(CaptureAcquired(file=name, output_power_dbm=capture.power_dbm, offset_hz=capture.offset_hz))

    def _finish_with_error(self, status: RunStatus, code: str, message: str, error: BaseException) -> Run:
        message = " ".join([message, *getattr(error, "__notes__", [])])
        state = self._bench.hardware_state if self._bench else None
        if state and state.message not in message:  # `error` has replaced the exception that carried the state
            message = f"{message}\n{state.message}"
            if not state.is_safe:
                status, code = "fault", BenchCode.SHUTDOWN_INCOMPLETE
        # The first error matters more than a failure to store it, and the returned run still holds it.
        with suppress(OSError):
            self._record_outcome(status, code, message)
        return self._directory.get_run()

    @contextmanager
    def _note_hardware_state(self) -> Iterator[None]:
        """Add the hardware state to an exception that lacks it, such as one of a subscriber to `RunFinished`."""
        try:
            yield
        except Exception as error:
            state = self._bench.hardware_state if self._bench else None
            if state and not any(state.message in text for text in (str(error), *getattr(error, "__notes__", []))):
                error.add_note(state.message)
            raise

    def _record_outcome(self, status: RunStatus, error_code: str | None, error: str | None) -> None:
        self._update_manifest(status=status, error_code=error_code, error=error)
        self._events.emit(RunFinished(status=status, error_code=error_code))

    def _update_manifest(self, **changes: object) -> None:
        """Write `changes`, and the bench's present state added to that from before a resume."""
        bench, initial = self._bench, self._initial_manifest
        if bench:
            usage_counts = dict(bench.usage_counts)
            for counts in self._traffic_log.traffic.values():
                usage_counts |= {name: usage_counts.get(name, 0) + count for name, count in asdict(counts).items()}
            state = bench.hardware_state
            changes |= {
                "diagnostics": convert_diagnostics(
                    [*initial.diagnostics, *convert_diagnostics(self._events.diagnostics)]
                ),
                "confirmations": initial.confirmations + bench.bias.confirmations,
                "usage_counts": initial.usage_counts
                | {name: count + initial.usage_counts.get(name, 0) for name, count in usage_counts.items()},
                "hardware_message": state.message if state else "",
                "hardware_state": HardwareStateRecord.model_validate(state) if state else None,
            }
        self._directory.update_manifest(**changes)

    def _describe_storage_error(self, error: OSError) -> str:
        path = self._directory.path
        return (
            f"Cannot write {error.filename or path}: {error.strerror}. Correct the cause, then run "
            f"`labdpd resume {path}`."
        )


def _close_log(log: TextIO) -> None:
    with suppress(OSError):  # on a full disk, this error would replace the one that carries the hardware state
        log.close()
