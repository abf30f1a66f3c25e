from dataclasses import replace

import numpy as np
import pytest

from labdpd.bench.codes import BenchCode
from labdpd.signals.channel_plan import ChannelPlan
from labdpd.signals.stimulus import Stimulus
from tests.support.fake_instruments import TUNING
from tests.support.runs import list_codes

OUTPUT_LOSS_DB = 40


@pytest.fixture
def stimulus(generate_noise):
    samples, rate_hz = generate_noise(32768, 0.18), TUNING.sample_rate_hz
    plan = ChannelPlan(0.2 * rate_hz, 0.18 * rate_hz, 0.18 * rate_hz)
    return Stimulus(
        samples=samples,
        reference=samples,
        sample_rate_hz=rate_hz,
        channel_plan=plan,
        active_mask=np.ones(len(samples), bool),
    )


def add_intermodulation(analyzer, intercept_dbm):
    def distort_capture(capture):
        intercept_mw = 10 ** ((intercept_dbm + analyzer.attenuation_db) / 10)
        return replace(capture, samples=capture.samples * (1 - np.abs(capture.samples) ** 2 / intercept_mw))

    analyzer.capture_hooks = [distort_capture] * 100


def run_attenuation_step(fake, stimulus):
    """Return the controller, the tested capture, and whether the attenuation was raised."""
    controller = fake.create_tuned_controller()
    capture = controller.level_output_power(stimulus.samples, 31.0).capture
    return controller, capture, controller.adjust_attenuation(stimulus.channel_plan, [capture])


@pytest.mark.parametrize("intercept_dbm", [-3, 3])
def test_attenuation_step_measures_intercept_and_raises_attenuation(intercept_dbm, fake, stimulus):
    fake.analyzer.noise_dbm = -70.0
    add_intermodulation(fake.analyzer, intercept_dbm)

    controller, capture, is_raised = run_attenuation_step(fake, stimulus)

    expected_dbm = intercept_dbm + capture.attenuation_db + OUTPUT_LOSS_DB
    assert controller.get_analyzer_intercept_dbm(capture) == pytest.approx(expected_dbm, abs=0.5)
    assert is_raised
    assert list_codes(controller.events.diagnostics) == [BenchCode.ANALYZER_INTERMODULATION]
    # A Gaussian signal has an in-band distortion of 4 / 3 (P / TOI)^2, and the in-band noise is -68.4 dBc.
    distortion_dbc = 1.25 + 2 * (31 - OUTPUT_LOSS_DB - intercept_dbm - fake.analyzer.attenuation_db)
    assert distortion_dbc == pytest.approx(-68.4 - 12, abs=3)
    raised_db = fake.analyzer.attenuation_db
    controller.level_output_power(stimulus.samples, 34.0)
    assert fake.analyzer.attenuation_db == pytest.approx(raised_db + 3)


def test_attenuation_step_keeps_fixed_attenuation(create_fake_bench, stimulus):
    fake = create_fake_bench({"bench.analyzer.attenuation": "20 dB"})
    add_intermodulation(fake.analyzer, -10)

    controller, _, is_raised = run_attenuation_step(fake, stimulus)

    assert (is_raised, fake.analyzer.attenuation_db) == (False, 20)
    assert list_codes(controller.events.diagnostics) == [BenchCode.ANALYZER_INTERMODULATION]


def test_attenuation_step_keeps_attenuation_when_intermodulation_is_below_noise(fake, stimulus):
    fake.analyzer.noise_dbm = -70.0
    add_intermodulation(fake.analyzer, 11)

    controller, capture, is_raised = run_attenuation_step(fake, stimulus)

    assert (is_raised, fake.analyzer.attenuation_db, controller.events.diagnostics) == (
        False,
        capture.attenuation_db,
        [],
    )
    assert controller.get_analyzer_intercept_dbm(capture) is not None


@pytest.mark.parametrize(
    "analyzer_state",
    [{}, {"noise_dbm": -30.0}, {"max_attenuation_db": 20.0}],
    ids=["linear analyzer", "low SNR", "maximum attenuation"],
)
def test_attenuation_step_reports_nothing_without_evidence(analyzer_state, fake, stimulus):
    vars(fake.analyzer).update(analyzer_state)

    controller, capture, is_raised = run_attenuation_step(fake, stimulus)

    assert (is_raised, fake.analyzer.attenuation_db, controller.events.diagnostics) == (
        False,
        capture.attenuation_db,
        [],
    )
    assert controller.get_analyzer_intercept_dbm(capture) is None


def test_attenuation_step_ignores_constant_envelope(fake, stimulus):
    tone = replace(stimulus, samples=np.ones(len(stimulus.samples), complex))

    def scale_noise_with_attenuation(capture):
        carrier = capture.samples.mean()
        noise_gain = 10 ** (fake.analyzer.attenuation_db / 20)
        return replace(capture, samples=carrier + noise_gain * (capture.samples - carrier))

    fake.analyzer.capture_hooks = [scale_noise_with_attenuation] * 100

    controller, capture, is_raised = run_attenuation_step(fake, tone)

    assert (is_raised, controller.get_analyzer_intercept_dbm(capture)) == (False, None)
