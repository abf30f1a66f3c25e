from dataclasses import replace

import numpy as np
import pytest

from labdpd.report.plots.signal import (
    ConstellationTrace,
    SignalTrace,
    plot_am_curves,
    plot_ccdf,
    plot_constellation,
    plot_spectra,
)
from labdpd.signals.channel_plan import ChannelPlan


def create_trace(reference, output):
    return SignalTrace(
        label="Output",
        color="blue",
        reference=reference,
        output=output,
        sample_rate_hz=100e6,
        channel_plan=ChannelPlan(20e6, 18e6),
    )


@pytest.fixture
def noisy_trace(generate_noise):
    reference = generate_noise(20_000, 0.2)
    return create_trace(reference, 3j * (reference + 0.01 * generate_noise(20_000, 0.2)))


def test_plot_spectra_normalizes_to_in_band_level(noisy_trace):
    levels_db = []
    for axes in plot_spectra([noisy_trace]).panels:
        frequency_mhz, level_db = axes.lines[0].get_data()
        levels_db.append(np.mean(level_db[np.abs(frequency_mhz) < 9]))
    assert levels_db == pytest.approx([0, -40], abs=0.3)


def test_plot_spectra_shades_adjacent_channels(noisy_trace):
    patches = plot_spectra([noisy_trace]).panels[0].patches
    assert [(patch.get_x(), patch.get_width()) for patch in patches] == [(-29.54, 19.08), (10.46, 19.08)]


def test_plot_spectra_shades_nothing_when_channel_plans_differ(noisy_trace):
    traces = [noisy_trace, replace(noisy_trace, channel_plan=ChannelPlan(5e6, 4e6))]
    assert not plot_spectra(traces).panels[0].patches


def test_plot_am_curves_shows_known_gain_and_phase_slopes():
    reference = np.linspace(0, 1, 1000).astype(complex)
    output = reference * 10 ** (-2 * reference / 20) * np.exp(1j * np.radians(10 * reference.real))
    panels = plot_am_curves([create_trace(reference, output)]).panels
    assert [np.polyfit(*axes.lines[0].get_data(), 1)[0] for axes in panels] == pytest.approx([-2, 10])


def test_plot_am_curves_keeps_every_peak_when_decimating(generate_noise):
    reference = generate_noise(100_000)
    amplitude = plot_am_curves([create_trace(reference, reference)]).panels[0].lines[0].get_xdata()
    assert len(amplitude) < 7000
    assert np.sum(amplitude > 0.75) == np.sum(np.abs(reference) > 0.75 * np.abs(reference).max())


def test_plot_constellation_draws_baselines_first():
    dpd_trace = ConstellationTrace(label="DPD", color="blue", symbols=np.array([1 + 1j]))
    (axes,) = plot_constellation([dpd_trace, replace(dpd_trace, label="Baseline", is_baseline=True)]).panels
    assert [line.get_label() for line in axes.lines] == ["Baseline", "DPD"]


def test_plot_ccdf_draws_each_distinct_reference_once(generate_noise):
    references = [generate_noise(100), generate_noise(200)]
    (axes,) = plot_ccdf([create_trace(reference.copy(), reference) for reference in references * 2]).panels
    assert [line.get_linestyle() for line in axes.lines] == ["-"] * 4 + [":"] * 2
