"""A periodic test signal with the metadata that measurements need."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from labdpd.dsp.arrays import BoolArray, Samples
from labdpd.dsp.bursts import select_active
from labdpd.dsp.power import compute_papr_db
from labdpd.signals.channel_plan import ChannelPlan
from labdpd.signals.nr.demodulation import Demodulation, demodulate_carriers
from labdpd.signals.nr.frame import Frame
from labdpd.signals.nr.generator import NrSignal


@dataclass(frozen=True, eq=False, kw_only=True)
class Stimulus:
    """One period of a test signal, at unit RMS over its on-period.

    Attributes:
        samples: The samples to transmit, shape (N,).
        reference: The samples before crest factor reduction, shape (N,). NMSE and EVM are measured against them.
        sample_rate_hz: The sample rate.
        channel_plan: The channel and its adjacent channels.
        active_mask: Which samples are in the on-period, shape (N,). It is all true for a continuous signal.
        nr_signal: The resource grids for demodulation, or None if the signal is not NR.
        frequency_offset_hz: The RF frequency of 0 Hz, relative to the setup's carrier. It is nonzero for a signal
            that was centered.
    """

    samples: Samples
    reference: Samples
    sample_rate_hz: float
    channel_plan: ChannelPlan
    active_mask: BoolArray
    nr_signal: NrSignal | None = None
    frequency_offset_hz: float = 0.0

    @property
    def duration_s(self) -> float:
        """The duration of the period."""
        return len(self.samples) / self.sample_rate_hz

    @property
    def duty_cycle(self) -> float:
        """The fraction of the period that is on."""
        return float(self.active_mask.mean())

    @cached_property
    def papr_db(self) -> float:
        """The peak-to-average power ratio of the on-period."""
        return compute_papr_db(select_active(self.samples, self.active_mask))

    @property
    def modulation(self) -> str | None:
        """The constellation of the data, such as "256qam", or None if the signal is not NR."""
        return self.nr_signal.modulation if self.nr_signal else None

    def demodulate_carriers(self, aligned_output: Samples) -> list[Demodulation]:
        """Demodulate one aligned period, shape (N,), in the order of `channel_plan.carrier_offsets_hz`.

        Returns:
            One result per carrier. The list is empty if the signal is not NR.
        """
        return demodulate_carriers(self.nr_signal, aligned_output) if self.nr_signal else []

    def to_arrays(self) -> dict[str, Any]:
        """Return the arrays and scalars of a stored stimulus. The keys are part of the run directory format."""
        arrays: dict[str, Any] = {
            "samples": self.samples,
            "sample_rate_hz": self.sample_rate_hz,
            "bandwidth_hz": self.channel_plan.bandwidth_hz,
            "occupied_hz": self.channel_plan.occupied_hz,
            "adjacent_hz": self.channel_plan.adjacent_hz,
            "carrier_offsets_hz": self.channel_plan.carrier_offsets_hz,
        }
        if not self.active_mask.all():
            arrays["active_mask"] = self.active_mask
        if self.reference is not self.samples:
            arrays["reference"] = self.reference
        if self.frequency_offset_hz:
            arrays["frequency_offset_hz"] = self.frequency_offset_hz
        if self.nr_signal:
            frame = self.nr_signal.frame
            arrays["grid"] = self.nr_signal.grid if frame.carrier_count == 1 else self.nr_signal.grids
            arrays["modulation"] = self.nr_signal.modulation
            arrays["frame"] = [frame.subcarrier_spacing_hz, frame.fft_size, frame.half_subframe_count]
            arrays["is_tdd"] = frame.is_tdd
            arrays["has_control_region"] = frame.has_control_region
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Any]) -> Self:
        """Rebuild a stimulus from the result of `to_arrays`."""
        reference = arrays.get("reference", arrays["samples"])
        sample_rate_hz = float(arrays["sample_rate_hz"])
        channel_plan = ChannelPlan(
            float(arrays["bandwidth_hz"]),
            float(arrays["occupied_hz"]),
            float(arrays.get("adjacent_hz", arrays["occupied_hz"])),  # release 0.1.0 used one width for both
            tuple(arrays.get("carrier_offsets_hz", [0.0])),
        )
        nr_signal = None
        if "grid" in arrays:
            subcarrier_spacing_hz, fft_size, half_subframe_count = arrays["frame"]
            frame = Frame(
                channel_plan,
                float(subcarrier_spacing_hz),
                int(fft_size),
                int(half_subframe_count),
                is_tdd=bool(arrays.get("is_tdd")),
                has_control_region=bool(arrays.get("has_control_region")),
            )
            grids = arrays["grid"].reshape(frame.carrier_count, frame.symbol_count, frame.subcarrier_count)
            nr_signal = NrSignal(reference, sample_rate_hz, str(arrays["modulation"]), frame, grids)
        return cls(
            samples=arrays["samples"],
            reference=reference,
            sample_rate_hz=sample_rate_hz,
            channel_plan=channel_plan,
            active_mask=arrays.get("active_mask", np.ones(len(reference), bool)),
            nr_signal=nr_signal,
            frequency_offset_hz=float(arrays.get("frequency_offset_hz", 0.0)),
        )
