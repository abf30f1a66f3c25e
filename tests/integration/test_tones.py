import numpy as np
import pytest

import labdpd
from labdpd.config.issues import SetupError
from labdpd.signals.codes import SignalsCode
from tests.support.runs import BASELINE_ONLY, list_codes
from tests.support.setups import FAST_RUN_OVERRIDES
from tests.support.tones import UNMODULATED_SIGNALS

TARGET_DBM = 36.0


def compute_power_dbm(samples):
    return 10 * np.log10(np.mean(np.abs(samples) ** 2))


def write_signal(directory, samples):
    np.save(directory / "signal.npy", samples)
    return {"signal.file": directory / "signal.npy"}


@pytest.mark.parametrize(
    ("start_run", "name", "overrides"),
    [(labdpd.run, "cw", BASELINE_ONLY), (labdpd.run, "aperiodic tone", {}), (labdpd.track_drift, "fm", {})],
)
def test_unmodulated_file_is_refused_before_any_instrument_is_used(start_run, name, overrides, tmp_path):
    overrides = FAST_RUN_OVERRIDES | overrides | write_signal(tmp_path, UNMODULATED_SIGNALS[name])
    with pytest.raises(SetupError) as caught:
        start_run("classj", simulate=True, overrides=overrides, out=tmp_path / "run")
    assert list_codes(caught.value.issues) == [SignalsCode.UNMODULATED_SIGNAL]
    assert not (tmp_path / "run").exists()


@pytest.mark.slow
@pytest.mark.parametrize(
    "signal",
    [{"signal.standard": "cw"}, {"signal.standard": "two-tone", "signal.tone_spacing": "1 MHz"}, "cw", "tone", "fm"],
    ids=str,
)
def test_open_bench_levels_and_amplifies_tones(signal, start_fast_bench, tmp_path):
    overrides = write_signal(tmp_path, UNMODULATED_SIGNALS[signal]) if isinstance(signal, str) else signal
    simulated = start_fast_bench(overrides | {"bench.averages": 4})
    with labdpd.open_bench("classj", overrides=simulated.overrides) as bench:
        drive = bench.level_output_power(bench.stimulus.samples, TARGET_DBM).drive
        output = bench.amplify(drive)
        truth = simulated.simulator.compute_truth().output_samples

    assert compute_power_dbm(truth) == pytest.approx(TARGET_DBM, abs=0.1)
    assert compute_power_dbm(output) == pytest.approx(compute_power_dbm(truth), abs=0.1)
    assert np.vdot(drive, output).real > 0.99 * np.linalg.norm(drive) * np.linalg.norm(output)
    lines, true_lines = (np.sort(np.abs(np.fft.fft(item)) / len(item))[::-1][:4] for item in (output, truth))
    np.testing.assert_allclose(lines, true_lines, rtol=0.05, atol=1e-3 * true_lines[0])
