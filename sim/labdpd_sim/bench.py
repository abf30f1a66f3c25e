"""The complete simulated bench, served on the loopback interface."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from labdpd_sim.config import BehavioralAmplifierConfig, BenchConfig, SupplyConnection
from labdpd_sim.device_factory import create_analyzer, create_generator
from labdpd_sim.devices.sensor_input import SensorInput
from labdpd_sim.devices.supply import Supply
from labdpd_sim.faults import Fault, FaultSchedule
from labdpd_sim.physics.amplifiers import AMPLIFIERS, Amplifier
from labdpd_sim.physics.behavioral_amplifier import BehavioralAmplifier
from labdpd_sim.physics.bias_network import TECHNOLOGIES, BiasNetwork, BiasTerminal
from labdpd_sim.physics.cable import Cable
from labdpd_sim.physics.signal_path import SignalPath
from labdpd_sim.physics.time_base import MESSAGE_DURATION_S, TimeBase
from labdpd_sim.physics.truth import AmplifierTruth
from labdpd_sim.physics.violations import SafetyViolation
from labdpd_sim.registry import POWER_SENSORS, SUPPLIES
from labdpd_sim.scpi.device import ScpiDevice
from labdpd_sim.scpi.server import ScpiServer

# A bench that starts with RF on has a level that is safe for its amplifier.
_MAX_LIVE_LEVEL_DBM = -30.0
_MIN_LIVE_BACKOFF_DB = 20.0
_SATURATED_POWER_MARGIN_DB = 10.0  # bounds how far a raised drain voltage can lift the output


@dataclass(frozen=True, kw_only=True)
class HardwareState:
    """The true state of the simulated hardware, independent of what the instruments report.

    Attributes:
        rf_on: Whether the generator's RF output is on.
        level_dbm: The generator's level setting.
        gate_on: Whether the gate's supply output is on. Always true with manual bias.
        gate_v: The voltage at the gate.
        drain_on: Whether the drain's supply output is on. Always true with manual bias.
        drain_v: The voltage at the drain.
        drain_a: The mean drain current.
        temperature_rise_k: The temperature of the amplifier's heat sink, relative to nominal.
    """

    rf_on: bool
    level_dbm: float
    gate_on: bool
    gate_v: float
    drain_on: bool
    drain_v: float
    drain_a: float
    temperature_rise_k: float


class SimulatedBench:
    """A context manager that serves a generator, an analyzer, the supplies and any power sensor.

    The state, counters and violations remain readable after exit. An exception in the simulation is raised on exit.

    Args:
        config: The amplifier, instruments, wiring and faults. None uses the defaults.

    Attributes:
        addresses: The VISA address of each instrument by role. Set on entry.
        traffic: The traffic counter of each instrument by role.
    """

    def __init__(self, config: BenchConfig | None = None) -> None:
        self.config = config = config or BenchConfig()
        self.addresses: dict[str, str] = {}
        self._faults = FaultSchedule(config.faults)
        self._generator = create_generator(config, self._update_operating_point)
        self._time_base = TimeBase(is_virtual=config.has_virtual_time)
        self._supplies = supplies = {
            role: SUPPLIES[model](
                np.random.default_rng([config.seed, 0, number]),
                self._update_operating_point,
                config.impairments.supply_meters,
            )
            for number, (role, model) in enumerate(config.supplies.items(), start=1)
        }
        for role, supply_state in config.supply_states.items():
            supplies[role].load_state(supply_state)
        amplifier = _create_amplifier(config)
        self._bias = _create_bias_network(config, supplies)
        self._signal_path = SignalPath(
            source=self._generator,
            input_cable=Cable(config.input_loss_db, config.input_response),
            amplifier=amplifier,
            output_cable=Cable(config.output_loss_db, config.output_response),
            bias=self._bias,
            faults=self._faults,
            impairments=config.impairments,
            truth_capacity=config.truth_capacity,
        )
        analyzer = create_analyzer(config, self._signal_path, self._faults, self._update_operating_point)
        devices: dict[str, ScpiDevice] = {"generator": self._generator, "analyzer": analyzer, **supplies}
        self._sensor_input = SensorInput(
            self._signal_path, Cable(config.sensor_loss_db, config.sensor_response), self._faults
        )
        self._max_output_dbm = amplifier.saturated_power_dbm + _SATURATED_POWER_MARGIN_DB
        if config.sensor_model:
            rng = np.random.default_rng([config.seed, 0, len(supplies) + 1])
            devices["power_sensor"] = POWER_SENSORS[config.sensor_model](self._sensor_input, rng)
        self._server = ScpiServer(
            devices, self._faults, self._prepare_for_message, has_session_error_queues=config.has_session_error_queues
        )
        self.traffic = self._server.traffic
        if config.live:
            self._bias.force_on()
            path = self._generator.connected_path
            path.connector_dbm = min(_MAX_LIVE_LEVEL_DBM, amplifier.max_input_peak_dbm - _MIN_LIVE_BACKOFF_DB)
            path.rf_on = True
        self._update_operating_point()

    def __enter__(self) -> Self:
        self.addresses = self._server.start(self.config.ports, self.config.protocols)
        return self

    def __exit__(self, *_: object) -> None:
        self._server.stop()
        if self._server.failure:
            raise self._server.failure

    @property
    def safety_violations(self) -> list[SafetyViolation]:
        """The conditions so far that would have damaged a real amplifier or analyzer, oldest first, then a sensor."""
        with self._server.lock:
            return [*self._signal_path.violation_log.violations, *self._sensor_input.violation_log.violations]

    @property
    def state(self) -> HardwareState:
        """A snapshot of the hardware."""
        bias = self._bias
        with self._server.lock:
            self._advance_supplies()  # a watchdog expires without a message
            self._update_operating_point()
            path = self._generator.connected_path
            return HardwareState(
                rf_on=path.rf_on,
                level_dbm=path.level_dbm,
                gate_on=bias.gate is None or bias.gate.output.is_on,
                gate_v=bias.gate_v,
                drain_on=bias.drain is None or bias.drain.output.is_on,
                drain_v=bias.drain_v,
                drain_a=bias.drain_a,
                temperature_rise_k=self._signal_path.temperature_rise_k,
            )

    @property
    def highest_input_peak_dbm(self) -> float:
        """The highest peak power that has reached the amplifier's input, or -inf if it was never driven."""
        return self._signal_path.highest_input_peak_dbm

    @property
    def uploads(self) -> int:
        """The number of files that were uploaded to the generator."""
        return self._generator.upload_count

    @property
    def captures(self) -> int:
        """The number of captures that the analyzer has completed."""
        return self._faults.capture_count

    def get_time_s(self) -> float:
        """Return the virtual time or the wall time since the bench was created."""
        return self._time_base.get_time_s()

    def advance_time(self, duration_s: float) -> None:
        """Advance the virtual time without waiting.

        Raises:
            ValueError: If `duration_s` is negative, or the bench runs in wall time.
        """
        if not self.config.has_virtual_time or not duration_s >= 0:
            raise ValueError(f"Cannot advance by {duration_s} s. It requires `has_virtual_time` and a duration >= 0.")
        with self._server.lock:
            self._simulate_interval(duration_s)

    def compute_truth(self) -> AmplifierTruth | None:
        """Return the amplifier's true signals for the present drive, or None if it has no drive or no bias."""
        with self._server.lock:
            return self._signal_path.freeze_truth()()

    def compute_capture_truth(self, index: int = -1) -> AmplifierTruth | None:
        """Return the amplifier's true signals during a capture, or None if it had no drive or no bias.

        Args:
            index: The capture, counted from 0, or from the end if negative.

        Raises:
            IndexError: If the capture is not among the last `config.truth_capacity`.
        """
        with self._server.lock:
            return self._signal_path.truth_log.get_entry(index)()

    def inject(self, fault: Fault | str | Mapping[str, object]) -> None:
        """Add a fault. It starts immediately unless it sets `capture` or `exchange`.

        Args:
            fault: A `Fault`, or any form that a setup's `simulation.faults` list accepts.

        Raises:
            ValueError: If the fault is invalid or names an unknown instrument.
        """
        fault = Fault.model_validate(fault)
        self.config.require_role(fault.instrument)
        with self._server.lock:
            if not fault.exchange and not fault.capture:
                fault = fault.model_copy(update={"capture": self.captures + 1})
            self._faults.add_fault(fault)
            self._update_operating_point()

    def _update_operating_point(self) -> None:
        self._signal_path.update_operating_point()
        if model := self.config.sensor_model:
            self._sensor_input.check_damage(POWER_SENSORS[model].damage_dbm, self._max_output_dbm)

    def _advance_supplies(self) -> None:
        for supply in self._supplies.values():
            supply.advance_time(self._time_base.get_time_s())

    def _prepare_for_message(self) -> None:
        """Simulate the time between two messages."""
        self._bias.discharge_drain()
        self._simulate_interval(MESSAGE_DURATION_S)

    def _simulate_interval(self, virtual_duration_s: float) -> None:
        self._time_base.advance_time(virtual_duration_s)
        time_s = self._time_base.get_time_s()
        self._signal_path.integrate_heating(time_s)
        self._advance_supplies()
        self._update_operating_point()
        for supply in self._supplies.values():
            supply.refresh_meters(time_s)


def _create_amplifier(config: BenchConfig) -> Amplifier:
    if isinstance(config.amplifier, BehavioralAmplifierConfig):
        return BehavioralAmplifier(**dict(config.amplifier))
    return AMPLIFIERS[config.amplifier]


def _create_bias_network(config: BenchConfig, supplies: Mapping[str, Supply]) -> BiasNetwork:
    def create_terminal(connection: SupplyConnection | None) -> BiasTerminal | None:
        if connection is None:
            return None
        return BiasTerminal(supplies[connection.supply], connection.channel, polarity=-1 if connection.reversed else 1)

    return BiasNetwork(
        TECHNOLOGIES[config.device],
        list(supplies.values()),
        gate=create_terminal(config.gate),
        drain=create_terminal(config.drain),
        quiescent_gate_v=config.quiescent_gate_v,
    )
