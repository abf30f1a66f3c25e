"""Creation of the generator and the analyzer that a configuration names."""

from collections.abc import Callable

from labdpd_sim.config import BenchConfig
from labdpd_sim.devices.digitizer import Digitizer
from labdpd_sim.devices.signal_analyzer import SignalAnalyzer
from labdpd_sim.devices.signal_generator import SignalGenerator
from labdpd_sim.faults import FaultSchedule
from labdpd_sim.physics.signal_path import SignalPath
from labdpd_sim.registry import ANALYZERS, GENERATORS

_PATH_NUMBERS = {"A": 1, "B": 2}


def create_generator(config: BenchConfig, on_change: Callable[[], None]) -> SignalGenerator:
    """Return the generator of `config`, which calls `on_change` after each command."""
    model = GENERATORS[config.generator_model]
    return model(_PATH_NUMBERS[config.generator_path], on_change, config.generator_behavior, config.generator_options)


def create_analyzer(
    config: BenchConfig, signal_path: SignalPath, faults: FaultSchedule, on_change: Callable[[], None]
) -> SignalAnalyzer:
    """Return the analyzer of `config`, which captures `signal_path` and calls `on_change` after each command."""
    digitizer = Digitizer(signal_path, faults, config.seed, config.analyzer_rates_hz)
    model = ANALYZERS[config.analyzer_model]
    options = model.default_options if config.analyzer_options is None else config.analyzer_options
    return model(options, digitizer, on_change, config.analyzer_behavior)
