from dataclasses import replace

import numpy as np
import pytest

from labdpd.core.errors import InputError
from labdpd.dsp.power import compute_papr_db
from labdpd.signals.codes import SignalsCode
from labdpd.signals.nr.carrier import get_channel_plan
from labdpd.signals.nr.demodulation import demodulate
from labdpd.signals.nr.generator import build_carrier_frame
from labdpd.signals.nr.random_carriers import generate_random_carriers

SAMPLE_RATE_HZ = 61.44e6
OFFSETS_HZ = (-12.3456e6, 0.0, 5e6)  # the first is not a whole number of cycles per period
PLAN = replace(get_channel_plan(5e6, 30e3), carrier_offsets_hz=OFFSETS_HZ)
FRAME = build_carrier_frame(PLAN, 30e3, SAMPLE_RATE_HZ, 0.5e-3)


def generate(**options):
    return generate_random_carriers(FRAME, "16qam", SAMPLE_RATE_HZ, seed=1, **options)


def test_carriers_are_periodic_independent_and_confined_to_their_channels():
    signal = generate()
    power = np.abs(np.fft.fft(signal.samples)) ** 2
    frequencies_hz = np.fft.fftfreq(len(power), 1 / SAMPLE_RATE_HZ)
    fractions = [power[np.abs(frequencies_hz - offset_hz) < 2.5e6].sum() / power.sum() for offset_hz in OFFSETS_HZ]

    assert fractions == pytest.approx([1 / 3] * 3, rel=0.05)
    assert sum(fractions) == pytest.approx(1, abs=1e-9)
    assert np.max(np.abs(np.corrcoef(signal.grids.reshape(3, -1))) - np.eye(3)) < 0.1
    assert demodulate(signal, signal.samples).evm_percent < 0.05


def test_max_papr_applies_to_sum_of_carriers():
    assert compute_papr_db(generate(max_papr_db=9).samples) <= 9 < compute_papr_db(generate().samples)


def test_min_papr_is_reached_with_valid_constellation_points():
    signal = generate(min_papr_db=12.5)

    assert 12.5 <= compute_papr_db(signal.samples) < 12.8  # a neighbor of the raised sample may end up higher
    np.testing.assert_array_equal(np.abs(signal.grids), np.abs(generate().grids))
    assert demodulate(signal, signal.samples).evm_percent < 0.05


def test_unreachable_max_papr_is_rejected():
    with pytest.raises(InputError) as error:
        generate(max_papr_db=5)
    assert error.value.code == SignalsCode.PAPR_UNREACHABLE
