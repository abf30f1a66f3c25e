"""The stimuli of `standard: nr`: test models and random data, on one or more carriers."""

import math
from dataclasses import dataclass, replace
from typing import Self

from labdpd.config.schema.signal import SignalSettings
from labdpd.core.errors import InputError
from labdpd.procedures.playback_limits import PlaybackLimits
from labdpd.signals import nr
from labdpd.signals.carrier_detection import shift_carriers
from labdpd.signals.codes import SignalsCode
from labdpd.signals.nr.carrier import get_channel_plan, get_default_subcarrier_spacing_hz
from labdpd.signals.nr.frame import HALF_SUBFRAME_S, TDD_DUTY_CYCLE, Frame
from labdpd.signals.nr.generator import NrSignal, build_carrier_frame, compute_min_sample_rate_hz
from labdpd.signals.nr.random_carriers import generate_random_carriers
from labdpd.signals.nr.standard_models import DURATIONS_S_BY_DUPLEX, MODULATIONS_BY_TEST_MODEL, generate_test_model
from labdpd.signals.stimulus import Stimulus
from labdpd.signals.stimulus_set import MAX_BASIC_LENGTH, MIN_PERIOD_LENGTH, check_period_length

# The number of independent samples in a short stimulus. It is that of 0.5 ms at 20 MHz, on which training was tuned.
TRAINING_TIME_BANDWIDTH_PRODUCT = 10_000


@dataclass(frozen=True, kw_only=True)
class NrSource:
    """The generator of the NR stimuli of one `signal` section.

    Attributes:
        settings: The `signal` section.
        frame: The layout of the measured signal.
        sample_rate_hz: The sample rate, with its default resolved.
        frequency_offset_hz: The offset that was subtracted from `settings.carrier_offsets_hz`.
    """

    settings: SignalSettings
    frame: Frame
    sample_rate_hz: float
    frequency_offset_hz: float

    @classmethod
    def from_settings(cls, settings: SignalSettings, limits: PlaybackLimits, *, centered: bool) -> Self:
        """Resolve the defaults of `settings`. If `centered`, the outer carriers are made symmetric about 0 Hz.

        Raises:
            InputError: If NR does not define the carrier, or the waveform's length or rate is invalid.
        """
        bandwidth_hz = settings.bandwidth_hz or 0.0
        spacing_hz = settings.subcarrier_spacing_hz or get_default_subcarrier_spacing_hz(bandwidth_hz)
        offsets_hz = settings.carrier_offsets_hz or (0.0,)
        channel_plan = replace(get_channel_plan(bandwidth_hz, spacing_hz), carrier_offsets_hz=offsets_hz)
        center_hz = channel_plan.center_hz if centered else 0.0
        channel_plan = shift_carriers(channel_plan, -center_hz)
        duration_s = DURATIONS_S_BY_DUPLEX[settings.duplex] if settings.test_model else settings.duration_s
        sample_rate_hz = settings.sample_rate_hz or limits.select_sample_rate(channel_plan, duration_s)
        if sample_rate_hz < (min_rate_hz := compute_min_sample_rate_hz(channel_plan)):
            raise InputError(
                f"The carriers need {min_rate_hz / 1e6:g} MHz, more than the sample rate of {sample_rate_hz / 1e6:g} "
                f"MS/s. Set `signal.sample_rate: {limits.select_sample_rate(channel_plan, duration_s) / 1e6:g} MHz`.",
                code=SignalsCode.CARRIER_EXCEEDS_SAMPLE_RATE,
            )
        measured_plan = replace(channel_plan, adjacent_hz=settings.adjacent_hz or 0.0)
        limits.check_length(settings, measured_plan, sample_rate_hz, duration_s)
        check_period_length(round(duration_s * sample_rate_hz), None, "Raise sample_rate or duration.")
        frame = replace(
            build_carrier_frame(channel_plan, spacing_hz, sample_rate_hz, duration_s),
            is_tdd=settings.duplex == "tdd",
            has_control_region=settings.test_model is not None,
        )
        return cls(settings=settings, frame=frame, sample_rate_hz=sample_rate_hz, frequency_offset_hz=center_hz)

    @property
    def is_basic(self) -> bool:
        """Whether the signal is one short FDD carrier of random data at 0 Hz, whose samples are released."""
        frame = self.frame
        return (
            not (frame.is_tdd or frame.has_control_region)
            and self.settings.carrier_offsets_hz in (None, (0.0,))
            and frame.duration_s * self.sample_rate_hz <= MAX_BASIC_LENGTH
        )

    def generate_stimulus(self, seed: int) -> Stimulus:
        """Return the whole signal. A test model does not depend on `seed`."""
        settings, frame = self.settings, self.frame
        if settings.test_model:
            signal = generate_test_model(settings.test_model, frame, self.sample_rate_hz)
        elif self.is_basic:
            signal = nr.generate(
                frame.channel_plan.bandwidth_hz,
                frame.subcarrier_spacing_hz,
                self._modulation,
                self.sample_rate_hz,
                seed=seed,
                duration_s=settings.duration_s,
                max_papr_db=settings.max_papr_db,
            )
        else:
            signal = generate_random_carriers(
                frame, self._modulation, self.sample_rate_hz, seed=seed, max_papr_db=settings.max_papr_db
            )
        return self._build_stimulus(signal)

    def generate_short_stimulus(self, seed: int, min_papr_db: float, max_papr_db: float) -> Stimulus:
        """Return random data on the same carriers, as one burst in TDD. See `generate_random_carriers`."""
        frame = self.frame
        total_bandwidth_hz = frame.carrier_count * frame.channel_plan.bandwidth_hz
        duration_s = max(
            TRAINING_TIME_BANDWIDTH_PRODUCT / total_bandwidth_hz / (TDD_DUTY_CYCLE if frame.is_tdd else 1),
            MIN_PERIOD_LENGTH / self.sample_rate_hz,
        )
        half_subframe_count = min(math.ceil(round(duration_s / HALF_SUBFRAME_S, 9)), frame.half_subframe_count)
        signal = generate_random_carriers(
            replace(frame, half_subframe_count=half_subframe_count, has_control_region=False),
            self._modulation,
            self.sample_rate_hz,
            seed=seed,
            max_papr_db=max_papr_db,
            min_papr_db=min_papr_db,
        )
        return self._build_stimulus(signal)

    @property
    def _modulation(self) -> str:
        return self.settings.modulation or MODULATIONS_BY_TEST_MODEL[self.settings.test_model or ""]

    def _build_stimulus(self, signal: NrSignal) -> Stimulus:
        return Stimulus(
            samples=signal.samples,
            reference=signal.samples,
            sample_rate_hz=signal.sample_rate_hz,
            channel_plan=replace(signal.channel_plan, adjacent_hz=self.settings.adjacent_hz or 0.0),
            active_mask=signal.frame.compute_active_mask(len(signal.samples)),
            nr_signal=signal,
            frequency_offset_hz=self.frequency_offset_hz,
        )
