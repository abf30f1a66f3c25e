"""Abstract interfaces of a generator, an analyzer, a power sensor and a DC supply. Subclass one to add an instrument.

These rules apply to every driver:

- The constructor performs no I/O.
- A method returns only after the instrument has completed the operation.
- A method that performs I/O raises `InstrumentError` if the instrument rejects the operation, and its subclass
  `LinkError` if communication fails.
- The shutdown sequence calls `Generator.set_rf`, `Generator.rf_is_on` and the methods of `Supply`. They must work in
  any state, including before `connect` and after a `LinkError`. `Link` provides this by connecting on demand.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from labdpd_instruments.errors import InstrumentError
from labdpd_instruments.recovery import RecoveryPolicy
from labdpd_instruments.transport.traffic_log import TrafficLog

Samples = NDArray[np.complex128]
"""Complex baseband samples, shape (N,)."""

ChannelState = Literal["ok", "current limit", "tripped"]
"""The regulation state of a supply channel. See `Supply.state`."""


@dataclass(eq=False)
class CommandGuard:
    """Lets the owner of a connection refuse commands, as after another process has shut the bench down.

    Attributes:
        hook: Raises `InstrumentError` to refuse a command. None permits every command.
    """

    hook: Callable[[], None] | None = None

    def check_permission(self) -> None:
        """Raise `InstrumentError` if no command may be sent now."""
        if self.hook:
            self.hook()


@dataclass(frozen=True)
class Connection:
    """The parameters of the connection to one instrument.

    Attributes:
        role: The instrument's name in error messages and in the traffic log, such as `generator` or `drain_supply`.
        address: A VISA resource name, such as `TCPIP::192.0.2.1::5025::SOCKET`.
        timeout_s: The timeout of one write or read. Drivers scale it for slow operations.
        visa_library: The PyVISA backend: `@py`, `@ivi`, or the path of a VISA library.
        transcript: The log that receives every command and reply.
        guard: Consulted by `Link` before each message.
        recovery: Consulted by `Link.run_repeatable` after a fault.
        baud_rate: The baud rate of a serial address. None selects VISA's default, 9600.
    """

    role: str
    address: str
    timeout_s: float = 5.0
    visa_library: str = "@py"
    transcript: TrafficLog = field(default_factory=TrafficLog)
    guard: CommandGuard = field(default_factory=CommandGuard, compare=False)
    recovery: RecoveryPolicy = field(default_factory=RecoveryPolicy, compare=False)
    baud_rate: int | None = None


@dataclass(frozen=True)
class Identity:
    """An instrument's replies to `*IDN?` and `*OPT?`.

    Attributes:
        maker: The manufacturer.
        model: The model name.
        serial: The serial number, or an empty string.
        firmware: The firmware version, or an empty string.
        options: The installed options. Empty if there are none, or if the driver does not query them.
    """

    maker: str
    model: str
    serial: str
    firmware: str
    options: tuple[str, ...] = ()


@dataclass(frozen=True)
class Passband:
    """The acquisition settings that an analyzer applied.

    Attributes:
        sample_rate_hz: The actual sample rate, which may differ from the requested one.
        bandwidth_hz: The full width of the flat passband, centered on the carrier.
    """

    sample_rate_hz: float
    bandwidth_hz: float


@dataclass(frozen=True, eq=False)
class Capture:
    """One I/Q acquisition.

    Attributes:
        samples: Shape (N,), in sqrt(mW) at the analyzer's input, so that mean(|x|^2) is the power in mW.
        sample_rate_hz: The actual sample rate.
        overloaded: Whether the analyzer reported an input or ADC overload during the acquisition.
    """

    samples: Samples
    sample_rate_hz: float
    overloaded: bool = False


@dataclass(frozen=True)
class SensorReading:
    """One measurement of a power sensor.

    Attributes:
        power_mw: The mean power at the sensor's input. Without a signal, noise can make it negative.
        overloaded: Whether the power exceeded the sensor's range, so that `power_mw` is invalid.
    """

    power_mw: float
    overloaded: bool = False


@dataclass(frozen=True)
class Rating:
    """The programmable range of a supply channel.

    Attributes:
        min_v: The lowest voltage. Negative for a negative rail.
        max_v: The highest voltage.
        max_a: The highest current limit.
        max_w: The highest output power. Infinite if only voltage and current are limited.
    """

    min_v: float
    max_v: float
    max_a: float
    max_w: float = math.inf


class Instrument(ABC):
    """The base class of all drivers.

    Args:
        connection: The address, timeout and traffic log. Stored as the attribute `connection`.
    """

    def __init__(self, connection: Connection) -> None:
        self.connection = connection

    @abstractmethod
    def connect(self) -> Identity:
        """Open the connection and verify the model, without changing any setting.

        Returns:
            The instrument's identity.

        Raises:
            InstrumentError: If the instrument is another model.
            LinkError: If the instrument does not respond.
        """

    @abstractmethod
    def close(self) -> None:
        """Close the connection and leave the outputs unchanged. Must not raise, even if no connection is open."""

    def pop_warnings(self) -> list[InstrumentError]:
        """Return and forget the faults that did not raise, such as rejected safety commands. It performs no I/O."""
        return []


class Generator(Instrument):
    """A vector signal generator that plays one waveform periodically. Levels refer to its RF connector.

    The bench calls `connect`, `prepare`, `tune`, `load`, `set_level` and `set_rf` in that order, then repeats the
    last four as needed.

    Args:
        connection: The address, timeout and traffic log.
        path: The RF path of a two-path generator. Stored as the attribute `path`. Other generators ignore it.
    """

    max_waveform_length: int | None = None
    """The largest number of samples that `load` accepts, or None if the driver states no limit."""

    def __init__(self, connection: Connection, path: Literal["A", "B"] = "A") -> None:
        super().__init__(connection)
        self.path = path

    @abstractmethod
    def bandwidth_hz(self, sample_rate_hz: float) -> float:
        """Return the usable RF bandwidth at a sample rate. Performs no I/O.

        Args:
            sample_rate_hz: The waveform's sample rate.

        Returns:
            The full width in Hz that is played without distortion, or 0 if the rate is not supported.
        """

    def count_stored_samples(self, sample_count: int) -> int:
        """Return the length in memory of a period of `sample_count`, which `load` may repeat. Performs no I/O."""
        return sample_count

    @abstractmethod
    def prepare(self, max_level_dbm: float) -> None:
        """Configure waveform playback, set a very low level, and program the instrument's own level limit.

        Called with RF off. Must override any setting left by a previous user that affects the output.

        Args:
            max_level_dbm: The level limit to program.
        """

    @abstractmethod
    def tune(self, carrier_hz: float) -> None:
        """Set the carrier frequency.

        Args:
            carrier_hz: The RF frequency of 0 Hz in baseband.
        """

    @abstractmethod
    def load(self, samples: Samples, sample_rate_hz: float) -> None:
        """Upload a waveform and start periodic playback. Called with RF off.

        Args:
            samples: One period, shape (N,). The scale is arbitrary: `set_level` alone determines the average power.
            sample_rate_hz: The playback rate.

        Raises:
            InstrumentError: If the generator does not support the length or the sample rate.
        """

    @abstractmethod
    def set_level(self, level_dbm: float) -> None:
        """Set the output level, with a resolution of 0.01 dB or better. May be called with RF on.

        Args:
            level_dbm: The average (RMS) power of the waveform.
        """

    @abstractmethod
    def set_rf(self, on: bool) -> None:  # noqa: FBT001
        """Switch the RF output and verify its state.

        Args:
            on: True to enable the output, False to disable it.

        Raises:
            InstrumentError: If the output does not read back in the requested state.
        """

    @abstractmethod
    def rf_is_on(self) -> bool:
        """Query the instrument, and return whether the RF output is enabled."""


class Analyzer(Instrument):
    """A signal analyzer that acquires I/Q samples. Powers refer to its RF input.

    The bench calls `connect`, `tune` and `set_attenuation` before the first `capture`.
    """

    max_input_dbm: float
    """The damage level of the input. Every subclass must define it."""

    max_model_bandwidth_hz: float = math.inf
    """The bandwidth of the model with its widest option, against which a setup is validated before `connect`."""

    max_capture_length: int | None = None
    """The largest `count` that `capture` accepts, or None if the driver states no limit."""

    @abstractmethod
    def bandwidth_hz(self, sample_rate_hz: float) -> float:
        """Return the bandwidth that `tune` would provide. Called after `connect`, and performs no I/O.

        Args:
            sample_rate_hz: The sample rate that would be requested.

        Returns:
            The full width of the flat passband in Hz.
        """

    @abstractmethod
    def tune(self, carrier_hz: float, sample_rate_hz: float) -> Passband:
        """Configure I/Q acquisition at the nearest supported sample rate.

        Args:
            carrier_hz: The center frequency.
            sample_rate_hz: The requested sample rate.

        Returns:
            The actual sample rate and bandwidth. The bench resamples captures if the rate differs from the request.
        """

    @abstractmethod
    def attenuation_for(self, peak_dbm: float) -> float:
        """Return the input attenuation that a signal requires. Performs no I/O.

        Args:
            peak_dbm: The peak envelope power at the input.

        Returns:
            The lowest attenuation in dB at which the analyzer adds no significant distortion.
        """

    @abstractmethod
    def set_attenuation(self, attenuation_db: float) -> float:
        """Set the input attenuator to the next step at or above a value, or to its maximum.

        Args:
            attenuation_db: The requested attenuation.

        Returns:
            The applied attenuation in dB.
        """

    @abstractmethod
    def capture(self, count: int) -> Capture:
        """Start a new acquisition and return it. Must not return the data of an earlier acquisition.

        Args:
            count: The number of samples, at the rate that `tune` returned.

        Returns:
            Exactly `count` samples. An overload is reported in `Capture.overloaded`, not by an exception.
        """

    def reference_is_locked(self) -> bool | None:
        """Return whether the analyzer is locked to an external frequency reference, or None if that is unknown."""
        return None

    def needs_alignment(self) -> bool:
        """Return whether the internal alignment has expired. Called before each point. The default is False."""
        return False

    def run_alignment(self) -> bool:
        """Repeat the internal alignment, and return whether it succeeded. Called with RF off, and may take minutes."""
        return False


class PowerSensor(Instrument):
    """An average power sensor. Powers refer to its RF input, without any offset or duty-cycle correction.

    The bench calls `connect`, `tune` and `run_zeroing` before the first `measure_power`.
    """

    max_input_dbm: float
    """The damage level of the input, as an average power. Every subclass must define it, without I/O."""

    min_power_dbm: float
    """The lower end of the measurement range. Every subclass must define it, and `connect` may refine it."""

    max_power_dbm: float = math.inf
    """The upper end of the measurement range, below which a power sweep stops. `connect` may refine it."""

    @abstractmethod
    def tune(self, carrier_hz: float) -> None:
        """Select the calibration for a frequency. Must override any setting of a previous user that affects a reading.

        Args:
            carrier_hz: The center frequency of the signal.
        """

    @abstractmethod
    def run_zeroing(self) -> None:
        """Measure and remove the zero offset. Called with RF off, and may take many seconds.

        Raises:
            InstrumentError: If the zeroing fails, as it does with a signal at the input.
        """

    @abstractmethod
    def measure_power(self, period_s: float) -> SensorReading:
        """Start a new measurement and return it. It must contain no data from before the call.

        Args:
            period_s: The period of the signal's envelope. The measurement must span a whole number of periods, or so
                many that a partial one is negligible.

        Returns:
            The mean over the period, including any gaps. An overload is reported in the result, not by an exception.
        """


class Supply(Instrument):
    """A programmable DC supply. Channels are numbered from 1, and voltages refer to the supply's terminals.

    A driver must never reset the supply: `*RST` disables the outputs, and removing the gate bias can destroy a
    depletion-mode transistor.
    """

    ratings: Mapping[int, Rating]
    """The rating of each channel, by channel number. Must be available without I/O, for validating a setup."""

    shared_output: bool = False
    """Whether one switch controls all channels, so that `set_output` acts on all of them."""

    @abstractmethod
    def set_voltage(self, channel: int, voltage_v: float) -> None:
        """Set a channel's voltage setpoint. The output may still be settling on return.

        Args:
            channel: A key of `ratings`.
            voltage_v: The setpoint, within the channel's rating. Negative only on a negative rail.
        """

    @abstractmethod
    def set_current_limit(self, channel: int, current_a: float) -> None:
        """Set a channel's current limit.

        Args:
            channel: A key of `ratings`.
            current_a: The magnitude of the limit, within the channel's rating.
        """

    @abstractmethod
    def set_output(self, channel: int, on: bool) -> None:  # noqa: FBT001
        """Switch a channel's output and verify its state.

        Args:
            channel: A key of `ratings`.
            on: True to enable the output, False to disable it.

        Raises:
            InstrumentError: If the output does not read back in the requested state.
        """

    @abstractmethod
    def output_is_on(self, channel: int) -> bool:
        """Query the instrument, and return whether a channel's output is enabled.

        Args:
            channel: A key of `ratings`.
        """

    @abstractmethod
    def measure_voltage(self, channel: int) -> float:
        """Measure a channel's output voltage.

        Args:
            channel: A key of `ratings`.

        Returns:
            The signed voltage in V.
        """

    @abstractmethod
    def measure_current(self, channel: int) -> float:
        """Measure a channel's output current.

        Args:
            channel: A key of `ratings`.

        Returns:
            The magnitude of the current in A.
        """

    @abstractmethod
    def state(self, channel: int) -> ChannelState:
        """Query a channel's regulation state.

        Args:
            channel: A key of `ratings`.

        Returns:
            `"tripped"` if a protection has disabled the output, `"current limit"` in constant-current mode, and
            `"ok"` otherwise, including when the output is switched off.
        """

    def arm_protection(self, channel: int, max_v: float) -> bool:
        """Enable the overvoltage protection of a drain channel. The default implementation does nothing.

        Args:
            channel: A key of `ratings`.
            max_v: The voltage above which the supply must disable the output.

        Returns:
            True if the protection is armed, False if the supply or the driver does not support it.
        """
        return False

    def disarm_protection(self, channel: int) -> None:
        """Disable the protections of a gate channel, so that no trip can remove the gate bias.

        Called with the output off. The default implementation does nothing.

        Args:
            channel: A key of `ratings`.
        """

    def get_max_current_a(self, channel: int, voltage_v: float) -> float:
        """Return the highest current limit of the range that delivers a voltage. It performs no I/O.

        Args:
            channel: A key of `ratings`.
            voltage_v: The setpoint.
        """
        return self.ratings[channel].max_a

    def prepare_channels(self, voltages_v: Mapping[int, float]) -> None:
        """Make channels independent of each other and of a previous user's settings, and select their ranges.

        Called with their outputs off, before they are programmed. The default implementation does nothing.

        Args:
            voltages_v: The setpoint of the largest magnitude that each channel will receive, by channel number.

        Raises:
            InstrumentError: If a setting that could remove the gate bias cannot be disabled.
        """

    def prepare_pinch_off(self, channel: int, voltage_v: float) -> None:
        """Keep the step to pinch-off from tripping a gate that was found on. The default implementation does nothing.

        Args:
            channel: The gate's channel.
            voltage_v: The setpoint that will follow.

        Raises:
            InstrumentError: If the step could trip the channel. The shutdown then removes the drain voltage first.
        """

    def restore_settings(self) -> None:
        """Restore the protections and ranges that the driver changed. The default implementation does nothing.

        Called only after RF, the drain and the gate are confirmed off.
        """

    def arm_watchdog(self, channel: int, timeout_s: float) -> None:
        """Make the supply disable its outputs when messages stop, and send messages until `release_watchdog`.

        Called only for a supply that does not feed the gate. The default implementation does nothing.

        Args:
            channel: The drain's channel. The watchdog must not be armed if another output is on.
            timeout_s: The time without a message after which the outputs are disabled.
        """

    def release_watchdog(self) -> None:
        """Stop the messages of `arm_watchdog`, so that an armed watchdog expires. It performs no I/O."""

    def disarm_watchdog(self) -> None:
        """Disable the watchdog, whichever process armed it. The default implementation does nothing."""
