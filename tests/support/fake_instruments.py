"""In-memory instruments around a simple amplifier, for testing the bench without sockets or delays.

The amplifier and its wiring match the `classj` preset. The safety rules are checked here after every command,
independently of the code under test.
"""

import functools
import json
import math
import os
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from labdpd.bench.bias.rails import build_rails
from labdpd.bench.controller import BenchCallbacks, BenchController
from labdpd.bench.instrument_set import InstrumentSet
from labdpd.bench.tuning import Tuning
from labdpd.config.loader import load_setup
from labdpd.config.wiring import resolve_wiring
from labdpd.core.clock import Clock
from labdpd_instruments.errors import LinkError
from labdpd_instruments.interfaces import Analyzer, Capture, Connection, Generator, Identity, Passband, Rating, Supply
from tests.support.setups import FAST_RUN_OVERRIDES

TUNING = Tuning(carrier_hz=850e6, sample_rate_hz=23.04e6, span_hz=14.5e6)
MANUAL_BIAS_OVERRIDES = {"amplifier.bias": "manual", "amplifier.gate": None, "amplifier.drain": None}
SEPARATE_SUPPLY_OVERRIDES = {"amplifier.drain.supply.model": "n6705"}
LIVE_DRAIN_V = 1.0
MAX_SAFE_GATE_V = -2.4
MAX_INPUT_PEAK_DBM = 0.0


def generate_waveform(power_dbm=0.0, *, seed=1, length=4096, bandwidth=0.2):
    """Return one period of Gaussian noise that fills `bandwidth` of the sample rate."""
    spectrum = np.random.default_rng(seed).standard_normal(2 * length).view(complex)
    samples = np.fft.ifft(spectrum * (np.abs(np.fft.fftfreq(length)) <= bandwidth / 2))
    return samples * 10 ** ((power_dbm - measure_power_dbm(samples)) / 20)


def measure_power_dbm(samples):
    return 10 * np.log10(np.mean(np.abs(samples) ** 2))


def measure_analog_peak_dbm(samples, oversampling_factor=32):
    """Return the peak power of the band-limited interpolation of one period, by zero-padding its spectrum."""
    length = len(samples)
    padded = np.zeros(oversampling_factor * length, complex)
    padded[np.rint(np.fft.fftfreq(length) * length).astype(int)] = np.fft.fft(samples)
    return 20 * np.log10(oversampling_factor * np.abs(np.fft.ifft(padded)).max())


def load_test_setup(overrides=None):
    """Return the `classj` setup of a short run, with `overrides`."""
    return _load_cached_setup(json.dumps(FAST_RUN_OVERRIDES | (overrides or {}), default=str))


@functools.cache
def _load_cached_setup(overrides_json):
    return load_setup("classj", json.loads(overrides_json)).setup


class FakeClock(Clock):
    """A clock that advances only by sleeping."""

    def __init__(self):
        self.time_s = 0.0

    def get_time_s(self):
        return self.time_s

    def sleep(self, duration_s):
        self.time_s += max(duration_s, 1e-9)  # a real clock also advances over a remainder of rounding


class Command(NamedTuple):
    role: str
    method: str
    args: tuple = ()


@dataclass(kw_only=True)
class Failure:
    """A rule that makes matching commands raise. None matches any method or arguments.

    Attributes:
        count: The number of commands that fail.
        skip_count: The number of matching commands that succeed first.
        is_executed: Whether the command takes effect before the error, as when only the reply is lost.
        duration_s: The time that each failing command takes.
    """

    role: str
    method: str | None = None
    args: tuple | None = None
    count: float = math.inf
    skip_count: int = 0
    is_executed: bool = False
    duration_s: float = 0.0
    error: BaseException | None = None

    def trigger(self, command):
        """Return whether `command` fails, and count it."""
        if command.role != self.role or self.method not in (None, command.method):
            return False
        if self.args is not None and self.args != command.args:
            return False
        self.skip_count -= 1
        if self.skip_count >= 0:
            return False
        self.count -= 1
        return self.count >= 0


@dataclass(kw_only=True)
class FakeAmplifier:
    """A memoryless Rapp amplifier, whose drain current is linear in the gate voltage above a threshold.

    Attributes:
        leakage_a: The drain current at pinch-off.
        oscillation_dbm: The power of a tone that the biased amplifier emits, or None.
    """

    gain_db: float = 51.0
    saturated_power_dbm: float = 45.0
    threshold_v: float = -3.0
    transconductance_s: float = 0.5
    leakage_a: float = 0.0
    oscillation_dbm: float | None = None

    def amplify(self, drive):
        linear = drive * 10 ** (self.gain_db / 20)
        return linear / (1 + (np.abs(linear) ** 2 / 10 ** (self.saturated_power_dbm / 10)) ** 2) ** 0.25

    def compute_drain_current_a(self, gate_v):
        return self.leakage_a + self.transconductance_s * max(gate_v - self.threshold_v, 0.0)


class FakeBench:
    """The instruments of a setup, wired to one amplifier.

    Attributes:
        commands: Every command so far, including those that failed.
        failures: The active `Failure` rules.
        violations: The safety rules that were broken.
        played_powers_dbm: The average power of each drive that has reached the amplifier.
        highest_peak_dbm: The highest analog peak that has reached the amplifier.
    """

    def __init__(self, overrides=None, *, shared_output=False):
        self.setup = setup = load_test_setup(overrides)
        self.clock = FakeClock()
        self.amplifier = FakeAmplifier()
        self.commands = []
        self.failures = []
        self.violations = []
        self.played_powers_dbm = []
        self.highest_peak_dbm = -math.inf
        self.input_loss_db = setup.bench.input_loss if isinstance(setup.bench.input_loss, float) else 0.0
        self.output_loss_db = 40.0
        self.generator = FakeGenerator(self, "generator")
        self.analyzer = FakeAnalyzer(self, "analyzer")
        wiring = resolve_wiring(setup.bench, setup.amplifier)
        self.supplies = {role: FakeSupply(self, role, shared_output=shared_output) for role in wiring.supplies}
        self.instruments = InstrumentSet(self.generator, self.analyzer, self.supplies, self.clock)
        self.rails = build_rails(setup.bench, setup.amplifier, self.instruments)
        self.gate = self.supplies[wiring.gate].channels[1] if self.rails else None
        self.drain = self.supplies[wiring.drain].channels[2] if self.rails else None
        self._played_state = None

    @property
    def gate_v(self):
        """The gate voltage. The gate's channel is wired in reverse."""
        return -self.gate.voltage_v

    @property
    def has_gate_bias(self):
        return self.gate is None or self.gate_v <= MAX_SAFE_GATE_V

    @property
    def is_biased(self):
        return self.rails is None or (self.has_gate_bias and self.drain.voltage_v > LIVE_DRAIN_V)

    @property
    def is_off(self):
        return not (self.generator.is_rf_on or (self.rails and (self.gate.is_on or self.drain.is_on)))

    def create_controller(self, **callbacks):
        """Return a controller that has done no I/O."""
        return BenchController(self.setup, self.instruments, BenchCallbacks(**callbacks))

    def create_tuned_controller(self, **callbacks):
        """Return a connected and tuned controller, without a lock or an automatic shutdown."""
        controller = self.create_controller(**callbacks)
        self.instruments.connect_all()
        controller.configure_point(self.setup, TUNING)
        return controller

    def force_outputs_on(self):
        """Switch the bias and RF on without commands, as a killed process leaves them."""
        if self.rails:
            self.gate.setpoint_v, self.gate.is_on = 2.9, True
            self.drain.setpoint_v, self.drain.is_on = 28.0, True
        self.generator.is_rf_on = True

    def inject_failure(self, role, method=None, args=None, **options):
        """Add a `Failure` rule."""
        self.failures.append(Failure(role=role, method=method, args=args, **options))

    def list_arguments(self, role, method):
        """Return the arguments of each call of one method."""
        return [command.args for command in self.commands if (command.role, command.method) == (role, method)]

    def list_writes(self):
        """Return the commands that change a setting, in order."""
        return [command for command in self.commands if command.method.startswith(("set_", "arm_", "disarm_", "load"))]

    def get_drive(self):
        """Return one period at the amplifier's input, or None if nothing plays."""
        generator = self.generator
        if not generator.is_rf_on or generator.waveform is None:
            return None
        return generator.waveform * 10 ** ((generator.level_dbm - self.input_loss_db) / 20)

    def execute_command(self, command, action):
        self.commands.append(command)
        failure = next((rule for rule in self.failures if rule.trigger(command)), None)
        result = None
        if failure is None or failure.is_executed:
            result = action()
            self._check_safety(command)
        if failure:
            self.clock.time_s += failure.duration_s
            raise failure.error or LinkError(f"The {command.role} did not reply to {command.method}.")
        return result

    def _check_safety(self, command):
        generator = self.generator
        if self.rails and self.drain.voltage_v > LIVE_DRAIN_V and not self.has_gate_bias:
            self.violations.append(("drain without gate bias", command))
        if generator.is_rf_on and not self.has_gate_bias:
            self.violations.append(("RF into a floating gate", command))
        state = (generator.upload_count, generator.level_dbm) if generator.is_rf_on else None
        if state and state != self._played_state and generator.waveform is not None:
            if not self.is_biased:
                self.violations.append(("RF without bias", command))
            self.played_powers_dbm.append(generator.level_dbm - self.input_loss_db)
            self.highest_peak_dbm = max(self.highest_peak_dbm, self.played_powers_dbm[-1] + generator.papr_db)
            if self.highest_peak_dbm > MAX_INPUT_PEAK_DBM:
                self.violations.append(("overdrive", command))
        if generator.is_rf_on and command.method in ("prepare", "load"):
            self.violations.append(("generator reconfigured with RF on", command))
        self._played_state = state


def _log_command(method):
    """Route a driver method through the bench's command log, failure rules and safety checks."""

    @functools.wraps(method)
    def execute_method(self, *args):
        logged_args = tuple(len(arg) if isinstance(arg, np.ndarray) else arg for arg in args)
        command = Command(self.connection.role, method.__name__, logged_args)
        return self.bench.execute_command(command, lambda: method(self, *args))

    return execute_method


class _FakeInstrument:
    def __init__(self, bench, role):
        # The process ID keeps parallel test processes from contending for the bench lock.
        super().__init__(Connection(role, f"FAKE::{os.getpid()}::{role}"))
        self.serial = f"{os.getpid()}-{role}"
        self.bench = bench
        self.is_connected = False

    @_log_command
    def connect(self):
        self.is_connected = True
        return Identity("Fake", type(self).__name__, self.serial, "1.0")

    def close(self):
        self.is_connected = False


class FakeGenerator(_FakeInstrument, Generator):
    def __init__(self, bench, role):
        super().__init__(bench, role)
        self.relative_bandwidth = 0.8
        self.is_rf_on = False
        self.level_dbm = -100.0
        self.waveform = None
        self.papr_db = 0.0
        self.upload_count = 0

    def bandwidth_hz(self, sample_rate_hz):
        return self.relative_bandwidth * sample_rate_hz

    @_log_command
    def prepare(self, max_level_dbm):
        self.level_dbm, self.waveform = -100.0, None

    @_log_command
    def tune(self, carrier_hz):
        pass

    @_log_command
    def load(self, samples, sample_rate_hz):
        self.waveform = samples / 10 ** (measure_power_dbm(samples) / 20)
        self.papr_db = measure_analog_peak_dbm(self.waveform)
        self.upload_count += 1

    @_log_command
    def set_level(self, level_dbm):
        self.level_dbm = level_dbm

    @_log_command
    def set_rf(self, on):
        self.is_rf_on = on

    @_log_command
    def rf_is_on(self):
        return self.is_rf_on


class FakeAnalyzer(_FakeInstrument, Analyzer):
    """An analyzer with white noise, and a random delay and phase in each capture.

    Attributes:
        capture_hooks: Functions from a `Capture` to a `Capture`. Each of the next captures consumes one.
        fixed_rate_hz: The only sample rate, or None to accept any. Only silence is valid at another rate.
    """

    max_input_dbm = 30.0
    max_attenuation_db = 40.0

    def __init__(self, bench, role):
        super().__init__(bench, role)
        self.relative_bandwidth = 0.9
        self.noise_dbm = -90.0
        self.attenuation_db = 0.0
        self.is_reference_locked = True
        self.capture_hooks = []
        self.fixed_rate_hz = None
        self._sample_rate_hz = 0.0
        self._rng = np.random.default_rng(3)

    def bandwidth_hz(self, sample_rate_hz):
        return self.relative_bandwidth * sample_rate_hz

    @_log_command
    def tune(self, carrier_hz, sample_rate_hz):
        self._sample_rate_hz = self.fixed_rate_hz or sample_rate_hz
        return Passband(self._sample_rate_hz, self.bandwidth_hz(self._sample_rate_hz))

    def attenuation_for(self, peak_dbm):
        return max(0.0, 2.0 * math.ceil((peak_dbm + 20) / 2))

    @_log_command
    def set_attenuation(self, attenuation_db):
        self.attenuation_db = min(attenuation_db, self.max_attenuation_db)
        return self.attenuation_db

    @_log_command
    def capture(self, count):
        bench, rng = self.bench, self._rng
        output = np.zeros(count, complex)
        drive = bench.get_drive()
        if bench.is_biased and drive is not None:
            period = np.roll(bench.amplifier.amplify(drive), rng.integers(len(drive)))
            output += np.resize(period, count) * np.exp(2j * np.pi * rng.random())
        if bench.is_biased and bench.amplifier.oscillation_dbm is not None:
            output += 10 ** (bench.amplifier.oscillation_dbm / 20) * np.exp(0.3j * np.arange(count))
        noise = rng.standard_normal(2 * count).view(complex) * 10 ** (self.noise_dbm / 20) / np.sqrt(2)
        capture = Capture(output * 10 ** (-bench.output_loss_db / 20) + noise, self._sample_rate_hz)
        return self.capture_hooks.pop(0)(capture) if self.capture_hooks else capture

    @_log_command
    def reference_is_locked(self):
        return self.is_reference_locked


@dataclass(kw_only=True)
class FakeChannel:
    """One supply output.

    Attributes:
        forced_state: Replaces the result of `Supply.state`.
        forced_voltage_v: Holds the terminals at a voltage, as a charged capacitor or another source does.
        voltage_readings_v: Replace the next voltage readings, one each.
        current_readings_a: Replace the next current readings, one each.
    """

    is_on: bool = False
    setpoint_v: float = 0.0
    current_limit_a: float = 2.0
    forced_state: str | None = None
    forced_voltage_v: float | None = None
    voltage_readings_v: list | tuple = ()
    current_readings_a: list | tuple = ()

    @property
    def voltage_v(self):
        if self.forced_voltage_v is not None:
            return self.forced_voltage_v
        return self.setpoint_v if self.is_on else 0.0


class FakeSupply(_FakeInstrument, Supply):
    def __init__(self, bench, role, *, shared_output):
        super().__init__(bench, role)
        self.shared_output = shared_output
        self.channels = {1: FakeChannel(), 2: FakeChannel()}
        self.ratings = dict.fromkeys(self.channels, Rating(0.0, 32.0, 10.0, 160.0))

    @_log_command
    def set_voltage(self, channel, voltage_v):
        self.channels[channel].setpoint_v = voltage_v

    @_log_command
    def set_current_limit(self, channel, current_a):
        self.channels[channel].current_limit_a = current_a

    @_log_command
    def set_output(self, channel, on):
        for number in self.channels if self.shared_output else [channel]:
            self.channels[number].is_on = on

    @_log_command
    def output_is_on(self, channel):
        return self.channels[channel].is_on

    @_log_command
    def measure_voltage(self, channel):
        output = self.channels[channel]
        return output.voltage_readings_v.pop(0) if output.voltage_readings_v else output.voltage_v

    @_log_command
    def measure_current(self, channel):
        output = self.channels[channel]
        if output.current_readings_a:
            return output.current_readings_a.pop(0)
        return min(self._compute_load_current_a(output), output.current_limit_a)

    @_log_command
    def state(self, channel):
        output = self.channels[channel]
        is_limiting = self._compute_load_current_a(output) > output.current_limit_a
        return output.forced_state or ("current limit" if is_limiting else "ok")

    @_log_command
    def arm_protection(self, channel, max_v):
        return True

    @_log_command
    def disarm_protection(self, channel):
        pass

    def _compute_load_current_a(self, output):
        if output is not self.bench.drain or output.voltage_v <= 0:
            return 0.0
        return self.bench.amplifier.compute_drain_current_a(self.bench.gate_v)
