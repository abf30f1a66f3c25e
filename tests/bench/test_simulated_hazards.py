"""Runs through the real drivers with a generator outage under drive, a rippled input path and a failed restore."""

import contextlib
import threading

import numpy as np
import pytest

import labdpd
from labdpd.bench.codes import BenchCode
from labdpd.bench.lifecycle import activate_bench
from labdpd.bench.safety.signal_handlers import SignalHandler
from labdpd.core.events import CaptureAcquired
from labdpd_instruments.codes import InstrumentCode
from labdpd_instruments.errors import LinkError
from labdpd_instruments.link import Link
from labdpd_sim.faults import Fault, FaultSchedule
from tests.sim.support import ScpiClient
from tests.support.fake_instruments import TUNING, generate_waveform
from tests.support.runs import BASELINE_ONLY, is_powered_off, list_codes
from tests.support.simulator_config import override_bench_config


@pytest.fixture(autouse=True)
def no_supervisor(monkeypatch):
    for module in ("labdpd.procedures.runner", "labdpd.api.bench"):
        monkeypatch.setattr(f"{module}.Supervisor", lambda *arguments: None)


@pytest.mark.parametrize("roles", [["generator"], ["generator", "supply"]])
@pytest.mark.slow
def test_outage_under_drive_causes_no_violation(roles, start_fast_bench, monkeypatch):
    bench = start_fast_bench(BASELINE_ONLY | {"bench.reconnect_timeout": "10 s"})
    timer = threading.Timer(3.0, lambda: None)
    trigger_fault = FaultSchedule.trigger_fault

    def drop_during_outage(schedule, fault_type, role=None, exchange=0):
        if fault_type == "dropped_link" and role in roles and timer.is_alive():
            return Fault(kind="dropped_link", instrument=role)
        return trigger_fault(schedule, fault_type, role, exchange)

    def start_outage(event):
        if isinstance(event, CaptureAcquired) and timer.ident is None:
            timer.start()

    monkeypatch.setattr(FaultSchedule, "trigger_fault", drop_during_outage)
    run = bench.run(on_event=start_outage)
    assert bench.simulator.safety_violations == []
    assert (run.status, run.manifest.usage_counts["point_repeats"]) == ("passed", 1), run.error
    assert is_powered_off(bench)


def test_failed_gain_check_removes_bias_without_waiting_for_generator(create_fake_bench):
    fake = create_fake_bench()
    controller = fake.create_controller()
    fake.output_loss_db = 20.0
    fake.inject_failure("generator", "set_rf", (False,))
    with pytest.raises(labdpd.BenchFault) as raised, activate_bench(controller, SignalHandler()):  # noqa: PT012
        controller.configure_point(fake.setup, TUNING)
        controller.prepare_output(31.0, 10.0)
        start_s = fake.clock.time_s
        controller.level_output_power(generate_waveform(), 31.0)
    assert raised.value.code == BenchCode.GAIN_TOO_HIGH
    assert not fake.drain.is_on
    assert fake.clock.time_s - start_s < 2


def test_leveling_pulse_keeps_peak_limit_on_rippled_input_path(start_fast_bench, monkeypatch, tmp_path):
    path = tmp_path / "input.s2p"
    offsets_mhz = np.arange(-15, 15.5, 0.5)
    s21_db = -3 - np.minimum(0.5 * offsets_mhz**2, 2)  # the lowest loss is at the carrier
    lines = [f"{850 + offset} -40 0 {db} 0 {db} 0 -40 0" for offset, db in zip(offsets_mhz, s21_db, strict=True)]
    path.write_text("\n".join(["# MHz S DB R 50", *lines]))
    override_bench_config(monkeypatch, generator_behavior={"alc_auto_holds": True})
    bench = start_fast_bench({"bench.input_loss": str(path), "amplifier.max_input_peak": "-14 dBm"})
    with labdpd.open_bench(bench.setup, overrides=bench.overrides) as session:
        samples = session.stimulus.samples
        for relative_peak in (0.9, 0.98, 1.0):
            session.amplify(samples * relative_peak * session.max_peak / np.abs(samples).max())
    assert -14.5 < bench.simulator.highest_input_peak_dbm <= -14


@pytest.mark.parametrize(("role", "earlier_command"), [("generator", "CORR:STAT ON"), ("analyzer", "CAL:AUTO ON")])
def test_failed_restore_becomes_diagnostic(role, earlier_command, start_fast_bench, monkeypatch):
    bench = start_fast_bench(BASELINE_ONLY)
    with contextlib.closing(ScpiClient(bench.simulator.addresses[role])) as client:
        client.execute(earlier_command)
    header, write = earlier_command.split()[0], Link.write

    def fail_restore(link, command, *arguments, **options):
        if command.endswith((f"{header} 1", f"{header} ON")):
            raise LinkError("The link is lost.")
        write(link, command, *arguments, **options)

    monkeypatch.setattr(Link, "write", fail_restore)
    run = bench.run()
    assert run.status == "passed"
    assert list_codes(run.diagnostics) == [InstrumentCode.RF_SETTING_NOT_RESTORED]
    assert header in run.diagnostics[0].message
