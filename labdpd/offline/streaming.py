"""Block-wise processing of waveforms that need not fit in memory."""

import math
from collections.abc import Iterable, Iterator

import numpy as np

from labdpd.dsp.arrays import Samples
from labdpd.dsp.power import compute_energy, compute_peak
from labdpd.dsp.resampling import shift_frequency
from labdpd.models.model import Model


class StreamStatistics:
    """Running statistics of a stream of blocks.

    Args:
        edge_length: The number of samples to retain from each end of the stream.

    Attributes:
        sample_count: The number of samples so far.
        energy: The sum of their squared magnitudes.
        peak: Their largest magnitude.
        head: The first `edge_length` samples, or all of a shorter stream.
        tail: The last `edge_length` samples, or all of a shorter stream.
    """

    def __init__(self, edge_length: int = 0) -> None:
        self._edge_length = edge_length
        self.sample_count = 0
        self.energy = 0.0
        self.peak = 0.0
        self.head: Samples = np.empty(0, np.complex128)
        self.tail: Samples = np.empty(0, np.complex128)

    @property
    def rms(self) -> float:
        """The RMS magnitude of the samples so far."""
        return math.sqrt(self.energy / self.sample_count)

    def add_block(self, block: Samples) -> None:
        """Update the statistics with the next block, which may be empty."""
        if not len(block):
            return
        self.sample_count += len(block)
        self.energy += compute_energy(block)
        self.peak = max(self.peak, compute_peak(block))
        if edge_length := self._edge_length:
            self.head = np.append(self.head, block[: edge_length - len(self.head)])
            self.tail = np.append(self.tail, block[-edge_length:])[-edge_length:]

    def monitor_blocks(self, blocks: Iterable[Samples]) -> Iterator[Samples]:
        """Yield `blocks` unchanged, and add each to the statistics."""
        for block in blocks:
            self.add_block(block)
            yield block


def shift_blocks(blocks: Iterable[Samples], cycles_per_sample: float, start_index: int = 0) -> Iterator[Samples]:
    """Yield a stream times exp(j 2 pi f n), where n counts from `start_index` across the blocks."""
    for block in blocks:
        yield shift_frequency(block, cycles_per_sample, start_index) if cycles_per_sample and len(block) else block
        start_index += len(block)


def filter_blocks(model: Model, blocks: Iterable[Samples]) -> Iterator[Samples]:
    """Apply `model` to a stream by overlap-save. The result does not depend on the block boundaries.

    Args:
        model: The model, with `memory_span` (history_length, lookahead).
        blocks: The input, preceded by history_length samples and followed by lookahead samples of context.

    Yields:
        Nonempty blocks of the output for the samples between the two contexts.
    """
    history_length, lookahead = model.memory_span
    buffer = np.empty(0, np.complex128)
    for block in blocks:
        buffer = np.concatenate([buffer, block])
        output_count = len(buffer) - history_length - lookahead
        if output_count > 0:
            yield model(buffer)[history_length : history_length + output_count]
            buffer = buffer[output_count:]
