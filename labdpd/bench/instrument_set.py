"""The drivers of one bench, by role."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field

from labdpd.core.clock import Clock
from labdpd.core.diagnostics import Diagnostic, Severity
from labdpd_instruments.errors import InstrumentError
from labdpd_instruments.interfaces import Analyzer, Generator, Identity, Instrument, PowerSensor, Supply

SENSOR_ROLE = "power_sensor"
CAPTURE_LENGTH_FACTOR = 2  # a capture overlaps the next period, and the analyzer may sample faster than the generator


@dataclass(eq=False)
class InstrumentSet:
    """The drivers of one bench. Creating it does no I/O.

    Attributes:
        generator: The vector signal generator.
        analyzer: The signal analyzer.
        supplies: The DC supplies by role. It is empty with manual bias.
        clock: The time source of every delay and timeout on this bench.
        power_sensor: The power sensor at the amplifier's output, if there is one.
        identities: The identity of each connected instrument, by role.
    """

    generator: Generator
    analyzer: Analyzer
    supplies: Mapping[str, Supply] = field(default_factory=dict)
    clock: Clock = field(default_factory=Clock)
    power_sensor: PowerSensor | None = None
    identities: dict[str, Identity] = field(default_factory=dict, init=False)
    _on_identified: Callable[[str, Identity], None] | None = field(default=None, init=False)

    @property
    def by_role(self) -> dict[str, Instrument]:
        """Every driver, by role."""
        sensors = {SENSOR_ROLE: self.power_sensor} if self.power_sensor else {}
        return {"generator": self.generator, "analyzer": self.analyzer, **self.supplies, **sensors}

    @property
    def addresses(self) -> list[str]:
        """The VISA address of every instrument."""
        return [instrument.connection.address for instrument in self.by_role.values()]

    @property
    def max_period_length(self) -> int | None:
        """The longest waveform that the generator and the analyzer can hold, or None if neither states a limit."""
        capture_length = self.analyzer.max_capture_length
        limits = [self.generator.max_waveform_length, capture_length and capture_length // CAPTURE_LENGTH_FACTOR]
        return min((limit for limit in limits if limit), default=None)

    def ensure_connected(self, role: str) -> None:
        """Connect and verify the model once, so that no command reaches a different instrument at the address."""
        if role not in self.identities:
            identity = self.by_role[role].connect()
            if self._on_identified:
                self._on_identified(role, identity)
            self.identities[role] = identity

    @contextmanager
    def install_hooks(
        self, on_identified: Callable[[str, Identity], None], before_command: Callable[[], None]
    ) -> Iterator[None]:
        """Call the hooks within the block, and close every connection at its end. A hook refuses by raising.

        Args:
            on_identified: Receives the role and the identity of each instrument that connects.
            before_command: Called before each command to any instrument.
        """
        guards = [instrument.connection.guard for instrument in self.by_role.values()]
        self._on_identified = on_identified
        for guard in guards:
            guard.hook = before_command
        try:
            yield
        finally:
            self._on_identified = None
            for guard in guards:
                guard.hook = None
            self.close()

    @contextmanager
    def suspend_recovery(self) -> Iterator[None]:
        """Keep every driver from repeating an operation within the block."""
        with ExitStack() as stack:
            for instrument in self.by_role.values():
                stack.enter_context(instrument.connection.recovery.suspend_recovery())
            yield

    def pop_rf_diagnostics(self) -> list[Diagnostic]:
        """Return the pending warnings of all instruments but the supplies, one diagnostic per code. It does no I/O."""
        messages_by_code: dict[str, list[str]] = {}
        for role, driver in self.by_role.items():
            for warning in () if role in self.supplies else driver.pop_warnings():
                messages_by_code.setdefault(warning.code, []).append(str(warning))
        return [Diagnostic(code, "\n".join(messages)) for code, messages in messages_by_code.items()]

    def connect_all(self) -> list[Diagnostic]:
        """Connect to every instrument, and return one error diagnostic per failure."""
        failures = []
        for role in self.by_role:
            try:
                self.ensure_connected(role)
            except InstrumentError as error:
                failures.append(Diagnostic(error.code, str(error), Severity.ERROR))
        return failures

    def disconnect(self, role: str) -> None:
        """Close one connection, so that `ensure_connected` opens it again."""
        self.by_role[role].close()
        self.identities.pop(role, None)

    def close(self) -> None:
        """Close every connection. The outputs keep their state."""
        for instrument in self.by_role.values():
            instrument.close()
        self.identities = {}
