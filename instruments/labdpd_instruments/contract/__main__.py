"""The command line of the contract tests. Its exit status is 0 without a failure, 1 with one, and 2 for bad input."""

import argparse
import sys
from collections.abc import Callable, Mapping, Sequence

from labdpd_instruments import registry
from labdpd_instruments.contract import ContractOptions, run_contract
from labdpd_instruments.errors import DriverNotFoundError
from labdpd_instruments.interfaces import Connection, Instrument

_LOOKUPS: Mapping[str, Callable[[str], type[Instrument]]] = {
    "generator": registry.find_generator_driver,
    "analyzer": registry.find_analyzer_driver,
    "power_sensor": registry.find_power_sensor_driver,
    "supply": registry.find_supply_driver,
}
_NUMERIC_OPTIONS = {
    "carrier_hz": "the frequency of an RF instrument",
    "sample_rate_hz": "the sample rate of a generator or an analyzer",
    "level_dbm": "the highest average level of a generator",
    "tone_power_dbm": "the power of a tone that you apply to an analyzer or a power sensor",
    "tone_offset_hz": "the frequency of that tone above the carrier",
    "tolerance_db": "the accepted error of a power",
}


def _build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m labdpd_instruments.contract",
        description="Check a driver against an instrument. Disconnect the amplifier first, because settings change.",
        allow_abbrev=False,  # the consent must be spelled out
    )
    parser.add_argument("role", choices=_LOOKUPS)
    parser.add_argument("model", help="the name of a driver, or package.module:Class")
    parser.add_argument("address", help="the VISA address")
    parser.add_argument("--may-enable-outputs", action="store_true", help="consent to switch RF or a supply's 1 V on")
    for name, description in _NUMERIC_OPTIONS.items():
        default = getattr(ContractOptions, name)
        help_text = description if default is None else f"{description} (default: {default:g})"
        parser.add_argument(f"--{name.replace('_', '-')}", type=float, default=default, metavar="N", help=help_text)
    parser.add_argument("--channels", type=int, nargs="+", default=(), metavar="N", help="the supply channels to test")
    parser.add_argument("--timeout-s", type=float, default=Connection.timeout_s, metavar="N", help="of one query")
    parser.add_argument("--visa-library", default=Connection.visa_library, help="@py, @ivi or a path")
    parser.add_argument("--baud-rate", type=int, metavar="N", help="of a serial address")
    return parser


def run_command_line(arguments: Sequence[str] | None = None) -> int:
    """Run the contract tests, print one line per check, and return the exit status."""
    parser = _build_parser()
    values = vars(parser.parse_args(arguments))
    try:
        driver_class = _LOOKUPS[values["role"]](values.pop("model"))
    except DriverNotFoundError as error:
        parser.error(str(error))
    connection_keys = ("role", "address", "timeout_s", "visa_library", "baud_rate")
    connection = Connection(**{key: values.pop(key) for key in connection_keys})
    results = run_contract(driver_class, connection, ContractOptions(**values))
    sys.stdout.writelines(f"{result.status:<8}{result.name:<24}{result.message}".rstrip() + "\n" for result in results)
    return int(any(result.status == "failed" for result in results))


if __name__ == "__main__":
    sys.exit(run_command_line())
