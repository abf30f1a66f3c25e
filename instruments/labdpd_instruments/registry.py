"""Lookup of driver classes by the `model` name in a setup.

A name is resolved in this order:

1. `package.module:Class` imports that class.
2. A built-in name, from `GENERATORS`, `ANALYZERS`, `POWER_SENSORS` or `SUPPLIES`. No package can replace one.
3. The name of an entry point in `labdpd.generators`, `labdpd.analyzers`, `labdpd.power_sensors` or `labdpd.supplies`.

Steps 2 and 3 ignore case, spaces, `_` and `-`. A package registers a driver in its `pyproject.toml`:

    [project.entry-points."labdpd.supplies"]
    my_supply = "my_package.supply:MySupply"
"""

import pkgutil
import re
from collections.abc import Iterable, Mapping
lazy from difflib import get_close_matches
lazy from importlib.metadata import entry_points

from labdpd_instruments.codes import InstrumentCode
from labdpd_instruments.drivers.keysight.e363x import E3631a, E3632a, E3634a
from labdpd_instruments.drivers.keysight.e36312a import E36312a
from labdpd_instruments.drivers.keysight.mxg import N5172b, N5182b
from labdpd_instruments.drivers.keysight.n6705 import N6705
from labdpd_instruments.drivers.keysight.n9030a import N9030a
from labdpd_instruments.drivers.keysight.power_sensors import U2000, N1911a
from labdpd_instruments.drivers.keysight.x_series import N9020b, N9030b, N9040b
from labdpd_instruments.drivers.rigol.dp832 import Dp832
from labdpd_instruments.drivers.rohde_schwarz.hmp4040 import Hmp4040
from labdpd_instruments.drivers.rohde_schwarz.iq_analyzer import Fsva3000, Fsw
from labdpd_instruments.drivers.rohde_schwarz.ngp import Ngp, Ngp802, Ngp804, Ngp814, Ngp822, Ngp824
from labdpd_instruments.drivers.rohde_schwarz.nrp import Nrp
from labdpd_instruments.drivers.rohde_schwarz.smu200a import Smu200a
from labdpd_instruments.drivers.rohde_schwarz.smw import Smbv100b, Smw200a
from labdpd_instruments.errors import DriverNotFoundError
from labdpd_instruments.interfaces import Analyzer, Generator, Instrument, PowerSensor, Supply

GENERATORS: dict[str, type[Generator]] = {
    "smu200a": Smu200a,
    "smw200a": Smw200a,
    "smbv100b": Smbv100b,
    "n5182b": N5182b,
    "n5172b": N5172b,
}

ANALYZERS: dict[str, type[Analyzer]] = {
    "fsw": Fsw,
    "fsva3000": Fsva3000,
    "n9020b": N9020b,
    "n9030a": N9030a,
    "n9030b": N9030b,
    "n9040b": N9040b,
}

POWER_SENSORS: dict[str, type[PowerSensor]] = {"nrp": Nrp, "u2000": U2000, "n1911a": N1911a}

SUPPLIES: dict[str, type[Supply]] = {
    "e3631a": E3631a,
    "e3632a": E3632a,
    "e3634a": E3634a,
    "e36312a": E36312a,
    "n6705": N6705,
    "hmp4040": Hmp4040,
    "ngp": Ngp,
    "ngp802": Ngp802,
    "ngp804": Ngp804,
    "ngp814": Ngp814,
    "ngp822": Ngp822,
    "ngp824": Ngp824,
    "dp832": Dp832,
}


def find_generator_driver(model: str) -> type[Generator]:
    """Return the generator driver class for `model`.

    Args:
        model: A key of `GENERATORS`, an entry point name in `labdpd.generators`, or `package.module:Class`.

    Raises:
        DriverNotFoundError: If `model` does not resolve to a concrete subclass of `Generator`.
    """
    return _find_driver(model, Generator, GENERATORS, "labdpd.generators")  # type: ignore[type-abstract]


def find_analyzer_driver(model: str) -> type[Analyzer]:
    """Return the analyzer driver class for `model`.

    Args:
        model: A key of `ANALYZERS`, an entry point name in `labdpd.analyzers`, or `package.module:Class`.

    Raises:
        DriverNotFoundError: If `model` does not resolve to a concrete subclass of `Analyzer`.
    """
    return _find_driver(model, Analyzer, ANALYZERS, "labdpd.analyzers")  # type: ignore[type-abstract]


def find_power_sensor_driver(model: str) -> type[PowerSensor]:
    """Return the power sensor driver class for `model`.

    Args:
        model: A key of `POWER_SENSORS`, an entry point name in `labdpd.power_sensors`, or `package.module:Class`.

    Raises:
        DriverNotFoundError: If `model` does not resolve to a concrete subclass of `PowerSensor`.
    """
    return _find_driver(model, PowerSensor, POWER_SENSORS, "labdpd.power_sensors")  # type: ignore[type-abstract]


def find_supply_driver(model: str) -> type[Supply]:
    """Return the supply driver class for `model`.

    Args:
        model: A key of `SUPPLIES`, an entry point name in `labdpd.supplies`, or `package.module:Class`.

    Raises:
        DriverNotFoundError: If `model` does not resolve to a concrete subclass of `Supply`.
    """
    return _find_driver(model, Supply, SUPPLIES, "labdpd.supplies")  # type: ignore[type-abstract]


def _find_driver[T: Instrument](
    model: str, interface: type[T], built_in_drivers: Mapping[str, type[T]], group: str
) -> type[T]:
    if ":" in model:
        return _import_driver(model, interface)
    name = _normalize_name(model)
    if name in built_in_drivers:
        return built_in_drivers[name]
    plugins = entry_points(group=group)
    references = sorted(
        {f"{plugin.module}:{plugin.attr or ''}" for plugin in plugins if _normalize_name(plugin.name) == name}
    )
    if not references:
        suggestion = _suggest_name(name, [*built_in_drivers, *sorted(plugins.names)])
        instrument_type = re.sub(r"\B(?=[A-Z])", " ", interface.__name__).lower()
        raise DriverNotFoundError(f"No {instrument_type} driver is named {model!r}. {suggestion}")
    if len(references) > 1:
        raise DriverNotFoundError(
            f"{len(references)} entry points in {group} are named {model!r}. "
            f"Set the model to one of: {', '.join(references)}.",
            code=InstrumentCode.DRIVER_AMBIGUOUS,
        )
    return _import_driver(references[0], interface)


def _import_driver[T: Instrument](reference: str, interface: type[T]) -> type[T]:
    """Import `package.module:Class`, and check that it is a concrete subclass of `interface`."""
    try:
        driver = pkgutil.resolve_name(reference)
    except (ImportError, AttributeError, ValueError) as error:
        raise DriverNotFoundError(
            f"Cannot import {reference}: {error}. Install its package in the same environment as labdpd.",
            code=InstrumentCode.DRIVER_IMPORT_FAILED,
        ) from error
    if not (isinstance(driver, type) and issubclass(driver, interface)):
        raise DriverNotFoundError(
            f"{reference} must be a subclass of {interface.__module__}.{interface.__name__}.",
            code=InstrumentCode.DRIVER_INVALID,
        )
    if abstract_methods := sorted(driver.__abstractmethods__):
        raise DriverNotFoundError(
            f"{reference} is abstract. Implement these methods: {', '.join(abstract_methods)}.",
            code=InstrumentCode.DRIVER_INVALID,
        )
    return driver


def _normalize_name(model: str) -> str:
    return re.sub(r"[\s_-]", "", model.lower())


def _suggest_name(normalized_name: str, names: Iterable[str]) -> str:
    """Return a remedy that gives the closest of `names`, or all of them if none is close."""
    spellings = {_normalize_name(name): name for name in names}
    if matches := get_close_matches(normalized_name, spellings, n=1):
        return f"Did you mean {spellings[matches[0]]}?"
    return f"Choose one of: {', '.join(spellings.values())}."
