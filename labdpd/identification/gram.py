"""The Gram matrix of [X y], accumulated in blocks so that the regressor matrix X is never stored.

Most terms are delayed copies of a few base signals s_i. The entry for s_i delayed by a and s_j delayed by b is then

    sum over n of conj(s_i(n - a)) s_j(n - b) = C[a - b, i, j] - edge terms,

where C is the cross-correlation of the base signals. Short FFTs give C at a cost that does not grow with the number
of delays. C includes a few samples too many at both ends of each range; subtracting them makes the result exact.
"""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy import fft
from scipy.linalg.blas import zgemm

from labdpd.dsp.arrays import Samples, iterate_blocks
from labdpd.identification.dataset import RegressionDataset
from labdpd.models.terms import Term

# These constants affect only speed and memory.
MAX_SHIFT = 15  # a wider range of delays gets several base signals, which keeps the FFTs short
SHORT_FFT_LENGTH = 32
LONG_FFT_LENGTH = 64
MIN_SHIFT_FOR_LONG_FFT = 8
SEGMENTS_PER_BLOCK = 64
RANGES_PER_BATCH = 16
MIN_TERMS_PER_BASE_SIGNAL = 2.0  # below this, the direct product is used


class _DelayDecomposition(NamedTuple):
    """Column k of [X y] is base signal `base_indices[k]` delayed by `shifts[k]`. The last base signal is y."""

    base_terms: list[Term]
    base_indices: NDArray[np.intp]
    shifts: NDArray[np.intp]


def compute_gram_matrix(dataset: RegressionDataset, terms: Sequence[Term]) -> Samples:
    """Return [X y]^H [X y], shape (terms + 1, terms + 1), with the dataset's scaling and weighting applied."""
    decomposition = _decompose_by_delay(terms)
    # Per-sample weights break the shift invariance that the correlations rely on.
    if dataset.weights is not None or len(terms) < MIN_TERMS_PER_BASE_SIGNAL * len(decomposition.base_terms):
        return _compute_gram_directly(dataset, terms)
    return _compute_gram_from_correlations(dataset, decomposition)


def _decompose_by_delay(terms: Sequence[Term]) -> _DelayDecomposition:
    base_terms: list[Term] = []
    base_index_by_shape: dict[tuple[float, ...], int] = {}
    base_indices = np.zeros(len(terms) + 1, np.intp)
    shifts = np.zeros(len(terms) + 1, np.intp)
    for column in sorted(range(len(terms)), key=lambda column: terms[column].delay):
        term = terms[column]
        shape = term[1:]  # every field except the delay
        base_index = base_index_by_shape.get(shape)
        if base_index is None or term.delay - base_terms[base_index].delay > MAX_SHIFT:
            base_index = base_index_by_shape[shape] = len(base_terms)
            base_terms.append(term)
        base_indices[column] = base_index
        shifts[column] = term.delay - base_terms[base_index].delay
    base_indices[-1] = len(base_terms)
    return _DelayDecomposition(base_terms, base_indices, shifts)


def _compute_gram_from_correlations(dataset: RegressionDataset, decomposition: _DelayDecomposition) -> Samples:
    base_terms, base_indices, shifts = decomposition
    max_shift = int(shifts.max())
    signal_count = len(base_terms) + 1
    one_sided = _compute_correlations(dataset, base_terms, max_shift)
    # C[-d] = C[d]^H.
    two_sided = np.concatenate([one_sided[:0:-1].conj().transpose(0, 2, 1), one_sided])
    # The flat index of two_sided[max_shift + a - b, i, j] is the sum of a row part (a, i) and a column part (b, j).
    row_offsets = ((shifts + max_shift) * signal_count + base_indices) * signal_count
    column_offsets = base_indices - shifts * signal_count**2
    gram: Samples = two_sided.take(np.add.outer(row_offsets, column_offsets))
    for sample_ranges in itertools.batched(dataset.sample_ranges, RANGES_PER_BATCH, strict=False):
        edge_samples = [
            _compute_edge_samples(dataset, base_terms, sample_range, max_shift)[base_indices, shifts]
            for sample_range in sample_ranges
        ]
        gram = _accumulate_products(gram, np.hstack(edge_samples), sign=-1)
    return gram


def _compute_correlations(dataset: RegressionDataset, base_terms: Sequence[Term], max_shift: int) -> Samples:
    """Return C[d, i, j] = sum of conj(s_i(n)) s_j(n + d) for d = 0..max_shift, with s zero where no term reads it."""
    fft_length = SHORT_FFT_LENGTH if max_shift < MIN_SHIFT_FOR_LONG_FFT else LONG_FFT_LENGTH
    hop_length = fft_length - max_shift
    signal_count = len(base_terms) + 1
    cross_spectra = np.zeros((fft_length, signal_count, signal_count), np.complex128)
    for sample_range in dataset.sample_ranges:
        extended_range = range(sample_range.start - max_shift, sample_range.stop)
        for block in iterate_blocks(extended_range, hop_length * SEGMENTS_PER_BLOCK):
            padded_length = math.ceil(len(block) / hop_length) * hop_length + max_shift
            signals = dataset.compute_filtered_signals(base_terms, range(block.start, block.start + padded_length))
            signals[:, sample_range.stop - block.start :] = 0
            # Overlap-save: the first `hop_length` samples of each segment are correlated with the whole segment.
            segments = sliding_window_view(signals, fft_length, axis=1)[:, ::hop_length].transpose(2, 0, 1)
            hop_spectra = fft.fft(segments[:hop_length], fft_length, axis=0)
            np.conjugate(hop_spectra, out=hop_spectra)
            cross_spectra += hop_spectra @ fft.fft(segments, axis=0).transpose(0, 2, 1)
    return np.asarray(fft.ifft(cross_spectra, axis=0)[: max_shift + 1], np.complex128)


def _compute_edge_samples(
    dataset: RegressionDataset, base_terms: Sequence[Term], sample_range: range, max_shift: int
) -> Samples:
    """Return the samples that C includes outside `sample_range`, shape (signals, shifts, 2 * max_shift)."""
    zeros = np.zeros((len(base_terms) + 1, max_shift))
    before = dataset.compute_filtered_signals(base_terms, range(sample_range.start - max_shift, sample_range.start))
    last = dataset.compute_filtered_signals(base_terms, range(sample_range.stop - max_shift, sample_range.stop))
    edges = (np.hstack([zeros, before]), np.hstack([last, zeros]))
    return np.concatenate([sliding_window_view(edge, max_shift, axis=1)[:, ::-1] for edge in edges], axis=2)


def _compute_gram_directly(dataset: RegressionDataset, terms: Sequence[Term]) -> Samples:
    gram = np.zeros((len(terms) + 1, len(terms) + 1), np.complex128)
    for signals in dataset.iterate_weighted_signals(terms):
        gram = _accumulate_products(gram, signals, sign=1)
    return gram


def _accumulate_products(gram: Samples, signals: Samples, sign: int) -> Samples:
    """Return gram + sign * conj(signals) @ signals.T, overwriting `gram`."""
    transposed: Samples = zgemm(sign, signals, signals, beta=1, c=gram.T, trans_b=2, overwrite_c=True)
    return transposed.T
