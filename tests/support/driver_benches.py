"""Simulated benches on which one driver is tested alone. The amplifier has manual bias, so RF is always safe."""

from contextlib import closing, contextmanager

import numpy as np

from labdpd.bench.simulation import SIMULATED_SUPPLY_BY_MODEL
from labdpd_instruments.interfaces import Connection
from labdpd_instruments.registry import GENERATORS
from labdpd_sim.bench import SimulatedBench
from labdpd_sim.config import BenchConfig

CARRIER_HZ = 850e6
SAMPLE_RATE_HZ = 10e6
TONE = np.exp(0.2j * np.pi * np.arange(1000))  # at +1 MHz
LOSS_DB = 40.0  # the default loss to the analyzer and to the sensor


def create_bench(role, model, **fields):
    model_fields = {
        "generator": {"generator_model": model},
        "analyzer": {"analyzer_model": model},
        "power_sensor": {"sensor_model": model},
        "supply": {"supplies": {"supply": SIMULATED_SUPPLY_BY_MODEL.get(model, model)}},
    }
    return SimulatedBench(BenchConfig(gate=None, drain=None, **model_fields[role], **fields))


def create_connection(bench, role, timeout_s=10.0):
    return Connection(role, bench.addresses[role], timeout_s)


def compute_power_dbm(samples):
    return float(10 * np.log10(np.mean(np.abs(samples) ** 2)))


def compute_received_dbm(bench):
    return compute_power_dbm(bench.compute_truth().output_samples) - LOSS_DB


@contextmanager
def play_waveform(bench, samples=TONE, level_dbm=-20.0, carrier_hz=CARRIER_HZ):
    """Yield the default generator's driver while it plays `samples`."""
    with closing(GENERATORS["smu200a"](create_connection(bench, "generator"))) as generator:
        generator.connect()
        generator.prepare(0.0)
        generator.tune(carrier_hz)
        generator.load(samples, SAMPLE_RATE_HZ)
        generator.set_level(level_dbm)
        generator.set_rf(True)
        yield generator
        generator.set_rf(False)
