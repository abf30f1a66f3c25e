"""The failure handling of `Bench`. tests/api/test_bench.py tests it against the simulator."""

from contextlib import suppress
from dataclasses import replace
from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np
import pytest

from labdpd.bench.bench import Bench
from labdpd.bench.codes import BenchCode
from labdpd.bench.safety.signal_handlers import SignalHandler
from labdpd.core.errors import BenchFault, InputError, PowerUnreachableError
from labdpd.core.events import DiagnosticRaised, EventBus
from labdpd.metrics.codes import MetricsCode
from labdpd.signals.channel_plan import ChannelPlan
from labdpd_instruments.codes import InstrumentCode
from tests.support.fake_instruments import TUNING, generate_waveform

DRIVE = generate_waveform(-20)
OPERATIONS = {
    "amplify": lambda bench: bench.amplify(0.9 * DRIVE),
    "level_output_power": lambda bench: bench.level_output_power(DRIVE, 25.0),
    "measure_dc_power": Bench.measure_dc_power,
    "disable_rf": Bench.disable_rf,
}


def create_driven_bench(fake, **callbacks):
    stimulus = SimpleNamespace(sample_rate_hz=TUNING.sample_rate_hz, channel_plan=ChannelPlan(5e6, 4.5e6, 4.5e6))
    stimuli = SimpleNamespace(training=stimulus, validation=stimulus)
    bench = Bench(fake.create_tuned_controller(**callbacks), fake.setup, stimuli, SignalHandler())
    bench.amplify(DRIVE)
    return bench


@pytest.fixture
def bench(fake):
    return create_driven_bench(fake)


def mirror_spectrum(capture):
    return replace(capture, samples=capture.samples.conj())


def test_amplify_returns_aligned_output_at_absolute_level(bench, fake):
    expected = fake.amplifier.amplify(DRIVE)
    np.testing.assert_allclose(bench.amplify(DRIVE), expected, atol=1e-3 * np.abs(expected).max())


def test_amplify_corrects_and_reports_mirrored_capture(bench, fake):
    fake.analyzer.capture_hooks = [mirror_spectrum]
    expected = fake.amplifier.amplify(DRIVE)
    np.testing.assert_allclose(bench.amplify(DRIVE), expected, atol=1e-3 * np.abs(expected).max())
    assert [diagnostic.code for diagnostic in bench.diagnostics] == [MetricsCode.MIRRORED_SPECTRUM]


def test_disable_rf_keeps_bias(bench, fake):
    bench.disable_rf()
    assert not fake.generator.is_rf_on
    assert bench.bias_point.gate_v == fake.gate_v
    assert bench.measure_dc_power().power_w == pytest.approx(28 * 0.05, rel=0.015)
    assert bench.passband_hz == 0.8 * TUNING.sample_rate_hz


@pytest.mark.parametrize(
    "drive",
    [DRIVE[:100], np.tile(DRIVE, 3), 0 * DRIVE, np.nan * DRIVE, DRIVE.reshape(2, -1)],
    ids=["short", "long", "zero", "NaN", "matrix"],
)
def test_amplify_rejects_invalid_drive_without_io(drive, bench, fake):
    fake.analyzer.max_capture_length = 20_000
    fake.commands.clear()
    with pytest.raises(InputError):
        bench.amplify(drive)
    assert fake.commands == []
    assert bench.hardware_state is None


@pytest.mark.parametrize("output_power_dbm", [45.0, np.nan, -np.inf])
def test_level_output_power_rejects_invalid_target_without_io(output_power_dbm, bench, fake):
    fake.commands.clear()
    with pytest.raises(InputError, match="output_power_dbm"):
        bench.level_output_power(DRIVE, output_power_dbm)
    assert fake.commands == []


def test_bench_remains_usable_after_unreachable_power(bench):
    with pytest.raises(PowerUnreachableError):
        bench.level_output_power(DRIVE, 44.0)
    assert bench.level_output_power(DRIVE, 31.0).capture.power_dbm == pytest.approx(31.0, abs=0.045)


@pytest.mark.parametrize("name", OPERATIONS)
def test_bench_shuts_down_at_once_after_instrument_error(name, bench, fake):
    fake.inject_failure("supply" if name == "measure_dc_power" else "generator", count=1)
    with pytest.raises(BenchFault) as raised:
        OPERATIONS[name](bench)
    assert raised.value.code == InstrumentCode.LINK_ERROR
    assert bench.hardware_state.is_safe
    assert fake.is_off


@pytest.mark.parametrize("name", OPERATIONS)
@pytest.mark.parametrize("error_type", [ZeroDivisionError, KeyboardInterrupt])
def test_bench_is_closed_after_exception_in_predistorter(error_type, name, bench, fake):
    with pytest.raises(error_type):
        bench.level_output_power(DRIVE, 31.0, predistorter=Mock(side_effect=error_type))
    assert fake.is_off
    fake.commands.clear()
    with pytest.raises(BenchFault) as raised:
        OPERATIONS[name](bench)
    assert raised.value.code == BenchCode.BENCH_CLOSED
    assert fake.commands == []


def test_bench_reports_incomplete_shutdown_after_fault(bench, fake):
    fake.inject_failure("supply")
    with pytest.raises(BenchFault):
        bench.amplify(DRIVE)
    assert not bench.hardware_state.is_safe
    assert [(item.code, item.severity) for item in bench.diagnostics] == [(BenchCode.SHUTDOWN_INCOMPLETE, "error")]


def test_level_output_power_keeps_rf_off_when_predistorter_suppresses_fault(bench, fake):
    def predistort_with_feedback(signal):
        fake.inject_failure("analyzer", count=1)
        with suppress(BenchFault):
            bench.amplify(signal)
        return signal.conj()

    with pytest.raises(BenchFault) as raised:
        bench.level_output_power(DRIVE, 31.0, predistorter=predistort_with_feedback)
    assert raised.value.code == BenchCode.BENCH_CLOSED
    assert fake.is_off


def test_amplify_shuts_down_after_exception_during_alignment(fake):
    def interrupt_on_diagnostic(event):
        if isinstance(event, DiagnosticRaised):
            raise KeyboardInterrupt

    bench = create_driven_bench(fake, events=EventBus(interrupt_on_diagnostic))
    fake.analyzer.capture_hooks = [mirror_spectrum]
    with pytest.raises(KeyboardInterrupt):
        bench.amplify(DRIVE)
    assert fake.is_off
