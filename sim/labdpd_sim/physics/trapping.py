"""Charge trapping in a GaN transistor, as a gain that follows the recent peaks of the output envelope."""

import math

import numpy as np

from labdpd_sim.impairments import Trapping
from labdpd_sim.physics.arrays import Float32Array, iterate_blocks
from labdpd_sim.physics.decibels import convert_db_to_amplitude
from labdpd_sim.physics.periodic_signal import PeriodicSignal, filter_real_in_place

_MIN_OCCUPANCY = 1e-12  # keeps the logarithm finite during silence


def apply_trapping(output: PeriodicSignal, trapping: Trapping, saturated_power_dbm: float) -> PeriodicSignal:
    """Return the periodic steady state of an amplifier's output with its gain lowered by depth_db * s(t).

    The occupancy is s(t) = max over t' <= t of u(t') exp(-(t - t') / emission_time_s). The drain swing u is the output
    amplitude relative to saturation, filtered by one pole with the time constant `capture_time_s`.
    """
    samples = output.to_samples()
    occupancy = np.abs(samples)
    occupancy /= np.float32(convert_db_to_amplitude(saturated_power_dbm))
    filter_real_in_place(
        occupancy,
        output.period_s,
        lambda frequencies_hz: 1 / (1 + 2j * np.pi * trapping.capture_time_s * frequencies_hz),
    )
    np.clip(occupancy, _MIN_OCCUPANCY, 1, out=occupancy)
    _hold_peaks_in_place(occupancy, trapping.emission_time_s * output.sample_rate_hz)
    occupancy *= math.log(convert_db_to_amplitude(-trapping.depth_db))
    samples *= np.exp(occupancy, out=occupancy)
    return PeriodicSignal.from_samples(samples, output.period_s, overwrite=True)


def _hold_peaks_in_place(values: Float32Array, time_constant_samples: float) -> None:
    """Replace `values` by the periodic solution of s[n] = max(values[n], s[n - 1] exp(-1 / time_constant_samples))."""
    log_state = -math.inf
    # The first pass finds the state at the end of the period, from which the second starts.
    for is_final_pass in (False, True):
        for block in iterate_blocks(len(values)):
            # In the logarithm the decay is a ramp, so the recursion becomes a cumulative maximum.
            decay = np.arange(1, block.stop - block.start + 1) / time_constant_samples
            log_states = np.maximum(np.maximum.accumulate(np.log(values[block]) + decay), log_state) - decay
            log_state = log_states[-1]
            if is_final_pass:
                values[block] = np.exp(log_states)
