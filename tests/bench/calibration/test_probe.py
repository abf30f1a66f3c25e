"""The probe waveform and the offsets of a calibration."""

import numpy as np
import pytest

from labdpd.bench.calibration.calibrator import PROBE_BACKOFF_DB
from labdpd.bench.calibration.probe import generate_probe, list_offsets_hz
from labdpd.dsp.power import compute_papr_db
from labdpd.signals.channel_plan import Band


@pytest.mark.parametrize("band", [Band(-9e6, 9e6), Band(5e6, 6e6), Band(-25e6, 25e6)])
def test_generate_probe_stays_within_band_and_below_requested_power(band):
    probe = generate_probe(band, 92.16e6)

    frequencies_hz = np.fft.fftfreq(len(probe), 1 / 92.16e6)[np.abs(np.fft.fft(probe)) > 1e-6]
    assert len(frequencies_hz) >= 768
    assert band.low_hz <= frequencies_hz.min() < frequencies_hz.max() <= band.high_hz
    assert compute_papr_db(probe) < PROBE_BACKOFF_DB


def test_generate_probe_respects_maximum_length():
    assert len(generate_probe(Band(-9e6, 9e6), 92.16e6, max_length=5000)) == 4096


@pytest.mark.parametrize(("band", "count"), [(Band(-9e6, 9e6), 7), (Band(-25e6, 25e6), 5), (Band(8e6, 12e6), 17)])
def test_list_offsets_cover_span_with_overlap(band, count):
    offsets_hz = list_offsets_hz(band, span_hz=40e6, bandwidth_hz=73e6)

    assert len(offsets_hz) == count
    assert np.diff(sorted(offsets_hz)).max() <= 0.7 * band.width_hz
    assert band.high_hz - min(offsets_hz) >= 20e6 - 1
    assert band.low_hz - max(offsets_hz) <= -20e6 + 1
