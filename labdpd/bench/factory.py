"""Creation of the drivers that a setup names."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass

lazy from pyvisa import rname

from labdpd.bench.codes import BenchCode
from labdpd.bench.instrument_set import SENSOR_ROLE, InstrumentSet
from labdpd.config.issues import ValidationIssue
from labdpd.config.schema.bench import InstrumentSettings
from labdpd.config.schema.setup import Setup
from labdpd.config.wiring import resolve_wiring
from labdpd_instruments.errors import DriverNotFoundError
from labdpd_instruments.interfaces import Connection, Instrument
from labdpd_instruments.registry import (
    find_analyzer_driver,
    find_generator_driver,
    find_power_sensor_driver,
    find_supply_driver,
)
from labdpd_instruments.transport.traffic_log import TrafficLog

PYVISA_PY_LIBRARY = "@py"
_ADDRESS_EXAMPLE = "a VISA address, such as TCPIP::HOST::5025::SOCKET or GPIB0::28::INSTR"


@dataclass(frozen=True)
class ConfiguredInstrument:
    """One instrument of a setup.

    Attributes:
        key: The dotted key of its section, such as "amplifier.gate.supply".
        settings: That section.
        find_driver: The registry lookup for its type of instrument.
    """

    key: str
    settings: InstrumentSettings
    find_driver: Callable[[str], type[Instrument]]


def list_instruments(setup: Setup) -> dict[str, ConfiguredInstrument]:
    """Return the instruments that `setup` uses, by role."""
    bench = setup.bench
    supply_keys = {
        "supply": "bench.supply" if bench.supply else "amplifier.drain.supply",
        "gate_supply": "amplifier.gate.supply",
        "drain_supply": "amplifier.drain.supply",
    }
    instruments = {
        "generator": ConfiguredInstrument("bench.generator", bench.generator, find_generator_driver),
        "analyzer": ConfiguredInstrument("bench.analyzer", bench.analyzer, find_analyzer_driver),
    }
    for role, settings in resolve_wiring(bench, setup.amplifier).supplies.items():
        instruments[role] = ConfiguredInstrument(supply_keys[role], settings, find_supply_driver)
    if bench.power_sensor:
        instruments[SENSOR_ROLE] = ConfiguredInstrument(
            "bench.power_sensor", bench.power_sensor, find_power_sensor_driver
        )
    return instruments


def validate_instruments(
    setup: Setup, *, requires_addresses: bool, ignored_roles: Collection[str] = ()
) -> list[ValidationIssue]:
    """Return an issue for each unknown model and, if `requires_addresses`, each missing or malformed address."""
    issues = []
    for role, instrument in list_instruments(setup).items():
        if role in ignored_roles:
            continue
        try:
            instrument.find_driver(instrument.settings.model)
        except DriverNotFoundError as error:
            issues.append(ValidationIssue(f"{instrument.key}.model", str(error), error.code))
        if requires_addresses:
            issues += _validate_address(instrument, setup.bench.visa_library)
    return issues


def create_instruments(
    setup: Setup, traffic_log: TrafficLog | None = None, simulator_addresses: Mapping[str, str] | None = None
) -> InstrumentSet:
    """Return the unconnected drivers of a setup that has passed `validate_instruments`.

    Args:
        setup: The setup.
        traffic_log: Receives every command and reply.
        simulator_addresses: Addresses by role, which replace the setup's addresses and its VISA library.
    """
    bench = setup.bench
    traffic_log = traffic_log or TrafficLog()

    def build_connection(role: str, settings: InstrumentSettings) -> Connection:
        if simulator_addresses:
            return Connection(role, simulator_addresses[role], settings.timeout_s, PYVISA_PY_LIBRARY, traffic_log)
        return Connection(
            role,
            settings.address or "",
            settings.timeout_s,
            bench.visa_library,
            traffic_log,
            baud_rate=settings.baud_rate,
        )

    generator_driver = find_generator_driver(bench.generator.model)
    analyzer_driver = find_analyzer_driver(bench.analyzer.model)
    sensor = bench.power_sensor
    return InstrumentSet(
        generator_driver(build_connection("generator", bench.generator), bench.generator.path),
        analyzer_driver(build_connection("analyzer", bench.analyzer)),
        {
            role: find_supply_driver(settings.model)(build_connection(role, settings))
            for role, settings in resolve_wiring(bench, setup.amplifier).supplies.items()
        },
        power_sensor=find_power_sensor_driver(sensor.model)(build_connection(SENSOR_ROLE, sensor)) if sensor else None,
    )


def _validate_address(instrument: ConfiguredInstrument, visa_library: str) -> list[ValidationIssue]:
    key, address = f"{instrument.key}.address", instrument.settings.address
    if not address:
        return [ValidationIssue(key, f"missing. Add {_ADDRESS_EXAMPLE}, or use --simulate.", BenchCode.ADDRESS_MISSING)]
    if visa_library != PYVISA_PY_LIBRARY:  # other libraries accept aliases
        return []
    try:
        rname.parse_resource_name(address)
    except rname.InvalidResourceName:
        return [ValidationIssue(key, f"{address!r} is not {_ADDRESS_EXAMPLE}.", BenchCode.ADDRESS_INVALID)]
    return []
