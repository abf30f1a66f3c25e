"""The base of all simulated signal generators."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Protocol

import numpy as np

from labdpd_sim.physics.arrays import Envelope
from labdpd_sim.physics.rf_source import SourceState, Waveform
from labdpd_sim.rf_behavior import GeneratorBehavior
from labdpd_sim.scpi.device import ScpiDevice

# Reported by *OPT?, so that a simulated result cannot be mistaken for a measurement.
SIMULATOR_OPTION = "LABDPD-SIM"

BYTES_PER_SAMPLE = 4
INT16_FULL_SCALE = 32767

# Assumed effects of the features that are not modeled in detail.
SWEEP_FREQUENCY_HZ = 100e6
UNCONTROLLED_LEVEL_DBM = 10.0  # of a level sweep or a sensor's servo
_DISTORTION_DEPTH = 0.5  # of one cycle of amplitude modulation per period


class RfOutput(Protocol):
    """The settings of an RF output that the bench reads and presets."""

    rf_on: bool
    connector_dbm: float

    @property
    def level_dbm(self) -> float:
        """The displayed level."""


class SignalGenerator(ScpiDevice):
    """A generator, which implements `RfSource` for the output that is connected to the amplifier.

    Args:
        identity: The response to `*IDN?`.
        options: The installed options, as `*OPT?` lists them.
        on_change: Called after each command that is not a query.
        behavior: The stored data and the firmware variant. None uses the defaults.

    Attributes:
        upload_count: The number of files written so far.
    """

    def __init__(
        self, identity: str, options: Sequence[str], on_change: Callable[[], None], behavior: GeneratorBehavior | None
    ) -> None:
        super().__init__(identity, ",".join([*options, SIMULATOR_OPTION]), self._handle_change)
        self._notify_bench = on_change
        self._behavior = behavior or GeneratorBehavior()
        self.upload_count = 0

    @property
    @abstractmethod
    def connected_path(self) -> RfOutput:
        """The output that drives the amplifier."""

    @abstractmethod
    def get_source_state(self) -> SourceState:
        """Return the present state of the connected output."""

    @abstractmethod
    def _queue_conditions(self) -> None:
        """Queue a message for each condition that the last command caused."""

    def _handle_change(self) -> None:
        self._queue_conditions()
        self._notify_bench()


def strip_model_prefixes(options: Sequence[str]) -> list[str]:
    """Return the option names in upper case, such as `B10` for `SMW-B10`."""
    return [option.upper().rpartition("-")[2] for option in options]


def decode_samples(data: bytes | memoryview, dtype: str, sample_count: int) -> Envelope:
    """Return the first `sample_count` I/Q pairs of the 16-bit type `dtype`, with full scale at magnitude 1."""
    components = np.frombuffer(data, dtype, 2 * sample_count).astype(np.float32)
    components /= INT16_FULL_SCALE
    return components.view(np.complex64)


def alter_waveform[Altered: Waveform](waveform: Altered, *, is_swapped: bool, is_distorted: bool) -> Altered:
    """Return `waveform` with I and Q swapped, or with the distortion that represents an unmodeled feature."""
    if is_swapped or is_distorted:
        return _compute_altered_waveform(waveform, is_swapped=is_swapped, is_distorted=is_distorted)  # type: ignore[return-value]
    return waveform


@lru_cache(maxsize=1)
def _compute_altered_waveform(waveform: Waveform, *, is_swapped: bool, is_distorted: bool) -> Waveform:
    samples = 1j * waveform.samples.conj() if is_swapped else waveform.samples
    if is_distorted:
        samples = samples * (1 + _DISTORTION_DEPTH * np.cos(2 * np.pi * np.arange(len(samples)) / len(samples)))
    return replace(waveform, samples=samples.astype(np.complex64))
