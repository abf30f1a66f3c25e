"""The simulated bench that corresponds to a setup. No other module of labdpd starts the simulator."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import get_args, override

import numpy as np
from pydantic import BaseModel, ValidationError

from labdpd.bench.codes import BenchCode
from labdpd.bench.factory import create_instruments, list_instruments
from labdpd.bench.instrument_set import InstrumentSet
from labdpd.config.issues import ValidationIssue, suggest_choice
from labdpd.config.schema.setup import Setup
from labdpd.config.wiring import resolve_wiring
from labdpd.core.clock import Clock
from labdpd.core.decibels import convert_amplitude_to_db
from labdpd.core.diagnostics import Diagnostic
from labdpd.core.errors import InputError
from labdpd.dsp.arrays import RealArray, Samples
from labdpd_instruments.interfaces import Identity
from labdpd_instruments.registry import (
    ANALYZERS,
    GENERATORS,
    POWER_SENSORS,
    SUPPLIES,
    find_analyzer_driver,
    find_generator_driver,
    find_power_sensor_driver,
    find_supply_driver,
)
from labdpd_instruments.transport.traffic_log import TrafficLog
lazy from labdpd.formats.touchstone import read_s21
lazy from labdpd.models.serialization import load_reference_model
lazy from labdpd_sim.bench import SimulatedBench
lazy from labdpd_sim.config import AmplifierName, BehavioralAmplifierConfig, BenchConfig
lazy from labdpd_sim.faults import FaultType

__all__ = [
    "SimulatedBench",
    "SimulatorClock",
    "create_simulator",
    "is_simulator",
    "provide_instruments",
    "validate_simulation",
]

SIMULATOR_OPTION = "LABDPD-SIM"  # the simulated generator lists it among its installed options
DEFAULT_SIMULATED_GENERATOR = "smu200a"
DEFAULT_SIMULATED_ANALYZER = "n9030a"
DEFAULT_SIMULATED_POWER_SENSOR = "nrp"
DEFAULT_SIMULATED_SUPPLY = "hmp4040"
SIMULATED_SUPPLY_BY_MODEL = {"ngp804": "ngp"}
_MIN_SLEEP_S = 1e-6
_LOOPBACK_PREFIX = r"TCPIP\d*::(?:127\.0\.0\.1|localhost)"
_LOOPBACK_SUFFIXES = {
    "socket": r"::(?P<port>\d+)::SOCKET",
    "vxi11": r",(?P<port>\d+)(?:::inst\d+)?(?:::INSTR)?",
    "hislip": r"::hislip\d+(?:,(?P<port>\d+))?(?:::INSTR)?",
}
_DEFAULT_HISLIP_PORT = 4880


class SimulatorClock(Clock):
    """The virtual time of a simulator. Sleeping advances it and returns immediately."""

    def __init__(self, simulator: SimulatedBench) -> None:
        self._simulator = simulator

    @override
    def get_time_s(self) -> float:
        return self._simulator.get_time_s()

    @override
    def sleep(self, duration_s: float) -> None:
        # A remainder below the floating-point resolution of the time would never reach its deadline.
        self._simulator.advance_time(max(duration_s, _MIN_SLEEP_S))


@contextmanager
def provide_instruments(
    setup: Setup, traffic_log: TrafficLog, report_diagnostic: Callable[[Diagnostic], object], *, simulate: bool
) -> Iterator[InstrumentSet]:
    """Yield the unconnected drivers of the real bench, or of a simulator that is served within the block.

    Args:
        setup: The setup.
        traffic_log: Receives every command and reply.
        report_diagnostic: Receives the simulator's first safety violation, when the block ends.
        simulate: Whether to start a simulator.
    """
    if not simulate:
        yield create_instruments(setup, traffic_log)
        return
    with create_simulator(setup, allow_virtual_time=True) as simulator:
        instruments = create_instruments(setup, traffic_log, simulator.addresses)
        if simulator.config.has_virtual_time:
            instruments.clock = SimulatorClock(simulator)
        try:
            yield instruments
        finally:
            if violations := simulator.safety_violations:
                message = f"The setup allowed damage to the simulated bench. {violations[0].message}"
                report_diagnostic(Diagnostic(BenchCode.SIMULATED_DAMAGE, message))


def create_simulator(
    setup: Setup, *, use_setup_ports: bool = False, allow_virtual_time: bool = False, truth_capacity: int = 1
) -> SimulatedBench:
    """Return a simulator that is wired as `setup` says. It serves within its `with` block.

    Args:
        setup: A setup that has passed `validate_simulation`.
        use_setup_ports: Use the ports and protocols of the setup's loopback addresses, instead of free ports.
        allow_virtual_time: Use virtual time if an impairment depends on time, so that a seeded run repeats exactly.
            The client must then sleep on a `SimulatorClock`.
        truth_capacity: The number of latest captures that `SimulatedBench.compute_capture_truth` can evaluate.
    """
    ports = {}
    protocols: dict[str, str] = {}
    for role, instrument in list_instruments(setup).items():
        protocols[role] = setup.simulation.protocol
        if use_setup_ports and (endpoint := _parse_loopback_address(instrument.settings.address or "")):
            protocol, ports[role] = endpoint
            if not protocols[role].startswith(protocol):  # an address does not give the HiSLIP mode
                protocols[role] = protocol
    config = _build_bench_config(setup, ports)
    has_virtual_time = allow_virtual_time and config.impairments.is_time_dependent
    options = {"has_virtual_time": has_virtual_time, "truth_capacity": truth_capacity, "protocols": protocols}
    return SimulatedBench(config.model_copy(update=options))


def is_simulator(identities: Mapping[str, Identity]) -> bool:
    """Return whether the connected instruments are those of `labdpd sim`."""
    return SIMULATOR_OPTION in identities["generator"].options


def validate_simulation(setup: Setup) -> list[ValidationIssue]:
    """Return the issues of the `simulation` section."""
    try:
        _build_bench_config(setup, {})
    except InputError as error:
        return [ValidationIssue("simulation.amplifier", str(error), error.code)]
    except ValidationError as error:
        issues = []
        for details in error.errors():
            location = details["loc"]
            key = next((f"simulation.{name}" for name in ("faults", "impairments") if name in location), "simulation")
            if location[-1:] == ("kind",):
                fault_name = str(details["input"])
                message = f"there is no fault {fault_name!r}. {suggest_choice(fault_name, get_args(FaultType))}"
            else:
                cause = details.get("ctx", {}).get("error", details["msg"])
                message = f"{location[-1] if location else 'wiring'}: {cause}"
            issues.append(ValidationIssue(key, message, BenchCode.INVALID_SIMULATION))
        return issues
    return []


def _parse_loopback_address(address: str) -> tuple[str, int] | None:
    """Return the protocol and the port of a VISA address, or None if the simulator cannot serve it."""
    for protocol, suffix in _LOOPBACK_SUFFIXES.items():
        if match := re.fullmatch(_LOOPBACK_PREFIX + suffix, address, re.IGNORECASE):
            return protocol, int(match["port"] or _DEFAULT_HISLIP_PORT)
    return None


def _build_bench_config(setup: Setup, ports: dict[str, int]) -> BenchConfig:
    simulation, gate, drain = setup.simulation, setup.amplifier.gate, setup.amplifier.drain
    wiring = resolve_wiring(setup.bench, setup.amplifier)
    generator_driver = find_generator_driver(setup.bench.generator.model)
    analyzer_driver = find_analyzer_driver(setup.bench.analyzer.model)
    fields: dict[str, object] = {
        "amplifier": _build_amplifier_config(setup),
        "seed": simulation.seed,
        "faults": simulation.faults,
        "quiescent_gate_v": simulation.quiescent_gate_v,
        "generator_model": _find_built_in_name(generator_driver, GENERATORS, DEFAULT_SIMULATED_GENERATOR),
        "analyzer_model": _find_built_in_name(analyzer_driver, ANALYZERS, DEFAULT_SIMULATED_ANALYZER),
        "generator_path": setup.bench.generator.path,
        "supplies": {role: _select_simulated_supply(settings.model) for role, settings in wiring.supplies.items()},
        "supply_states": _build_supply_states(setup, wiring.gate),
        "gate": {"supply": wiring.gate, "channel": gate.channel, "reversed": gate.reversed} if gate else None,
        "drain": {"supply": wiring.drain, "channel": drain.channel} if drain else None,
        "device": "ldmos" if gate and gate.max_v > 0 else "gan",
        "ports": ports,
        **_build_path_fields("input", setup.bench.input_loss),
        **_build_path_fields("output", setup.bench.output_loss, simulation.output_loss_error_db),
    }
    if sensor := setup.bench.power_sensor:
        sensor_driver = find_power_sensor_driver(sensor.model)
        fields["sensor_model"] = _find_built_in_name(sensor_driver, POWER_SENSORS, DEFAULT_SIMULATED_POWER_SENSOR)
        fields |= _build_path_fields("sensor", sensor.loss, simulation.sensor_loss_error_db)
    for name in ("generator_options", "analyzer_options"):
        if (options := getattr(simulation, name)) is not None:
            fields[name] = [option.upper() for option in options]
    if simulation.impairments:
        fields["impairments"] = _extract_fields(simulation.impairments)
    return BenchConfig.model_validate(fields)


def _build_supply_states(setup: Setup, gate_role: str | None) -> dict[str, object]:
    """Install a four-quadrant module for a gate that is negative without being reversed, if the model has modules."""
    gate = setup.amplifier.gate
    if gate and gate_role and not gate.reversed and gate.pinch_off_v < 0:
        return {gate_role: {"bipolar_channels": [gate.channel]}}
    return {}


def _extract_fields(section: BaseModel) -> dict[str, object]:
    """Return a section as nested mappings of numbers. `model_dump` would format each quantity as text."""
    return {name: _extract_fields(value) if isinstance(value, BaseModel) else value for name, value in section}


def _select_simulated_supply(model: str) -> str:
    name = _find_built_in_name(find_supply_driver(model), SUPPLIES, DEFAULT_SIMULATED_SUPPLY)
    return SIMULATED_SUPPLY_BY_MODEL.get(name, name)


def _find_built_in_name(driver: type, built_in_drivers: Mapping[str, type], default_name: str) -> str:
    """Return the name of `driver`. A third-party driver gets that of its nearest built-in base class."""
    names_by_driver = {built_in: name for name, built_in in built_in_drivers.items()}
    return next((names_by_driver[base] for base in driver.__mro__ if base in names_by_driver), default_name)


def _build_amplifier_config(setup: Setup) -> str | BehavioralAmplifierConfig:
    name, amplifier = setup.simulation.amplifier, setup.amplifier
    if name.lower() in get_args(AmplifierName):
        return name.lower()
    if not Path(name).suffix:
        message = f"there is no amplifier {name!r}. {suggest_choice(name, get_args(AmplifierName))}"
        raise InputError(message, code=BenchCode.INVALID_SIMULATION)
    model = load_reference_model(name)
    if model.role == "dpd":
        message = f"{name} is a predistorter. Give a model from `labdpd fit --role pa`."
        raise InputError(message, code=BenchCode.INVALID_SIMULATION)
    return BehavioralAmplifierConfig(
        function=model,
        sample_rate_hz=model.sample_rate_hz,
        input_rms=model.input_rms,
        output_power_dbm=amplifier.output_power_dbm,
        gain_db=amplifier.gain_db,
        saturated_power_dbm=amplifier.saturated_power_dbm,
        max_input_peak_dbm=amplifier.max_input_peak_dbm,
    )


def _build_path_fields(port_name: str, loss: float | Path, loss_error_db: float = 0.0) -> dict[str, object]:
    """Return the simulator's settings of the "input", "output" or "sensor" path, with an undeclared loss."""
    if not isinstance(loss, Path):
        return {f"{port_name}_loss_db": loss + loss_error_db}
    file_frequencies_hz, s21 = read_s21(loss)
    peak_magnitude = float(np.abs(s21).max())
    magnitude = np.abs(s21) / peak_magnitude
    phase = np.unwrap(np.angle(s21))

    def interpolate_response(frequencies_hz: RealArray) -> Samples:
        rotation = np.exp(1j * np.interp(frequencies_hz, file_frequencies_hz, phase))
        return np.asarray(np.interp(frequencies_hz, file_frequencies_hz, magnitude) * rotation, dtype=np.complex128)

    return {
        f"{port_name}_loss_db": loss_error_db - convert_amplitude_to_db(peak_magnitude),
        f"{port_name}_response": interpolate_response,
    }
