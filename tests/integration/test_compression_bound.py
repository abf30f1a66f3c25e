import numpy as np
import pytest

from labdpd.core.events import CaptureAcquired, PointStarted
from labdpd_sim.direct import DirectBench
from tests.support.runs import BASELINE_ONLY, POWER_SWEEP_KEY


def compute_gain_db(truth):
    return 20 * np.log10(np.linalg.norm(truth.output_samples) / np.linalg.norm(truth.input_samples))


@pytest.mark.slow
@pytest.mark.parametrize("amplifier", ["classj", "doherty"])
def test_sweep_beyond_saturation_stays_within_true_compression_bound(amplifier, start_fast_bench):
    overrides = {POWER_SWEEP_KEY: ["44 dBm", "43 dBm", "39 dBm"], "measurement.reference_every": 0}
    bench = start_fast_bench(
        BASELINE_ONLY | overrides | {"simulation.amplifier": amplifier, "signal.crest_factor": "4 dB"}
    )
    gains_by_point = []

    def record_gain(event):
        if isinstance(event, PointStarted):
            gains_by_point.append([])
        elif isinstance(event, CaptureAcquired):
            gains_by_point[-1].append(compute_gain_db(bench.simulator.compute_truth()))

    run = bench.run(on_event=record_gain)

    small_signal_gain_db = compute_gain_db(DirectBench(amplifier, 23.04e6).compute_truth(np.full(64, 1e-3)))
    assert [row.is_unreachable for row in run.result_rows] == [True, True, False]
    assert 6.0 < small_signal_gain_db - min(gains_by_point[0]) < 6.7
    assert gains_by_point[1] == []
