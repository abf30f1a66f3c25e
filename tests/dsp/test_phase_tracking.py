import numpy as np

from labdpd.dsp.phase_tracking import measure_block_errors, remove_relative_phase, select_stiffness
from tests.dsp.reference_signals import generate_noise, generate_phase_noise

TEMPLATE = generate_noise(16_384, 0.2)


def test_select_stiffness_widens_bandwidth_with_phase_noise():
    noise = 0.01 * generate_noise(16_384, seed=1)
    captures = [TEMPLATE * generate_phase_noise(16_384, rms_deg) + noise for rms_deg in (0, 0.2, 2)]
    clean, weak, strong = (select_stiffness(measure_block_errors(TEMPLATE, capture)) for capture in captures)
    assert clean is None
    assert weak > strong


def test_remove_relative_phase_ignores_slow_error_that_also_affects_amplitude():
    for seed in range(1, 20):
        capture = TEMPLATE * (1 + 0.01 * generate_noise(16_384, 0.004, seed))
        assert remove_relative_phase(TEMPLATE, capture) is capture


def test_measure_block_errors_requires_16_active_blocks():
    assert measure_block_errors(TEMPLATE, TEMPLATE, np.arange(16_384) < 240) is None


def test_measure_block_errors_ignores_subnormal_tail_of_burst():
    burst = TEMPLATE * np.exp(-0.1 * np.maximum(np.arange(16_384) - 4096, 0))
    errors = measure_block_errors(burst, burst + 0.01 * generate_noise(16_384, seed=1))
    assert not errors.weights[300:].any()
    assert select_stiffness(errors) is None
