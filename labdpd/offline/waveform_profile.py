"""The on-period level and the carrier of a waveform that need not fit in memory."""

import math
from collections.abc import Iterable

import numpy as np

from labdpd.core.decibels import convert_db_to_power
from labdpd.dsp.arrays import Samples
from labdpd.dsp.bursts import MIN_GAP_BLOCK_COUNT, OFF_THRESHOLD_DB, compute_block_power, detect_active_mask
from labdpd.dsp.power import compute_energy
from labdpd.dsp.resampling import shift_frequency
from labdpd.models.model import Model
from labdpd.offline.streaming import StreamStatistics
from labdpd.signals.carrier_detection import estimate_channel_plan

# Heuristic. A shorter spectrum does not locate a carrier.
_MIN_SPECTRUM_LENGTH = 256
# Heuristic: the occupied width, relative to the trained channels, up to which a waveform is moved into them.
_MAX_WIDTH_RATIO = 1.5
# Release 0.1.0 stored every channel at 0 Hz. If the training signal was elsewhere, it overlapped an adjacent channel,
# so the stored ACPR is above this heuristic limit.
_MAX_CENTERED_ACPR_DBC = -20.0


class WaveformProfile(StreamStatistics):
    """Running statistics of a waveform, from which its bursts and its carrier are found.

    Args:
        edge_length: The number of samples to retain from each end of the stream.

    Attributes:
        strongest_block: The block with the most energy.
    """

    def __init__(self, edge_length: int) -> None:
        super().__init__(edge_length)
        self.strongest_block: Samples = np.empty(0, np.complex128)
        self._strongest_energy = 0.0
        self._power_sum = 0.0
        self._squared_power_sum = 0.0
        self._min_gap_power = math.inf

    def add_block(self, block: Samples) -> None:
        """Update the statistics with the next block, which may be empty."""
        super().add_block(block)
        if (energy := compute_energy(block)) > self._strongest_energy:
            self.strongest_block, self._strongest_energy = block.copy(), energy
        power = compute_block_power(block)
        self._power_sum += float(power.sum())
        self._squared_power_sum += float(power @ power)
        if len(power) >= MIN_GAP_BLOCK_COUNT:
            windows = np.lib.stride_tricks.sliding_window_view(power, MIN_GAP_BLOCK_COUNT)
            self._min_gap_power = min(self._min_gap_power, float(windows.max(axis=1).min()))

    def measure_on_period(self, blocks: Iterable[Samples]) -> tuple[float, float]:
        """Return the RMS of the on-period and the duty cycle.

        Args:
            blocks: The same waveform once more. It is read only if it may have a gap, because the threshold of a gap
                depends on the whole waveform.
        """
        burst_power = self._squared_power_sum / self._power_sum if self._power_sum else 0.0
        if self._min_gap_power >= burst_power * convert_db_to_power(OFF_THRESHOLD_DB):
            return self.rms, 1.0
        active_energy, active_count = 0.0, 0
        for block in blocks:
            active_samples = block[detect_active_mask(block, burst_power)]
            active_energy += compute_energy(active_samples)
            active_count += len(active_samples)
        return math.sqrt(active_energy / active_count), active_count / self.sample_count

    def estimate_carrier_shift_hz(self, model: Model, sample_rate_hz: float) -> float:
        """Return the frequency shift that moves the waveform to the carrier that `model` was trained on.

        It is 0 if the waveform lies within the trained channels, however it fills them. It is also 0 if those are
        unknown, or if no shift would fit the waveform into them.
        """
        plan = model.channel_plan
        stored_acpr_dbc = model.origin.get("acpr_dbc")
        is_misplaced = isinstance(stored_acpr_dbc, float) and stored_acpr_dbc > _MAX_CENTERED_ACPR_DBC
        if plan is None or is_misplaced or len(self.strongest_block) < _MIN_SPECTRUM_LENGTH:
            return 0.0
        trained_width_hz = plan.carrier_offsets_hz[-1] - plan.carrier_offsets_hz[0] + plan.bandwidth_hz
        centered = shift_frequency(self.strongest_block, -plan.center_hz / sample_rate_hz)
        if estimate_channel_plan(centered, sample_rate_hz).occupied_hz > _MAX_WIDTH_RATIO * trained_width_hz:
            return 0.0
        return 0.0 - estimate_channel_plan(centered, sample_rate_hz, trained_width_hz).center_hz
