import numpy as np
import pytest

from labdpd.metrics.error_budget import ErrorBudget, ErrorCause, compute_error_budget

SAMPLE_COUNT = 40_000


@pytest.fixture
def x(generate_noise):
    return generate_noise(SAMPLE_COUNT, 0.2)


@pytest.mark.parametrize("cause", ErrorCause)
def test_compute_error_budget_identifies_injected_cause(cause, x, generate_noise, generate_tone):
    y = {
        ErrorCause.NOISE: x + 0.01 * generate_noise(SAMPLE_COUNT),
        ErrorCause.SATURATION: x / np.maximum(abs(x) / 1.8, 1),
        ErrorCause.BANDWIDTH: x + 0.01 * generate_noise(SAMPLE_COUNT, 0.08) * generate_tone(42, SAMPLE_COUNT),
        ErrorCause.DRIFT: x * np.linspace(0.97, 1.03, SAMPLE_COUNT),
        ErrorCause.MODEL: x * (1 - 0.02 * abs(x) ** 2),
        ErrorCause.PHASE_NOISE: x * np.exp(0.02j * np.sqrt(2) * generate_noise(SAMPLE_COUNT, 0.001).real),
        ErrorCause.SPUR: x + 0.01 * generate_tone(23.456, SAMPLE_COUNT),
        ErrorCause.FREQUENCY_RESPONSE: x + 0.02 * np.roll(x, 15),
        ErrorCause.IQ_IMBALANCE: x + 0.01 * x.conj(),
        ErrorCause.DC_OFFSET: x + 0.01,
    }[cause]
    budget = compute_error_budget(x, y + 1e-4 * generate_noise(SAMPLE_COUNT), sample_rate_hz=100e6, passband_hz=68e6)
    assert budget.cause == cause
    assert budget.shares_db[cause] == pytest.approx(budget.nmse_db, abs=1.5)


def test_compute_error_budget_measures_colored_noise_from_repeat(x, generate_noise):
    distorted = x * (1 - 0.02 * abs(x) ** 2)
    first, second = (distorted + 0.01 * generate_noise(SAMPLE_COUNT, 0.2) for _ in range(2))
    budget = compute_error_budget(x, first, sample_rate_hz=100e6, repeat=5j * second)
    # The average gain is 1 - 0.02 E|x|^4 = 0.96.
    assert budget.shares_db[ErrorCause.NOISE] == pytest.approx(20 * np.log10(0.01 / 0.96), abs=0.2)


def test_compute_error_budget_omits_negligible_causes(x, generate_noise):
    y = x * (1 - 0.02 * abs(x) ** 2) + 1e-4 * generate_noise(SAMPLE_COUNT)
    assert ErrorCause.NOISE not in compute_error_budget(x, y, sample_rate_hz=100e6).shares_db


@pytest.mark.parametrize("cause", ErrorCause)
def test_error_budget_message_gives_total(cause):
    assert "-41.3 dB" in ErrorBudget(-41.3, {cause: -41.4}).message


def test_error_budget_message_gives_every_share():
    message = ErrorBudget(-40.0, {ErrorCause.NOISE: -41.5, ErrorCause.DRIFT: -45.3}).message
    assert message.index("-41.5 dB") < message.index("-45.3 dB")


@pytest.mark.parametrize(("delay", "order"), [(1, 8), (3, 4), (-2, 6), (12, 2), (5, 1)])
def test_compute_error_budget_does_not_call_wideband_distortion_noise(delay, order, generate_noise):
    x = generate_noise(8192, 0.28)
    distortion = (np.roll(x, delay) - x) * abs(np.roll(x, delay)) ** order
    y = x + 0.08 * distortion / distortion.std() + 10 ** (-70 / 20) * generate_noise(len(x))
    budget = compute_error_budget(x, y, sample_rate_hz=100e6)
    assert ErrorCause.NOISE not in budget.shares_db
    assert budget.irreducible_db is None


@pytest.mark.parametrize("has_repeat", [False, True], ids=["single", "repeat"])
@pytest.mark.parametrize("duty_cycle", [0.05, 0.3, 1])
def test_compute_error_budget_separates_random_causes_in_on_period(
    duty_cycle, has_repeat, generate_noise, generate_tone
):
    sample_count = 100_000
    x = generate_noise(sample_count, 0.2) * (np.arange(sample_count) < duty_cycle * sample_count)

    def capture(spur_phase):
        phase = generate_noise(sample_count, 0.003).real
        phase *= 10 ** (-42 / 20) / phase[x != 0].std()
        spur = 10 ** (-47 / 20) * spur_phase * generate_tone(31.1, sample_count)
        return x * np.exp(1j * phase) + spur + 10 ** (-50 / 20) * generate_noise(sample_count)

    budget = compute_error_budget(x, capture(1), sample_rate_hz=100e6, repeat=capture(1j) if has_repeat else None)
    assert budget.cause == ErrorCause.PHASE_NOISE
    assert "Average" not in budget.message
    expected = {ErrorCause.PHASE_NOISE: -42, ErrorCause.SPUR: -47, ErrorCause.NOISE: -50}
    assert {cause: budget.shares_db[cause] for cause in expected} == pytest.approx(expected, abs=1.5)
    assert budget.irreducible_db == pytest.approx(budget.nmse_db, abs=1)


@pytest.mark.parametrize("sample_count", [16, 300, 1100])
def test_compute_error_budget_accepts_short_capture(sample_count, x):
    x = x[:sample_count]
    assert compute_error_budget(x, x * (1 - 0.02 * abs(x) ** 2), sample_rate_hz=100e6).cause == ErrorCause.MODEL


@pytest.mark.parametrize(("cause", "expected"), [(ErrorCause.NOISE, False), (ErrorCause.DRIFT, True)])
def test_error_budget_has_fault_for_any_share_of_a_fault(cause, expected):
    assert ErrorBudget(-40.0, {ErrorCause.MODEL: -40.5, cause: -50.0}).has_fault == expected
