"""The on-period of a burst signal, such as TDD, as a mask of active samples."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from labdpd.core.decibels import convert_db_to_amplitude, convert_db_to_power, convert_power_to_db
from labdpd.dsp.arrays import BoolArray, RealArray, Samples, iterate_blocks
from labdpd.dsp.power import compute_energy, compute_power_db
from labdpd.dsp.windows import create_tukey_window

# Relative to the power of the bursts. It is below an NR symbol that carries only control data (3 of 273 resource
# blocks, -20 dB), and above the noise and carrier leakage of a usable recording.
OFF_THRESHOLD_DB = -30.0
# An envelope null, as of two tones, is V-shaped: its width at -30 dB is 0.18 of its width at -15 dB. A gap is flat.
TRANSITION_THRESHOLD_DB = -15.0
MIN_GAP_FLATNESS = 0.5
BLOCK_LENGTH = 16  # samples per power estimate; about three independent ones at the usual oversampling
MIN_GAP_BLOCK_COUNT = 3
# An abrupt edge rings through the instruments' filters. Heuristic: the ringing is about -60 dB beyond this length.
EDGE_GUARD_LENGTH = 32
MAX_EDGE_GUARD_FRACTION = 1 / 8
# The edges of the gate are those of the spectrum estimate of a record, in `compute_band_spectrum`.
MIN_GATE_EDGE_LENGTH = 256
GATE_LENGTH_TO_EDGE_RATIO = 16
MAX_GATE_EDGE_LENGTH = 4096


def detect_active_mask(samples: Samples, burst_power: float | None = None) -> BoolArray:
    """Return which samples belong to the on-period, at any duty cycle and burst position.

    A gap is at least 48 samples that are more than 30 dB below the bursts. The nulls of an envelope are not gaps.

    Args:
        samples: The signal, shape (N,).
        burst_power: The power of the bursts, if `samples` is part of a longer signal. By default it is estimated.

    Returns:
        The mask, shape (N,). It is all true for a continuous signal.
    """
    mask = np.ones(len(samples), bool)
    block_power = compute_block_power(samples)
    if len(block_power) <= MIN_GAP_BLOCK_COUNT:
        return mask
    if burst_power is None:
        if not block_power.any():
            return mask
        # Weighting each block by its own power makes the level independent of the duty cycle.
        burst_power = float((block_power / block_power.sum()) @ block_power)
    off_power = burst_power * convert_db_to_power(OFF_THRESHOLD_DB)
    is_off = block_power < off_power
    if not is_off.any():
        return mask
    transitions = list_active_ranges(block_power < burst_power * convert_db_to_power(TRANSITION_THRESHOLD_DB))
    for transition in transitions:
        off_indices = transition.start + np.flatnonzero(is_off[transition.start : transition.stop])
        is_long = len(off_indices) >= MIN_GAP_BLOCK_COUNT
        if not (is_long and _is_flat_gap(block_power[transition.start : transition.stop], off_power)):
            continue
        for gap in _merge_off_blocks(off_indices):
            start, stop = _refine_gap(samples, gap.start * BLOCK_LENGTH, gap.stop * BLOCK_LENGTH, off_power)
            mask[start:stop] = False
    return mask


def compute_block_power(samples: Samples) -> RealArray:
    """Return the mean power of each complete block of `BLOCK_LENGTH` samples."""
    block_count = len(samples) // BLOCK_LENGTH
    blocks = np.ascontiguousarray(samples[: block_count * BLOCK_LENGTH]).view(np.float64).reshape(-1, 2 * BLOCK_LENGTH)
    return np.asarray(np.einsum("ij,ij->i", blocks, blocks) / BLOCK_LENGTH)


def list_active_ranges(mask: BoolArray) -> list[range]:
    """Return the runs of true values in `mask`, in order."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False)).tolist()
    return [range(start, stop) for start, stop in zip(edges[::2], edges[1::2], strict=True)]


def trim_burst_edges(mask: BoolArray) -> BoolArray:
    """Return `mask` without the switching transient next to each gap. Errors are measured and fitted on the result.

    The ends of the record are not trimmed, unless the other end is a gap, which precedes them in a loop.
    """
    if mask.all():
        return mask
    trimmed = np.zeros_like(mask)
    for burst in list_active_ranges(mask):
        guard_length = min(EDGE_GUARD_LENGTH, int(MAX_EDGE_GUARD_FRACTION * len(burst)))
        start = burst.start if mask[burst.start - 1] else burst.start + guard_length
        stop = burst.stop if mask[burst.stop % len(mask)] else burst.stop - guard_length
        trimmed[start:stop] = True
    return trimmed


def create_gate(mask: BoolArray, *, periodic: bool) -> RealArray:
    """Return weights, shape (N,), that are zero in the gaps and a Tukey window within each burst.

    Args:
        mask: The on-period, with at least one gap.
        periodic: Whether a burst continues from the end of the record to its start.
    """
    shift = int(np.argmin(mask)) if periodic else 0
    gate = np.zeros(len(mask))
    for burst in list_active_ranges(np.roll(mask, -shift)):
        edge_length = min(max(len(burst) // GATE_LENGTH_TO_EDGE_RATIO, MIN_GATE_EDGE_LENGTH), MAX_GATE_EDGE_LENGTH)
        gate[burst.start : burst.stop] = create_tukey_window(len(burst), min(edge_length, len(burst) // 2))
    return np.roll(gate, shift) if shift else gate


def select_active(samples: Samples, mask: BoolArray) -> Samples:
    """Return the samples of the on-period, without a copy for a continuous signal."""
    return samples if mask.all() else samples[mask]


def iterate_active_blocks(mask: BoolArray, *signals: Samples) -> Iterator[list[Samples]]:
    """Yield the on-period of each signal in nonempty blocks, so that a long burst signal is never copied whole."""
    for block in iterate_blocks(len(mask)):
        if mask[block].any():
            yield [select_active(samples[block], mask[block]) for samples in signals]


def compute_active_power(samples: Samples, mask: BoolArray) -> float:
    """Return the mean power of the on-period. Samples in sqrt(mW) give mW."""
    return sum(compute_energy(block) for (block,) in iterate_active_blocks(mask, samples)) / int(np.count_nonzero(mask))


def compute_active_power_db(samples: Samples, mask: BoolArray) -> float:
    """Return the mean power of the on-period in dB. Samples in sqrt(mW) give dBm."""
    return convert_power_to_db(compute_active_power(samples, mask))


def correlate_active(first: Samples, second: Samples, mask: BoolArray) -> complex:
    """Return the mean of conj(first) second over the on-period."""
    total = sum(complex(np.vdot(*blocks)) for blocks in iterate_active_blocks(mask, first, second))
    return total / int(np.count_nonzero(mask))


def scale_to_active_power(samples: Samples, mask: BoolArray, power_db: float) -> Samples:
    """Return `samples` scaled so that the on-period has a mean power of `power_db`."""
    return samples * convert_db_to_amplitude(power_db - compute_active_power_db(samples, mask))


def compute_burst_offset_db(samples: Samples, mask: BoolArray) -> float:
    """Return the power of the on-period relative to the mean power: -10 log10(duty cycle) if the gaps are silent."""
    return 0.0 if mask.all() else compute_active_power_db(samples, mask) - compute_power_db(samples)


def _is_flat_gap(block_power: RealArray, off_power: float) -> bool:
    """Return whether a run of weak blocks holds a gap, and not the null of a slowly varying envelope."""
    is_off = block_power < off_power
    if is_off.mean() >= MIN_GAP_FLATNESS:
        return True
    # A short gap next to a long, weak symbol is flat in itself: its edges are as low as its center.
    off_indices = np.flatnonzero(is_off)
    is_deep = block_power[off_indices] < off_power * convert_db_to_power(TRANSITION_THRESHOLD_DB)
    return bool(is_deep.mean() >= MIN_GAP_FLATNESS and is_deep.sum() >= MIN_GAP_BLOCK_COUNT)


def _merge_off_blocks(off_indices: NDArray[np.intp]) -> list[range]:
    """Group block indices into gaps. Noise may lift single blocks of a gap above the threshold."""
    groups = np.split(off_indices, np.flatnonzero(np.diff(off_indices) > MIN_GAP_BLOCK_COUNT) + 1)
    return [range(int(group[0]), int(group[-1]) + 1) for group in groups if len(group) >= MIN_GAP_BLOCK_COUNT]


def _refine_gap(samples: Samples, start: int, stop: int, off_power: float) -> tuple[int, int]:
    """Extend a gap into the neighboring blocks, up to the nearest sample above the threshold."""
    before = np.abs(samples[max(start - BLOCK_LENGTH, 0) : start][::-1]) ** 2 >= off_power
    after = np.abs(samples[stop : stop + BLOCK_LENGTH]) ** 2 >= off_power
    return start - int(np.append(before, values=True).argmax()), stop + int(np.append(after, values=True).argmax())
