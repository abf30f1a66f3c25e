"""A simulated run of a test model, with the true ACLR of both rows. As a script, it prints them as JSON."""

import json
import sys

import numpy as np
from scipy import fft, signal

import labdpd
from tests.support.true_emissions import GUARD_DURATION_S, TDD_DUTY_CYCLE, TDD_PERIOD_S
from tests.support.truth_recorder import record_truth

RESOLUTION_HZ = 30e3


def compute_true_aclr_db(truth, row):
    """Return the lower and the upper ACLR of the on-period, from windowed segments that overlap by three quarters.

    Unlike `TrueSpectrum`, it adds no copy of a frame to the peak memory.
    """
    sample_rate_hz, plan = truth.sample_rate_hz, row.channel_plan
    bursts = truth.output_samples[None]
    if row.duty_cycle < 1:
        period_length, guard_length = round(TDD_PERIOD_S * sample_rate_hz), round(GUARD_DURATION_S * sample_rate_hz)
        bursts = bursts.reshape(-1, period_length)[:, guard_length : int(TDD_DUTY_CYCLE * period_length) - guard_length]
    window = signal.get_window("hann", round(sample_rate_hz / RESOLUTION_HZ))
    power = sum(
        np.abs(fft.fft(burst[start : start + len(window)] * window)) ** 2
        for burst in bursts
        for start in range(0, len(burst) - len(window), len(window) // 4)
    )
    frequencies_hz = np.fft.fftfreq(len(window), 1 / sample_rate_hz)

    def integrate_band(center_hz, width_hz):
        return power[np.abs(frequencies_hz - center_hz) <= width_hz / 2].sum()

    return [
        10
        * np.log10(integrate_band(center_hz, plan.occupied_hz) / integrate_band(center_hz + step_hz, plan.adjacent_hz))
        for center_hz, step_hz in zip(
            (min(plan.carrier_offsets_hz), max(plan.carrier_offsets_hz)),
            (-plan.bandwidth_hz, plan.bandwidth_hz),
            strict=True,
        )
    ]


def run_test_model(preset, output_directory, overrides=(), *, report=False):
    """Return the run and its `TruthRecorder`."""
    with record_truth() as recorder:
        run = labdpd.run(
            preset,
            simulate=True,
            out=output_directory,
            overrides=overrides,
            on_event=recorder.record_event,
            report=report,
        )
    assert not recorder.simulator.safety_violations
    return run, recorder


def summarize_run(run, recorder):
    """Return the status, and the reported and the true ACLR of the baseline and of the predistorted row."""
    summary = {"status": run.status}
    for name, row in zip(("baseline", "dpd"), run.result_rows, strict=True):
        summary[name] = {
            "reported_db": [-row.acpr_lower_dbc, -row.acpr_upper_dbc],
            "true_db": compute_true_aclr_db(recorder.compute_truth(row.capture_files[-1]), row),
        }
    return summary


def main():
    """Run with the report, as the command does. The arguments are the preset, the run directory and any overrides."""
    import resource  # POSIX only

    result = run_test_model(sys.argv[1], sys.argv[2], sys.argv[3:], report=True)
    # Linux gives KiB, and macOS bytes.
    peak_bytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    json.dump(summarize_run(*result) | {"peak_memory_bytes": peak_bytes}, sys.stdout)


if __name__ == "__main__":
    main()
