"""The contract must catch each of these deliberately faulty drivers, and keep the outputs off."""

from dataclasses import replace

import numpy as np
import pytest

from examples.my_supply import MySupply
from labdpd_instruments.contract import ContractOptions, run_contract
from labdpd_instruments.errors import InstrumentError
from labdpd_instruments.interfaces import SensorReading
from labdpd_instruments.registry import ANALYZERS, GENERATORS, POWER_SENSORS
from labdpd_sim.bench import SimulatedBench
from labdpd_sim.config import BenchConfig
from tests.support.driver_benches import create_bench, create_connection

BASES = {
    "generator": ("smu200a", GENERATORS["smu200a"]),
    "analyzer": ("n9030a", ANALYZERS["n9030a"]),
    "power_sensor": ("nrp", POWER_SENSORS["nrp"]),
    "supply": ("hmp4040", MySupply),
}


def derive_driver(role, method_name, replacement):
    """Return a driver whose method calls `replacement(driver, original_method, *arguments)`."""
    base = BASES[role][1]

    def call_replacement(self, *arguments):
        return replacement(self, getattr(base, method_name).__get__(self), *arguments)

    return type("FaultyDriver", (base,), {method_name: call_replacement})


def transform_samples(transform):
    def capture_samples(_, capture, count):
        result = capture(count)
        return replace(result, samples=transform(result.samples))

    return capture_samples


def cache_results(driver, method, argument):
    cache = vars(driver).setdefault("cached_results", {})
    return cache.setdefault(argument, method(argument))


def ignore_errors(_, method, *arguments):
    try:
        method(*arguments)
    except InstrumentError:
        return


def reset_on_connect(supply, connect):
    identity = connect()
    supply.link.command("*CLS;*RST")
    return identity


def set_peak_level(generator, load, samples, rate_hz):
    load(samples, rate_hz)
    papr_db = 10 * np.log10(np.max(np.abs(samples) ** 2) / np.mean(np.abs(samples) ** 2))
    generator.set_level = lambda level_dbm: type(generator).set_level(generator, level_dbm - papr_db)


def switch_all_channels(supply, set_output, _, on):
    for channel in supply.ratings:
        set_output(channel, on)


def enable_rf_on_level(generator, set_level, level_dbm):
    set_level(level_dbm)
    generator.set_rf(True)


def list_failed_names(results):
    return [result.name for result in results if result.status == "failed"]


def mark_slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


@pytest.mark.parametrize(
    ("role", "method_name", "replacement", "expected_name"),
    [
        ("power_sensor", "measure_power", cache_results, "readings"),
        ("power_sensor", "measure_power", lambda _, f, t: SensorReading(f(t).power_mw / 1e3), "measured_tone"),
        mark_slow("power_sensor", "tune", ignore_errors, "sensor_range"),
        mark_slow("power_sensor", "__init__", lambda self, f, c: f(c) or (self.connect() and None), "construction"),
        mark_slow("analyzer", "capture", transform_samples(np.conj), "captured_tone"),
        mark_slow("analyzer", "capture", transform_samples(lambda x: x / np.sqrt(2)), "captured_tone"),
        mark_slow("analyzer", "capture", transform_samples(lambda x: x[:-1]), "captures"),
        mark_slow("analyzer", "capture", cache_results, "captures"),
        mark_slow("analyzer", "set_attenuation", lambda _, f, db: f(db - 2), "attenuation"),
        mark_slow("generator", "load", set_peak_level, "output_level"),
        mark_slow("generator", "rf_is_on", lambda *_: False, "state_query"),
        mark_slow("generator", "tune", ignore_errors, "rejected_settings"),
        mark_slow("generator", "bandwidth_hz", lambda _, f, rate_hz: 0.68 * rate_hz, "bandwidth"),
        mark_slow("supply", "connect", reset_on_connect, "shutdown"),
        mark_slow("supply", "set_output", switch_all_channels, "outputs"),
        mark_slow("supply", "set_current_limit", ignore_errors, "rejected_settings"),
        mark_slow("supply", "measure_voltage", lambda _, f, channel: -f(channel), "outputs"),
    ],
)
def test_run_contract_catches_faulty_driver(role, method_name, replacement, expected_name, run_simulated_contract):
    driver_class = derive_driver(role, method_name, replacement)
    results = run_simulated_contract(role, BASES[role][0], driver_class, timeout_s=2.0)
    assert expected_name in list_failed_names(results)


@pytest.mark.parametrize(("role", "method_name"), [("generator", "set_rf"), ("supply", "set_output")])
def test_run_contract_switches_nothing_without_consent(role, method_name):
    calls = []
    driver_class = derive_driver(role, method_name, lambda *arguments: calls.append(arguments))
    with create_bench(role, BASES[role][0]) as bench:
        options = ContractOptions(measure_output_dbm=lambda: 0.0)
        results = run_contract(driver_class, create_connection(bench, role), options)
    assert calls == []
    assert [result.status for result in results if result.status != "passed"] == ["skipped"] * 2


def test_run_contract_stops_and_disables_output_that_driver_enables_without_request():
    driver_class = derive_driver("generator", "set_level", enable_rf_on_level)
    with create_bench("generator", "smu200a") as bench:
        results = run_contract(driver_class, create_connection(bench, "generator"))
        assert not bench.state.rf_on
    assert list_failed_names(results) == [result.name for result in results[-2:]] == ["configuration", "outputs_off"]


def test_run_contract_disables_output_after_keyboard_interrupt():
    def interrupt():
        raise KeyboardInterrupt

    options = ContractOptions(may_enable_outputs=True, measure_output_dbm=interrupt)
    with create_bench("generator", "smu200a") as bench:
        with pytest.raises(KeyboardInterrupt):
            run_contract(GENERATORS["smu200a"], create_connection(bench, "generator"), options)
        assert not bench.state.rf_on


@pytest.mark.parametrize("role", ["generator", "supply"])
def test_run_contract_leaves_live_bench_unchanged(role):
    with SimulatedBench(BenchConfig(live=True)) as bench:
        state = bench.state
        results = run_contract(BASES[role][1], create_connection(bench, role), ContractOptions(may_enable_outputs=True))
        assert bench.state == state
    assert [(result.name, result.status) for result in results] == [("outputs_off", "failed")]
