"""The time of each feature that needs no bench, on a short and a long signal."""

from collections.abc import Callable
from pathlib import Path

import labdpd
from benchmarks.markdown_table import print_header, print_row
from benchmarks.timing import format_duration, measure_time_s, run_cli
from labdpd.metrics.diagnosis.capture import diagnose_capture
from labdpd.signals.cfr import reduce_crest_factor
from labdpd.signals.nr.demodulation import demodulate
from labdpd_sim.direct import DirectBench
from tests.support.amplifiers import LINEARIZE_OPTIONS, SAMPLE_RATE_HZ, generate_nr_signal

SAMPLE_COUNTS = (46_080, 921_600)  # one slot and one frame of the NR signal
RUN_COUNT = 3
AMPLIFIER_NAME = "doherty"
DRIVE_RMS = 0.1
TARGET_PAPR_DB = 8.5
MAX_COEFFICIENTS = 50  # of the model that `model(x)` and `export_model` use


def create_tasks(sample_count: int, output_directory: Path) -> dict[str, Callable[[], object]]:
    """Return a function per feature. Call them in order: `labdpd fit` writes the model that later commands read."""
    duration_s = sample_count / SAMPLE_RATE_HZ
    signal = generate_nr_signal(seed=3, duration_s=duration_s)
    x = DRIVE_RMS * signal.samples
    y = DirectBench(AMPLIFIER_NAME, SAMPLE_RATE_HZ)(x)
    aligned_y = labdpd.align(x, y).samples
    model = labdpd.fit(x, aligned_y, max_coefficients=MAX_COEFFICIENTS)

    x_path = output_directory / "x.wv"
    y_path = output_directory / "y.iq.tar"
    model_path = output_directory / "dpd.json"
    export_directory = output_directory / "fpga"
    labdpd.write(x_path, labdpd.Waveform(x, SAMPLE_RATE_HZ))
    labdpd.write(y_path, labdpd.Waveform(y, SAMPLE_RATE_HZ))
    return {
        "NR signal generation": lambda: generate_nr_signal(seed=4, duration_s=duration_s),
        "Crest factor reduction": lambda: reduce_crest_factor(x, SAMPLE_RATE_HZ, signal.channel_plan, TARGET_PAPR_DB),
        "`align`": lambda: labdpd.align(x, y),
        "Capture diagnosis": lambda: diagnose_capture(x, y),
        "NR demodulation and EVM": lambda: demodulate(signal, aligned_y),
        "`read`, .wv": lambda: labdpd.read(x_path),
        "`read`, iq-tar": lambda: labdpd.read(y_path),
        "`fit`": lambda: labdpd.fit(x, aligned_y),
        "`model(x)`": lambda: model(x),
        "`linearize`, including the simulated amplifier": lambda: labdpd.linearize(
            DirectBench(AMPLIFIER_NAME, SAMPLE_RATE_HZ), x, **LINEARIZE_OPTIONS
        ),
        "`export_model`": lambda: labdpd.export_model(model, export_directory),
        "`labdpd analyze`": lambda: run_cli("analyze", x_path, y_path),
        "`labdpd fit`": lambda: run_cli("fit", x_path, y_path, "--out", model_path),
        "`labdpd apply`": lambda: run_cli("apply", model_path, x_path, "--out", output_directory / "drive.wv"),
        "`labdpd export`": lambda: run_cli("export", model_path, "--out", export_directory),
    }


def benchmark_features(output_directory: Path) -> None:
    """Print the time of each feature for each of `SAMPLE_COUNTS`. Temporary files go to `output_directory`."""
    durations_by_feature: dict[str, list[float]] = {}
    for sample_count in SAMPLE_COUNTS:
        for feature, task in create_tasks(sample_count, output_directory).items():
            durations_by_feature.setdefault(feature, []).append(measure_time_s(task, RUN_COUNT))
    print_header("Feature", *(f"{sample_count:,} samples" for sample_count in SAMPLE_COUNTS))
    for feature, durations_s in durations_by_feature.items():
        print_row(feature, *map(format_duration, durations_s))
