from dataclasses import replace

from labdpd.bench.calibration.probe import list_offsets_hz
from labdpd.bench.tuning import Tuning
from labdpd.signals.channel_plan import ChannelPlan
from labdpd.signals.tones import generate_tones


def test_tuning_of_narrow_signal_needs_few_calibration_captures():
    stimulus = replace(generate_tones(None, 23.04e6, 4096), channel_plan=ChannelPlan(5e6, 2e3))
    tuning = Tuning.from_stimulus(stimulus, 850e6)
    assert len(list_offsets_hz(tuning.signal_band, tuning.span_hz, 20e6)) <= 11
