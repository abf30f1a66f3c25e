import numpy as np
import pytest

import labdpd
from labdpd.metrics.acpr import compute_acpr
from labdpd.metrics.am_am import compute_compression_db
from labdpd.metrics.nmse import compute_nmse_db
from labdpd.signals.nr.demodulation import demodulate
from labdpd_sim.direct import DirectBench
from tests.support.amplifiers import LINEARIZE_OPTIONS, SAMPLE_RATE_HZ, generate_nr_signal, scale_to_output_power


@pytest.mark.parametrize("seed", range(1, 9))
def test_class_j_keeps_its_calibration_without_dpd(seed):
    """The model was fitted to these published values, so this detects regressions and does not validate the model."""
    signal = generate_nr_signal(seed)
    bench = DirectBench("classj", SAMPLE_RATE_HZ, seed=seed)
    output = labdpd.align(signal.samples, bench(scale_to_output_power(bench, signal.samples, 31))).samples
    acpr = compute_acpr(output, SAMPLE_RATE_HZ, signal.channel_plan, periodic=True)
    assert compute_nmse_db(signal.samples, output) == pytest.approx(-19.5, abs=0.7)
    assert (acpr.lower_dbc, acpr.upper_dbc) == pytest.approx((-29.1, -27.0), abs=0.7)
    assert demodulate(signal, output).evm_percent == pytest.approx(8.6, abs=0.7)
    assert compute_compression_db(signal.samples, output) == pytest.approx(3.5, abs=0.5)


def test_class_j_memory_limits_memoryless_dpd_to_45_dbc():
    bench = DirectBench("classj", SAMPLE_RATE_HZ)
    drive = scale_to_output_power(bench, generate_nr_signal(1).samples, 31)
    result = labdpd.linearize(bench, drive, terms=labdpd.gmp(9, 0), selection="ls", **LINEARIZE_OPTIONS)
    assert -45 < min(min(iteration.acpr_lower_dbc, iteration.acpr_upper_dbc) for iteration in result.history) < -40


def test_direct_bench_captures_have_snr_of_55_db():
    bench = DirectBench("classj", SAMPLE_RATE_HZ)
    drive = 0.1 * generate_nr_signal(1).samples
    first, second = bench(drive), bench(drive)
    # The difference contains the noise of both captures.
    nmse_db = compute_nmse_db(first, labdpd.align(first, second, periodic=True).samples)
    assert nmse_db == pytest.approx(-55 + 10 * np.log10(2), abs=0.2)
