"""The data of one least-squares problem."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, fields, replace
from typing import Any, Self

import numpy as np
from scipy import fft

from labdpd.dsp.arrays import BoolArray, RealArray, Samples, iterate_blocks
from labdpd.dsp.bursts import list_active_ranges, trim_burst_edges
from labdpd.dsp.power import compute_peak
from labdpd.models.basis import Basis, slice_with_padding
from labdpd.models.terms import Term, compute_memory_span

# Heuristic. The offset is in samples, and assumes the 4.6-fold oversampling of the shipped setups.
MAX_TAP_OFFSET = 64
MIN_SAMPLES_PER_TAP_OFFSET = 32

# The split is 80 % for the search and 20 % for validation.
SEARCH_SEGMENT_COUNT = 4
VALIDATION_SEGMENT_RANK = 2  # by peak amplitude, from 0: the median of the five segments

# A tone counts as about two bins. Noise that fills a tenth of the band has ten times this fraction of the bins.
MAX_LINE_SPECTRUM_BINS = 16
MAX_LINE_SPECTRUM_FRACTION = 1 / 200
MAX_LINE_SPECTRUM_LENGTH = 16384

# Affects only speed and memory.
BLOCK_LENGTH = 2048


def get_max_tap_offset(sample_count: int) -> int:
    """Return the maximum delay or lookahead, in samples, that a search may use on `sample_count` samples."""
    return min(sample_count // MIN_SAMPLES_PER_TAP_OFFSET, MAX_TAP_OFFSET)


def list_fit_ranges(sample_range: range, active_mask: BoolArray | None) -> tuple[range, ...]:
    """Return the parts of `sample_range` within the bursts of `active_mask`, without their edge transients."""
    if active_mask is None or active_mask.all():
        return (sample_range,)
    bursts = list_active_ranges(trim_burst_edges(active_mask)[sample_range.start : sample_range.stop])
    return tuple(sample_range[burst.start : burst.stop] for burst in bursts)


def select_range_around_peak(
    samples: Samples, sample_range: range, max_length: int | None, active_mask: BoolArray | None = None
) -> range:
    """Return the part of a range that is centered on its largest sample, as far as its ends allow.

    Args:
        samples: The signal, shape (samples,).
        sample_range: The indices to select from.
        max_length: The maximum length of the result, or None for all of `sample_range`.
        active_mask: The on-period, shape (samples,). If it is given, only its samples count toward `max_length`.
    """
    if max_length is None or max_length >= len(sample_range):
        return sample_range
    if active_mask is not None and not active_mask.all():
        indices = sample_range.start + np.flatnonzero(active_mask[sample_range.start : sample_range.stop])
        if max_length >= len(indices):
            return sample_range
        selected = select_range_around_peak(samples[indices], range(len(indices)), max_length)
        return range(indices[selected[0]], indices[selected[-1]] + 1)
    peak_offset = int(np.abs(samples[sample_range.start : sample_range.stop]).argmax())
    start = min(max(peak_offset - max_length // 2, 0), len(sample_range) - max_length)
    return sample_range[start : start + max_length]


@dataclass(frozen=True, eq=False)
class RegressionDataset:
    """The problem of minimizing the sum over n in `sample_ranges` of weights(n) |(w * (y - model(x)))(n)|^2.

    Attributes:
        x: The input, shape (samples,).
        y: The target, with the shape of `x`.
        sample_ranges: The disjoint index ranges on which the error counts.
        scale: The amplitude by which `x` and `y` are divided. It becomes the model's `input_scale`.
        periodic: Whether the signals are extended periodically. Otherwise they are extended with zeros.
        weighting_taps: The centered FIR filter w, of odd length, or None for no frequency weighting.
        weights: The weight of each sample, with the shape of `x`, or None for equal weights.
        active_mask: The on-period of `x`, or None for a continuous signal. `restrict_to_bursts` sets it.
        max_window: The longest envelope window that a search may use, or None if only the sample count limits it.
    """

    x: Samples
    y: Samples
    sample_ranges: tuple[range, ...]
    scale: float
    _: KW_ONLY
    periodic: bool = False
    weighting_taps: Samples | None = None
    weights: RealArray | None = None
    active_mask: BoolArray | None = None
    max_window: int | None = None

    @property
    def sample_count(self) -> int:
        """The number of samples M on which the error counts."""
        return sum(map(len, self.sample_ranges))

    @property
    def active_input(self) -> Samples:
        """The samples of `x` in the on-period. They determine a model's `input_rms` and its maximum memory."""
        return self.x if self.active_mask is None else self.x[self.active_mask]

    @property
    def active_count(self) -> int:
        """The length of `active_input`."""
        return len(self.x) if self.active_mask is None else int(np.count_nonzero(self.active_mask))

    @property
    def has_line_spectrum(self) -> bool:
        """Whether the input consists of a few tones: the effective number of bins (sum p)^2 / sum p^2 is small."""
        bursts = [range(len(self.x))] if self.active_mask is None else list_active_ranges(self.active_mask)
        segment = select_range_around_peak(self.x, max(bursts, key=len), MAX_LINE_SPECTRUM_LENGTH)
        power = np.abs(fft.fft(self.x[segment.start : segment.stop] / self.scale * np.hanning(len(segment)))) ** 2
        max_bin_count = min(MAX_LINE_SPECTRUM_BINS, MAX_LINE_SPECTRUM_FRACTION * len(segment))
        return bool(power.sum() ** 2 < max_bin_count * (power @ power))

    def to_arrays(self) -> dict[str, Any]:
        """Return the attributes that are not None, in a form that `numpy.savez` stores without pickling."""
        bounds = [(sample_range.start, sample_range.stop) for sample_range in self.sample_ranges]
        return {name: value for name, value in vars(self).items() if value is not None} | {"sample_ranges": bounds}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Any]) -> Self:
        """Return the dataset from the stored arrays of `to_arrays`. Other keys are ignored."""
        stored = {field.name: arrays[field.name] for field in fields(cls) if field.name in arrays}
        values = {name: array if array.ndim else array.item() for name, array in stored.items()}
        values["sample_ranges"] = tuple(range(*bounds) for bounds in arrays["sample_ranges"])
        return cls(**values)

    def restrict_to_bursts(self, active_mask: BoolArray | None) -> Self:
        """Return the problem on the on-period `active_mask`, shape (samples,), without its edge transients."""
        if active_mask is None or active_mask.all():
            return self
        bursts = (burst for indices in self.sample_ranges for burst in list_fit_ranges(indices, active_mask))
        return replace(self, sample_ranges=tuple(bursts), active_mask=active_mask)

    def split_for_validation(self, max_search_samples: int) -> tuple[Self, Self]:
        """Return a search dataset of at most `max_search_samples`, and a validation dataset a quarter as long.

        They consist of the five equal segments with the highest input peaks. The search gets the very highest,
        because a model cannot extrapolate in amplitude. A segment continues across the gap between two ranges.
        """
        segment_length = min(
            self.sample_count // (SEARCH_SEGMENT_COUNT + 1), max_search_samples // SEARCH_SEGMENT_COUNT
        )
        segments = list(self._iterate_segments(segment_length))
        segments.sort(key=lambda segment: -max(compute_peak(self.x[part.start : part.stop]) for part in segment))
        validation_segment = segments.pop(VALIDATION_SEGMENT_RANK)
        search_ranges = tuple(part for segment in segments[:SEARCH_SEGMENT_COUNT] for part in segment)
        return replace(self, sample_ranges=search_ranges), replace(self, sample_ranges=validation_segment)

    def compute_filtered_signals(self, terms: Sequence[Term], sample_range: range) -> Samples:
        """Return the regressors and, last, the target, scaled and filtered by w: shape (terms + 1, range)."""
        half_length = 0 if self.weighting_taps is None else len(self.weighting_taps) // 2
        padded_range = range(sample_range.start - half_length, sample_range.stop + half_length)
        basis = Basis(self.x, padded_range, compute_memory_span(terms), scale=self.scale, periodic=self.periodic)
        # The extra term allocates the target's row.
        signals = basis.compute_regressors([*terms, Term()])
        target = slice_with_padding(self.y, padded_range.start, padded_range.stop, periodic=self.periodic)
        np.multiply(target, 1 / self.scale, out=signals[-1])
        if self.weighting_taps is None:
            return signals
        fft_length = fft.next_fast_len(len(padded_range))
        spectra = fft.fft(signals, fft_length, overwrite_x=True)
        spectra *= fft.fft(self.weighting_taps, fft_length)
        return np.asarray(fft.ifft(spectra, overwrite_x=True)[:, 2 * half_length : len(padded_range)], np.complex128)

    def iterate_weighted_signals(self, terms: Sequence[Term]) -> Iterator[Samples]:
        """Yield `compute_filtered_signals` times sqrt(weights), block by block, over all of `sample_ranges`."""
        for block in self._iterate_blocks(BLOCK_LENGTH):
            signals = self.compute_filtered_signals(terms, block)
            if self.weights is not None:
                signals *= np.sqrt(self.weights[block.start : block.stop])
            yield signals

    def _iterate_segments(self, segment_length: int) -> Iterator[tuple[range, ...]]:
        """Yield the ranges of each `segment_length` consecutive samples. An incomplete last segment is omitted."""
        parts: list[range] = []
        missing_count = segment_length
        for sample_range in self.sample_ranges:
            remainder = sample_range
            while remainder:
                parts.append(remainder[:missing_count])
                remainder = remainder[missing_count:]
                missing_count -= len(parts[-1])
                if missing_count == 0:
                    yield tuple(parts)
                    parts, missing_count = [], segment_length

    def _iterate_blocks(self, max_length: int) -> Iterator[range]:
        for sample_range in self.sample_ranges:
            yield from iterate_blocks(sample_range, max_length)
