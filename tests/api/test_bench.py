"""The public bench API against the simulator, as a user calls it."""

import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from unittest.mock import Mock

import numpy as np
import pytest

import labdpd
from labdpd.bench.codes import BenchCode
from labdpd.core.events import BiasApplied, ManualBiasConfirmed
from labdpd_sim.physics.amplifiers import AMPLIFIERS, OperatingConditions
from labdpd_sim.physics.converters import reconstruct_signal
from tests.support.fake_instruments import MANUAL_BIAS_OVERRIDES, generate_waveform, measure_power_dbm
from tests.support.setups import FAST_RUN_OVERRIDES


@pytest.fixture
def served(start_simulated_bench):
    return start_simulated_bench("classj", FAST_RUN_OVERRIDES)


@pytest.fixture
def bench(served):
    with labdpd.open_bench("classj", overrides=served.overrides) as bench:
        yield bench


def is_off(served):
    state = served.simulator.state
    return not (state.rf_on or state.drain_on or state.gate_on)


def compute_true_output(drive, sample_rate_hz):
    """Return the simulated amplifier's noise-free output at nominal bias, band-limited to the sample rate."""
    output = AMPLIFIERS["classj"].amplify(reconstruct_signal(drive, sample_rate_hz), OperatingConditions())
    bin_indices = np.rint(np.fft.fftfreq(len(drive)) * len(drive)).astype(int)
    return np.fft.ifft(output.spectrum[bin_indices].astype(complex), norm="forward")


def measure_acpr_dbc(bench, output):
    acpr = labdpd.metrics.compute_acpr(output, bench.stimulus.sample_rate_hz, bench.stimulus.channel_plan)
    return max(acpr.lower_dbc, acpr.upper_dbc)


def test_open_bench_supports_documented_example():
    with labdpd.open_bench("classj", simulate=True) as bench:
        drive = bench.level_output_power(bench.stimulus.samples, 31.0).drive
        output = bench.amplify(drive)
    assert measure_power_dbm(output) == pytest.approx(31.0, abs=0.05)
    assert -40 < measure_acpr_dbc(bench, output) < -25
    assert bench.hardware_state.is_safe
    assert bench.diagnostics == []


def test_open_bench_applies_bias_with_rf_off_and_shuts_down_on_exit(served):
    events = []
    with labdpd.open_bench("classj", overrides=served.overrides, on_event=events.append) as bench:
        state = served.simulator.state
        assert (state.rf_on, state.drain_v) == (False, pytest.approx(28))
        assert state.gate_v == pytest.approx(bench.bias_point.gate_v)
        assert state.drain_a == pytest.approx(0.05, rel=0.05)
        assert bench.hardware_state is None
    assert [type(event) for event in events] == [BiasApplied]
    assert is_off(served)


@pytest.mark.parametrize("overrides", [{}, {"bench.averages": 4, "bench.input_loss": "6 dB"}], ids=str)
def test_amplify_matches_true_output_in_level_and_is_aligned_to_drive(overrides):
    with labdpd.open_bench("classj", simulate=True, overrides=FAST_RUN_OVERRIDES | overrides) as bench:
        drive = bench.stimulus.samples * 10 ** (-20 / 20)
        output = bench.amplify(drive)
    expected = compute_true_output(drive, bench.stimulus.sample_rate_hz)
    assert output.shape == drive.shape
    assert measure_power_dbm(output) == pytest.approx(measure_power_dbm(expected), abs=0.1)
    # The true output has the amplifier's own delay and phase, so it needs the same alignment.
    aligned_expected = labdpd.align(drive, expected, periodic=True).samples
    aligned_expected *= np.linalg.norm(output) / np.linalg.norm(aligned_expected)
    assert measure_power_dbm(output - aligned_expected) - measure_power_dbm(output) < -45
    cross_spectrum = np.fft.fft(output) * np.fft.fft(drive).conj()
    delays = np.linspace(-2, 2, 81)
    correlation = np.exp(2j * np.pi * np.outer(delays, np.fft.fftfreq(len(drive)))) @ cross_spectrum
    assert delays[np.abs(correlation).argmax()] == pytest.approx(0, abs=0.051)
    assert np.angle(cross_spectrum.sum()) == pytest.approx(0, abs=0.01)


def test_level_output_power_starts_15_db_below_target_that_differs_from_setup(bench, served, monkeypatch):
    output_powers_dbm = []

    def record_output_power(duration_s):
        state = served.simulator.state
        if state.rf_on:
            drive = bench.stimulus.samples * 10 ** (state.level_dbm / 20)
            output_powers_dbm.append(measure_power_dbm(compute_true_output(drive, bench.stimulus.sample_rate_hz)))

    # The bench calls `sleep` after every change of level.
    monkeypatch.setattr(labdpd.CancellationToken, "sleep", lambda _, duration_s, clock: record_output_power(duration_s))
    result = bench.level_output_power(bench.stimulus.samples, 0.0)
    assert output_powers_dbm[0] <= -15
    assert max(output_powers_dbm) < 0.2
    assert result.capture.power_dbm == pytest.approx(0.0, abs=0.045)


@pytest.mark.parametrize("scale", [1e-6, 32767.0])
def test_level_output_power_accepts_any_scale_with_predistorter(scale, bench, served):
    def rotate_peaks(signal):
        return signal * np.exp(1j * np.abs(signal) ** 2)

    result = bench.level_output_power(scale * bench.stimulus.samples, 28.0, predistorter=rotate_peaks)
    true_output = compute_true_output(result.drive, bench.stimulus.sample_rate_hz)
    np.testing.assert_array_equal(result.drive, rotate_peaks(result.signal))
    assert measure_power_dbm(true_output) == pytest.approx(28.0, abs=0.15)
    assert served.simulator.highest_input_peak_dbm < 20 * np.log10(np.abs(result.drive).max()) + 0.5


def test_amplify_rejects_overdrive_before_upload_and_remains_usable(bench, served):
    with pytest.raises(labdpd.DriveLimitError) as raised:
        bench.amplify(0.5 * bench.stimulus.samples)
    assert raised.value.code == BenchCode.PEAK_DRIVE_LIMIT
    assert served.simulator.uploads == 0
    assert measure_power_dbm(bench.amplify(0.1 * bench.stimulus.samples)) == pytest.approx(31, abs=1.5)


def test_amplify_rejects_excessive_average_power(served):
    overrides = served.overrides | {"amplifier.gain_tolerance": "3 dB"}
    with labdpd.open_bench("classj", overrides=overrides) as bench, pytest.raises(labdpd.DriveLimitError) as raised:
        bench.amplify(np.full(8000, 0.8))
    assert raised.value.code == BenchCode.AVERAGE_DRIVE_LIMIT
    assert served.simulator.uploads == 0


def test_amplify_reduces_peak_between_samples(bench, served):
    drive = generate_waveform(-26, length=8000)
    drive[100:102] = 0.95
    bench.amplify(drive)
    assert -3 < served.simulator.highest_input_peak_dbm <= 0


def test_open_bench_shuts_down_when_drive_limit_error_leaves_block(served):
    with (
        pytest.raises(labdpd.DriveLimitError) as raised,
        labdpd.open_bench("classj", overrides=served.overrides) as bench,
    ):
        bench.amplify(0.5 * bench.stimulus.samples)
    assert bench.hardware_state.message in str(raised.value)
    assert is_off(served)


def test_open_bench_shuts_down_after_users_exception(served):
    def measure_and_fail():
        with labdpd.open_bench("classj", overrides=served.overrides) as bench:
            bench.level_output_power(bench.stimulus.samples, 25.0)
            raise ZeroDivisionError(bench)

    with pytest.raises(ZeroDivisionError) as raised:
        measure_and_fail()
    assert raised.value.__notes__ == [raised.value.args[0].hardware_state.message]
    assert is_off(served)


def test_bench_is_shut_down_within_block_after_caught_fault(bench, served):
    drive = bench.level_output_power(bench.stimulus.samples, 25.0).drive
    served.simulator.inject("pulled_cable")
    with pytest.raises(labdpd.BenchFault) as raised:
        bench.amplify(drive)
    assert raised.value.code == BenchCode.GAIN_TOO_LOW
    assert bench.hardware_state.is_safe
    assert is_off(served)


def test_bench_sends_nothing_after_block(served):
    with labdpd.open_bench("classj", overrides=served.overrides) as bench:
        pass
    exchange_counts = [traffic.exchanges for traffic in served.simulator.traffic.values()]
    with pytest.raises(labdpd.BenchFault) as raised:
        bench.amplify(0.1 * bench.stimulus.samples)
    assert raised.value.code == BenchCode.BENCH_CLOSED
    assert [traffic.exchanges for traffic in served.simulator.traffic.values()] == exchange_counts


def test_cancellation_from_other_thread_interrupts_settling_and_shuts_down(served):
    token, has_finished = labdpd.CancellationToken(), threading.Event()

    def cancel_when_rf_is_on():
        while not (served.simulator.state.rf_on or has_finished.wait(0.01)):
            pass
        token.cancel()

    overrides = served.overrides | {"bench.settling": "120 s"}
    start_s = time.monotonic()
    with labdpd.open_bench("classj", overrides=overrides, cancellation=token) as bench, ThreadPoolExecutor(1) as pool:
        pool.submit(cancel_when_rf_is_on)
        try:
            with pytest.raises(labdpd.CancelledError):
                bench.level_output_power(bench.stimulus.samples, 31.0)
        finally:
            has_finished.set()
        assert is_off(served)
    assert time.monotonic() - start_s < 60


def test_linearize_on_bench_improves_acpr_of_validation_stimulus(bench):
    stimulus = bench.stimulus
    baseline = bench.level_output_power(stimulus.samples, 31.0)
    baseline_acpr_dbc = measure_acpr_dbc(bench, bench.amplify(baseline.drive))
    result = labdpd.linearize(
        bench.amplify,
        baseline.drive,
        sample_rate_hz=stimulus.sample_rate_hz,
        bandwidth_hz=stimulus.channel_plan.bandwidth_hz,
        max_peak=bench.max_peak,
        passband_hz=bench.passband_hz,
        periodic=True,
        iterations=2,
        max_coefficients=12,
    )
    predistorter = partial(result.model, periodic=True)
    drive = bench.level_output_power(bench.validation_stimulus.samples, 31.0, predistorter=predistorter).drive
    output = bench.amplify(drive)
    assert measure_power_dbm(output) == pytest.approx(31.0, abs=0.06)
    assert measure_acpr_dbc(bench, output) < min(-55, baseline_acpr_dbc - 15)


def test_open_bench_requires_confirmation_of_manual_bias(start_simulated_bench):
    overrides = start_simulated_bench("classj", FAST_RUN_OVERRIDES | MANUAL_BIAS_OVERRIDES).overrides
    for confirm in (None, lambda question: False):
        with (
            pytest.raises(labdpd.InputError) as raised,
            labdpd.open_bench("classj", overrides=overrides, confirm=confirm),
        ):
            pytest.fail("The block must not run.")
        assert raised.value.code == BenchCode.MANUAL_BIAS_NOT_CONFIRMED
    with labdpd.open_bench("classj", overrides=overrides, confirm=lambda question: True) as bench:
        assert (bench.bias_point, bench.measure_dc_power()) == (None, None)


def test_open_bench_confirms_manual_bias_itself_in_simulation():
    confirm, events = Mock(), []
    overrides = FAST_RUN_OVERRIDES | MANUAL_BIAS_OVERRIDES
    with labdpd.open_bench("classj", simulate=True, overrides=overrides, confirm=confirm, on_event=events.append):
        assert events == [ManualBiasConfirmed()]
    confirm.assert_not_called()


def test_open_bench_reports_diagnostics_of_stimulus(tmp_path):
    path = tmp_path / "stimulus.npz"
    labdpd.write(path, labdpd.Waveform(generate_waveform(length=16384)[:9000], 23.04e6))
    overrides = {"signal": {"file": str(path), "bandwidth": "5 MHz"}}
    with labdpd.open_bench("classj", simulate=True, overrides=overrides) as bench:
        assert bench.diagnostics


def test_open_bench_rejects_setup_without_addresses():
    with pytest.raises(labdpd.InputError) as raised, labdpd.open_bench("classj"):
        pytest.fail("The block must not run.")
    assert {issue.code for issue in raised.value.issues} == {BenchCode.ADDRESS_MISSING}


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_open_bench_respects_lock_of_open_bench(host, bench, served):
    addresses = {key: value.replace("127.0.0.1", host) for key, value in served.overrides.items() if "address" in key}
    with (
        pytest.raises(labdpd.BenchFault) as raised,
        labdpd.open_bench("classj", overrides=served.overrides | addresses),
    ):
        pytest.fail("The block must not run.")
    assert raised.value.code == BenchCode.BENCH_LOCKED
    assert served.simulator.state.drain_on


def test_shut_down_bench_revokes_open_bench(bench, served):
    assert labdpd.shut_down_bench("classj", overrides=served.overrides | {"dpd.iteratons": 3}).is_safe
    with pytest.raises(labdpd.BenchFault) as raised:
        bench.level_output_power(bench.stimulus.samples, 25.0)
    assert raised.value.code == BenchCode.BENCH_REVOKED
    assert bench.hardware_state.is_safe
    assert (served.simulator.state.rf_on, served.simulator.state.gate_on) == (False, False)


def test_shut_down_bench_switches_only_rf_off_when_bias_wiring_is_invalid(bench, served):
    bench.level_output_power(bench.stimulus.samples, 25.0)
    with pytest.raises(labdpd.InputError):
        labdpd.shut_down_bench("classj", overrides=served.overrides | {"amplifier.drain.channel": "two"})
    state = served.simulator.state
    assert (state.rf_on, state.drain_on, state.gate_on) == (False, True, True)


def test_shut_down_bench_returns_confirmed_state(served):
    state = labdpd.shut_down_bench("classj", overrides=served.overrides)
    assert (state.rf, state.drain, state.gate) == ("off", "off", "off")


def test_serve_simulator_listens_on_port_of_setup_only_when_it_is_free():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = f"TCPIP::127.0.0.1::{listener.getsockname()[1]}::SOCKET"
        overrides = {"bench.supply.address": address}
        with pytest.raises(labdpd.InputError) as raised, labdpd.serve_simulator("classj", overrides=overrides):
            pytest.fail("The block must not run.")
    assert raised.value.code == BenchCode.PORT_UNAVAILABLE
    with labdpd.serve_simulator("classj", overrides=overrides) as simulator:
        assert simulator.addresses["supply"] == address


def test_serve_simulator_rejects_unknown_fault():
    overrides = {"simulation.faults": ["unknown"]}
    with pytest.raises(labdpd.InputError) as raised, labdpd.serve_simulator("classj", overrides=overrides):
        pytest.fail("The block must not run.")
    assert [issue.code for issue in raised.value.issues] == [BenchCode.INVALID_SIMULATION]
