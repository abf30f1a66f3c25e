"""The resources of one contract check, and its assertions."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import override

from labdpd_instruments.errors import InstrumentError
from labdpd_instruments.interfaces import Connection, Instrument
from labdpd_instruments.transport.traffic_log import TrafficLog

_INVALID_ADDRESS = "not a VISA address"  # fails without contacting any host
UNSUPPORTED_FREQUENCY_HZ = 1e15


@dataclass(frozen=True, kw_only=True)
class ContractOptions:
    """The permissions and the signals of the contract tests. A check that lacks one is skipped.

    Attributes:
        may_enable_outputs: Consent to switch a generator's RF output on at up to `level_dbm`, and each channel of a
            supply at 1 V with a limit of 10 mA. Without it, no check calls `set_rf` or `set_output`.
        carrier_hz: The frequency of the RF instruments.
        sample_rate_hz: The sample rate of a generator or an analyzer.
        level_dbm: The highest average level of a generator. Peaks are 6 dB higher.
        measure_output_dbm: Returns the generator's true average output power, from a simulator or a power meter.
        tone_power_dbm: The power of a tone that is applied to an analyzer or a power sensor. None means no signal.
        tone_offset_hz: The frequency of that tone above `carrier_hz`.
        tolerance_db: The accepted error of a power.
        channels: The channels of a supply to test. By default, all of its `ratings`.
    """

    may_enable_outputs: bool = False
    carrier_hz: float = 1e9
    sample_rate_hz: float = 10e6
    level_dbm: float = -40.0
    measure_output_dbm: Callable[[], float] | None = None
    tone_power_dbm: float | None = None
    tone_offset_hz: float = 1e6
    tolerance_db: float = 1.0
    channels: Sequence[int] = ()


class ContractViolationError(Exception):
    """The driver breaks a rule of its interface."""


class CheckSkippedError(Exception):
    """The options do not permit a check."""


class _CommandRecorder(TrafficLog):
    def __init__(self) -> None:
        super().__init__()
        self.commands: list[str] = []

    @override
    def record_command(self, role: str, text: str, byte_count: int) -> None:
        super().record_command(role, text, byte_count)
        self.commands.append(text)


class Session[Driver: Instrument]:
    """Creates the drivers of one check. Only one is open at a time, because some instruments accept one connection.

    Attributes:
        options: The options.
        has_consent: Whether the check has obtained the consent to switch an output on.
    """

    def __init__(self, driver_class: type[Driver], connection: Connection, options: ContractOptions) -> None:
        self.options = options
        self.has_consent = False
        self._driver_class = driver_class
        self._recorder = _CommandRecorder()
        self._connection = replace(connection, transcript=self._recorder)
        self._driver: Driver | None = None

    @property
    def commands(self) -> list[str]:
        """The messages sent so far. It is empty for a driver that does not use `Link`."""
        return self._recorder.commands

    def create_driver(self, *, is_reachable: bool = True) -> Driver:
        """Close the previous driver, and return a new one that has not connected."""
        self.close_driver()
        connection = self._connection if is_reachable else replace(self._connection, address=_INVALID_ADDRESS)
        self._driver = self._driver_class(connection)
        return self._driver

    def connect_driver(self) -> Driver:
        """Close the previous driver, and return a new one that has connected."""
        driver = self.create_driver()
        driver.connect()
        return driver

    def close_driver(self) -> None:
        """Close the present driver. An exception is ignored, because a check of its own reports it."""
        driver, self._driver = self._driver, None
        if driver:
            with suppress(Exception):
                driver.close()

    def require_consent(self) -> None:
        """Skip the check unless it may switch an output on."""
        if not self.options.may_enable_outputs:
            raise CheckSkippedError("It switches an output on, which needs may_enable_outputs.")
        self.has_consent = True

    def require_tone_dbm(self) -> float:
        """Return the power of the applied tone, or skip the check."""
        if self.options.tone_power_dbm is None:
            raise CheckSkippedError("It needs a tone at the input, and its tone_power_dbm.")
        return self.options.tone_power_dbm

    def assert_power(self, actual_dbm: float, expected_dbm: float, description: str) -> None:
        """Fail unless the power that `description` names is within the tolerance."""
        assert_rule(
            abs(actual_dbm - expected_dbm) <= self.options.tolerance_db,
            f"{description} is {actual_dbm:+.2f} dBm instead of {expected_dbm:+.2f} dBm.",
        )

    @contextmanager
    def assert_no_io(self, operation: str) -> Iterator[None]:
        """Fail if the block sends a message or opens a connection."""
        counts = self._recorder.traffic[self._connection.role]
        initial_counts = replace(counts)
        yield
        assert_rule(counts == initial_counts, f"{operation} must perform no I/O.")


def assert_rule(condition: object, message: str) -> None:
    """Raise `ContractViolationError` with `message` unless `condition` is true."""
    if not condition:
        raise ContractViolationError(message)


@contextmanager
def assert_raises(error_type: type[InstrumentError], operation: str) -> Iterator[None]:
    """Fail unless the block raises `error_type`."""
    try:
        yield
    except error_type:
        return
    except Exception as error:
        raise ContractViolationError(f"{operation} must raise {error_type.__name__}, not {error!r}.") from error
    raise ContractViolationError(f"{operation} must raise {error_type.__name__}, but returned.")
