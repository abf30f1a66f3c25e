"""Checks that the generator and the analyzer can play a signal, and the search for settings that they can.

Before an instrument is connected, its limits are those of its model with the best options. Nothing here does I/O.
"""

import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Self

from labdpd.bench.codes import BenchCode
from labdpd.bench.instrument_set import CAPTURE_LENGTH_FACTOR, InstrumentSet
from labdpd.bench.tuning import Tuning
from labdpd.config.issues import ValidationIssue
from labdpd.config.schema.signal import TDD_PERIOD_S, SignalSettings
from labdpd.core.errors import InputError
from labdpd.signals.channel_plan import ChannelPlan
from labdpd.signals.nr.carrier import get_channel_plan, get_default_subcarrier_spacing_hz
from labdpd.signals.nr.frame import HALF_SUBFRAME_S
from labdpd.signals.nr.generator import MAX_SAMPLE_COUNT
from labdpd.signals.resource_blocks import RESOURCE_BLOCK_COUNTS
from labdpd.signals.stimulus import Stimulus
from labdpd.signals.stimulus_set import MIN_PERIOD_LENGTH

# The rates of 3GPP, from 15.36 MS/s to 2.9 GS/s. A generator's own maximum is usually a round number instead.
STANDARD_RATES_HZ = sorted(factor * 7.68e6 * 2**exponent for exponent in range(8) for factor in (2, 3))
_ROUND_RATES_HZ = [1e6 * rate_mhz for rate_mhz in range(1, 3001)]
_CHANNELS_PER_SPAN = 3  # a carrier and its two adjacent channels
_FILE_DURATION_STEP_S = 1e-6  # arbitrary


@dataclass(frozen=True, kw_only=True)
class SignalTuning(Tuning):
    """A tuning and the signal that it plays.

    Attributes:
        settings: The `signal` section.
        channel_plan: The carriers, relative to `carrier_hz`.
        duration_s: The period of the longest waveform.
    """

    settings: SignalSettings
    channel_plan: ChannelPlan
    duration_s: float

    @classmethod
    def from_settings(cls, settings: SignalSettings, stimulus: Stimulus) -> Self:
        """Return the tuning of `stimulus`, the longest one of `settings`, for a setup's carrier of 0 Hz."""
        return cls(
            **asdict(Tuning.from_stimulus(stimulus, carrier_hz=0.0)),
            settings=settings,
            channel_plan=stimulus.channel_plan,
            duration_s=len(stimulus.samples) / stimulus.sample_rate_hz,
        )


class WaveformTooLongError(InputError):
    """A waveform was not built, because it exceeds the instruments' memory. `validate_playback` explains `tuning`."""

    default_code = BenchCode.WAVEFORM_TOO_LONG

    def __init__(self, message: str, tuning: SignalTuning) -> None:
        super().__init__(message)
        self.tuning = tuning


def validate_playback(instruments: InstrumentSet, tuning: Tuning) -> list[ValidationIssue]:
    """Return an issue for each limit on rate, bandwidth or length that `tuning` exceeds.

    All issues have the same remedy, which meets every limit. The length is checked only for a `SignalTuning`.
    """
    limits = _BenchLimits(instruments)
    problems = [
        (_get_rate_key(tuning), limits.describe_generator_bandwidth(tuning), BenchCode.GENERATOR_BANDWIDTH_TOO_LOW),
        ("bench.analyzer", limits.describe_analyzer_bandwidth(tuning), BenchCode.ANALYZER_BANDWIDTH_TOO_LOW),
        ("signal", limits.describe_length(tuning), BenchCode.WAVEFORM_TOO_LONG),
    ]
    if not any(cause for _, cause, _ in problems):
        return []
    remedy = _find_remedy(limits, tuning)
    return [ValidationIssue(key, f"{cause}. {remedy}", code) for key, cause, code in problems if cause]


class _BenchLimits:
    """The limits of a generator and an analyzer. A `describe` method returns "" if its limit is met."""

    def __init__(self, instruments: InstrumentSet) -> None:
        self._instruments = instruments
        self._generator, self._analyzer = instruments.generator, instruments.analyzer

    @cached_property
    def bandwidths_hz(self) -> dict[float, float]:
        """The bandwidth of both instruments at each candidate sample rate that the generator supports, ascending."""
        rates_hz = filter(self._generator.bandwidth_hz, sorted([*STANDARD_RATES_HZ, *_ROUND_RATES_HZ]))
        return {rate_hz: self._get_bandwidth_hz(rate_hz) for rate_hz in rates_hz}

    @property
    def max_length(self) -> int:
        """The longest period in samples."""
        return min(self._instruments.max_period_length or MAX_SAMPLE_COUNT, MAX_SAMPLE_COUNT)

    def can_store(self, sample_count: int) -> bool:
        """Return whether both instruments can hold a period of `sample_count`."""
        stored_count = self._generator.count_stored_samples(max(sample_count, 1))
        return sample_count <= self.max_length and stored_count <= (self._generator.max_waveform_length or math.inf)

    def find_rate_hz(self, span_hz: float, duration_s: float, requested_hz: float, min_length: int = 0) -> float | None:
        """Return `requested_hz` if it can be played, else the nearest such 3GPP rate, else the highest, else None."""

        def can_play(rate_hz: float, bandwidth_hz: float) -> bool:
            sample_count = round(duration_s * rate_hz)
            return bandwidth_hz >= span_hz and sample_count >= min_length and self.can_store(sample_count)

        if can_play(requested_hz, self._get_bandwidth_hz(requested_hz)):
            return requested_hz
        rates_hz = [rate_hz for rate_hz, bandwidth_hz in self.bandwidths_hz.items() if can_play(rate_hz, bandwidth_hz)]
        if standard_rates_hz := [rate_hz for rate_hz in rates_hz if rate_hz in STANDARD_RATES_HZ]:
            return min(standard_rates_hz, key=lambda rate_hz: abs(math.log(rate_hz / requested_hz)))
        return max(rates_hz, default=None)

    def describe_generator_bandwidth(self, tuning: Tuning) -> str:
        """Return why the generator does not support the rate or the span of `tuning`."""
        get_bandwidth_hz = self._generator.bandwidth_hz
        bandwidth_hz, rate = get_bandwidth_hz(tuning.sample_rate_hz), _format_rate(tuning.sample_rate_hz)
        if bandwidth_hz >= tuning.span_hz:
            return ""
        if bandwidth_hz:
            cause = f"the generator passes {bandwidth_hz / 1e6:.1f} MHz at {rate}, but {_describe_span(tuning)}"
        else:
            cause = f"the generator cannot play {rate}"
        if not self.bandwidths_hz:
            return cause
        return (
            f"{cause}. Its limits are {_format_rate(max(self.bandwidths_hz))} and "
            f"{max(map(get_bandwidth_hz, self.bandwidths_hz)) / 1e6:g} MHz{self._describe_options('generator')}"
        )

    def describe_analyzer_bandwidth(self, tuning: Tuning) -> str:
        """Return why the analyzer does not cover the span of `tuning`."""
        bandwidth_hz = self._get_analyzer_bandwidth_hz(tuning.sample_rate_hz)
        if bandwidth_hz >= tuning.span_hz:
            return ""
        max_bandwidth_hz, options = (
            self._get_analyzer_bandwidth_hz(_ROUND_RATES_HZ[-1]),
            self._describe_options("analyzer"),
        )
        if max_bandwidth_hz < tuning.span_hz:
            return f"the analyzer passes at most {max_bandwidth_hz / 1e6:g} MHz{options}, but {_describe_span(tuning)}"
        rate = _format_rate(tuning.sample_rate_hz)
        return f"the analyzer passes {bandwidth_hz / 1e6:.1f} MHz at {rate}, but {_describe_span(tuning)}"

    def describe_length(self, tuning: Tuning) -> str:
        """Return why the period of `tuning` does not fit in memory."""
        if not isinstance(tuning, SignalTuning):
            return ""
        sample_count = round(tuning.duration_s * tuning.sample_rate_hz)
        if self.can_store(sample_count):
            return ""
        cause = (
            f"the waveform has {sample_count:,} samples ({1e3 * tuning.duration_s:g} ms at "
            f"{_format_rate(tuning.sample_rate_hz)}), but"
        )
        capture_length, memory_length = self._analyzer.max_capture_length, self._generator.max_waveform_length
        if capture_length and capture_length // CAPTURE_LENGTH_FACTOR == self.max_length < sample_count:
            return (
                f"{cause} the analyzer captures at most {capture_length:,}{self._describe_options('analyzer')}, which "
                f"allows a period of {self.max_length:,}"
            )
        stored_count = self._generator.count_stored_samples(sample_count)
        if not memory_length or stored_count <= memory_length:
            return f"{cause} labdpd processes at most {MAX_SAMPLE_COUNT:,}"
        repetition = f", and must repeat this length to {stored_count:,}" if stored_count > sample_count else ""
        return f"{cause} the generator holds at most {memory_length:,}{self._describe_options('generator')}{repetition}"

    def _get_bandwidth_hz(self, sample_rate_hz: float) -> float:
        return min(self._generator.bandwidth_hz(sample_rate_hz), self._get_analyzer_bandwidth_hz(sample_rate_hz))

    def _get_analyzer_bandwidth_hz(self, sample_rate_hz: float) -> float:
        if "analyzer" in self._instruments.identities:
            return self._analyzer.bandwidth_hz(sample_rate_hz)
        return self._analyzer.max_model_bandwidth_hz

    def _describe_options(self, role: str) -> str:
        identity = self._instruments.identities.get(role)
        if identity is None:
            return " with the best options"
        return f" with its options ({', '.join(identity.options) or 'none'})"


def _find_remedy(limits: _BenchLimits, tuning: Tuning) -> str:
    """Return the smallest change that the bench can play: of the rate, else of the duration, else of the bandwidth."""
    if isinstance(tuning, SignalTuning) and not tuning.settings.file:
        if changes := _find_nr_changes(limits, tuning):
            return _format_changes(changes)
    else:
        duration_s = tuning.duration_s if isinstance(tuning, SignalTuning) else 0.0
        if rate_hz := limits.find_rate_hz(tuning.span_hz, duration_s, tuning.sample_rate_hz):
            return _format_changes({_get_rate_key(tuning): _format_frequency(rate_hz)})
        if rate_hz := limits.find_rate_hz(tuning.span_hz, 0.0, tuning.sample_rate_hz):
            duration_ms = 1e3 * _find_max_duration_s(limits, rate_hz, _FILE_DURATION_STEP_S)
            changes = {_get_rate_key(tuning): _format_frequency(rate_hz)}
            return f"Shorten the waveform to {duration_ms:.3f} ms or less. {_format_changes(changes)}"
    span_hz = max(limits.bandwidths_hz.values(), default=0.0)
    return (
        f"Use other instruments, or a signal that spans at most {span_hz / 1e6:g} MHz with its adjacent channels, "
        f"such as one carrier of {math.floor(span_hz / _CHANNELS_PER_SPAN / 1e5) / 10:g} MHz."
    )


def _find_nr_changes(limits: _BenchLimits, tuning: SignalTuning) -> dict[str, str]:
    """Return the values by setup key that make an NR signal playable. They are empty if there are none."""
    settings, requested_hz = tuning.settings, tuning.sample_rate_hz
    duration_step_s = TDD_PERIOD_S if settings.duplex == "tdd" else HALF_SUBFRAME_S
    for channel_plan, changes in _list_nr_plans(tuning):
        span_hz = channel_plan.span_hz
        rate_hz = limits.find_rate_hz(span_hz, tuning.duration_s, requested_hz, MIN_PERIOD_LENGTH)
        if not (rate_hz or settings.test_model) and (
            rate_hz := limits.find_rate_hz(span_hz, duration_step_s, requested_hz, MIN_PERIOD_LENGTH)
        ):
            changes["signal.duration"] = f"{1e3 * _find_max_duration_s(limits, rate_hz, duration_step_s):g} ms"
        if rate_hz:
            is_unchanged = rate_hz == settings.sample_rate_hz
            return changes if is_unchanged else changes | {"signal.sample_rate": _format_frequency(rate_hz)}
    return {}


def _list_nr_plans(tuning: SignalTuning) -> Iterator[tuple[ChannelPlan, dict[str, str]]]:
    """Yield the plan of `tuning`, then narrower carriers, then single carriers, each with its values by setup key."""
    settings, original = tuning.settings, tuning.channel_plan
    yield original, {}
    bandwidths_mhz = sorted({mhz for counts in RESOURCE_BLOCK_COUNTS.values() for mhz in counts}, reverse=True)
    for offsets_hz in dict.fromkeys([original.carrier_offsets_hz, (0.0,)]):
        for bandwidth_hz in (1e6 * mhz for mhz in bandwidths_mhz if 1e6 * mhz <= original.bandwidth_hz):
            spacing_hz = settings.subcarrier_spacing_hz or get_default_subcarrier_spacing_hz(bandwidth_hz)
            if round(bandwidth_hz / 1e6) not in RESOURCE_BLOCK_COUNTS[round(spacing_hz / 1e3)]:
                continue
            changes = {}
            if bandwidth_hz != original.bandwidth_hz:
                changes["signal.bandwidth"] = _format_frequency(bandwidth_hz)
            if offsets_hz != original.carrier_offsets_hz:
                changes["signal.carrier_offsets"] = "[0 MHz]"
            channel_plan = get_channel_plan(bandwidth_hz, spacing_hz)
            yield replace(channel_plan, adjacent_hz=settings.adjacent_hz or 0.0, carrier_offsets_hz=offsets_hz), changes


def _find_max_duration_s(limits: _BenchLimits, sample_rate_hz: float, step_s: float) -> float:
    """Return the longest multiple of `step_s` that the instruments can hold at `sample_rate_hz`."""
    step_count = math.floor(limits.max_length / (sample_rate_hz * step_s))
    while step_count > 1 and not limits.can_store(round(step_count * step_s * sample_rate_hz)):
        step_count -= 1
    return step_count * step_s


def _get_rate_key(tuning: Tuning) -> str:
    is_file = isinstance(tuning, SignalTuning) and tuning.settings.file
    return "signal.resample_to" if is_file else "signal.sample_rate"


def _describe_span(tuning: Tuning) -> str:
    return f"the signal and its adjacent channels span {tuning.span_hz / 1e6:.1f} MHz"


def _format_changes(changes: dict[str, str]) -> str:
    return f"Set {' and '.join(f'`{key}: {value}`' for key, value in changes.items())}."


def _format_frequency(frequency_hz: float) -> str:
    return f"{frequency_hz / 1e6:.12g} MHz"


def _format_rate(sample_rate_hz: float) -> str:
    return f"{sample_rate_hz / 1e6:g} MS/s"
