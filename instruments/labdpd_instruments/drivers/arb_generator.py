"""The behavior that all generators with an arbitrary waveform generator (ARB) share: limits, level and recovery."""

import contextlib
import math
from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Literal, override

import numpy as np
from numpy.typing import NDArray

from labdpd_instruments import replies
from labdpd_instruments.codes import InstrumentCode
from labdpd_instruments.drivers.condition_link import ConditionLink
from labdpd_instruments.drivers.setting_overrides import SettingOverrides
from labdpd_instruments.errors import InstrumentError
from labdpd_instruments.formats.int16 import compute_peak, measure_level_offsets, quantize_samples, split_blocks
from labdpd_instruments.interfaces import Connection, Generator, Identity, Samples
from labdpd_instruments.recovery import LINK_FAULT_CODES, repeat_after_fault
from labdpd_instruments.replies import ErrorQueueEntry

# An IEEE 488.2 block has at most 999,999,999 bytes, which include the tags of a file.
MAX_UPLOAD_LENGTH = 249_999_000

# Instrument limits that are not confirmed by the manuals.
_MAX_LEVEL_LIMIT_DBM = 30.0
_FLAT_BANDWIDTH_RATIO = 0.8  # usable RF bandwidth / sample rate

# Design margins, not verified on hardware.
LEVEL_TOLERANCE_DB = 0.011  # one 0.01 dB step, plus 10 %
SAMPLE_RATE_TOLERANCE = 1e-6  # relative
_IDLE_LEVEL_DBM = -90.0
_HEADROOM_TOLERANCE_DB = 0.001  # for the rounding of the samples to 16 bits
_FREQUENCY_TOLERANCE_HZ = 1.0
_UPLOAD_TIMEOUT_SCALE = 12
_UPLOAD_BYTES_PER_TIMEOUT = 1e6  # each such amount extends the upload timeout by `Connection.timeout_s`

# A file that was corrupted in transfer is rejected, or has other tags.
_UPLOAD_FAULT_CODES = LINK_FAULT_CODES | {InstrumentCode.COMMAND_REJECTED, InstrumentCode.GENERATOR_UPLOAD_MISMATCH}


@dataclass(frozen=True)
class BasebandLimits:
    """The highest sample rate and RF bandwidth of a model with a set of options."""

    max_sample_rate_hz: float
    max_bandwidth_hz: float


@dataclass(frozen=True, eq=False)
class ScaledWaveform:
    """One period of a waveform. `rms_offset_db` and `peak_offset_db` are its distances below the ARB's full scale."""

    samples: Samples
    sample_rate_hz: float
    rms_offset_db: float
    peak_offset_db: float

    @property
    def crest_factor_db(self) -> float:
        """The ratio of the peak power to the average power."""
        return self.rms_offset_db - self.peak_offset_db


class ArbGenerator(Generator):
    """A SCPI generator whose level setting is the average power of its ARB's waveform.

    The level control may emit a pulse at the ARB's full scale on any level change, so the driver keeps the full scale
    within the level limit. With RF off, `close` restores the level limit and the settings that are marked for it.

    Args:
        connection: The address, timeout and traffic log.
        path: The baseband and RF path.
        is_condition: As for `ConditionLink`.

    Attributes:
        model_pattern: As for `Link`.
        limits: Those of the model with its best options, and after `connect` those of the installed ones.
        min_sample_rate_hz: The lowest sample rate.
        min_waveform_length: A shorter waveform is repeated.
        waveform_length_step: A waveform is repeated until its length is a multiple of this.
        headroom_db: The distance of the largest sample below full scale, for the overshoot between samples.
        specified_peak_dbm: The peak envelope power above which the output may compress.
    """

    model_pattern: ClassVar[str]
    limits: BasebandLimits
    max_waveform_length: int = MAX_UPLOAD_LENGTH
    min_sample_rate_hz: ClassVar[float]
    min_waveform_length: ClassVar[int]
    waveform_length_step: ClassVar[int] = 1
    headroom_db: ClassVar[float]
    specified_peak_dbm: float

    _source_prefix = ""
    _output_switch_header = "OUTP"

    def __init__(
        self, connection: Connection, path: Literal["A", "B"], is_condition: Callable[[ErrorQueueEntry], bool]
    ) -> None:
        super().__init__(connection, path)
        self._link = ConditionLink(connection, self.model_pattern, is_condition)
        self._overrides = SettingOverrides(self._link)
        self._has_reported_peak_range = False
        self._level_limit_dbm = math.inf
        self._level_dbm: float | None = None
        self._waveform: ScaledWaveform | None = None
        self._is_rf_confirmed_off = False
        self._has_restored_settings = False
        self._is_closed = False

    @override
    @repeat_after_fault
    def connect(self) -> Identity:
        identity = self._link.open()
        self._is_closed = False
        options = self._link.ask("*OPT?", replies.parse_options)
        self._apply_options(replies.normalize_options(options))
        return replace(identity, options=options)

    @override
    def close(self) -> None:
        # Restoring can raise the output power, and must not wait for a generator that has failed the shutdown.
        with contextlib.suppress(InstrumentError), self.connection.recovery.suspend_recovery():
            if self._overrides.has_saved_values and self._is_rf_confirmed_off and not self.rf_is_on():
                self._has_restored_settings = True
                self._send_level(_IDLE_LEVEL_DBM)
                self._overrides.restore_values()
        self._is_rf_confirmed_off = False
        self._is_closed = True
        self._link.close()

    @override
    def pop_warnings(self) -> list[InstrumentError]:
        if self._is_closed:  # not in `close`, because a takeover reconnects and restores them afterwards
            self._overrides.report_unrestored(self._overrides.discard_values())
        return self._overrides.pop_warnings()

    @override
    def bandwidth_hz(self, sample_rate_hz: float) -> float:
        if not self.min_sample_rate_hz <= sample_rate_hz <= self.limits.max_sample_rate_hz:
            return 0.0
        return min(_FLAT_BANDWIDTH_RATIO * sample_rate_hz, self.limits.max_bandwidth_hz)

    @override
    def count_stored_samples(self, sample_count: int) -> int:
        repeated_length = math.lcm(sample_count, self.waveform_length_step)
        return repeated_length * math.ceil(self.min_waveform_length / repeated_length)

    @override
    @repeat_after_fault
    def prepare(self, max_level_dbm: float) -> None:
        self._check_level_offset()
        limit_dbm = _round_down_level(min(max_level_dbm, _MAX_LEVEL_LIMIT_DBM))
        self._is_rf_confirmed_off = True
        self._override_output_settings()
        self._write_level(min(_IDLE_LEVEL_DBM, limit_dbm))
        self._program_level_limit(limit_dbm)
        self._level_limit_dbm = limit_dbm
        self._configure_playback()
        self._has_restored_settings = False

    @override
    @repeat_after_fault
    def tune(self, carrier_hz: float) -> None:
        self._link.set_number(f"{self._source_prefix}FREQ", carrier_hz, _FREQUENCY_TOLERANCE_HZ, wait=True)

    @override
    def load(self, samples: Samples, sample_rate_hz: float) -> None:
        self._check_waveform(len(samples), sample_rate_hz)
        self._load_with_headroom(samples, sample_rate_hz, self.headroom_db)

    @override
    def set_level(self, level_dbm: float) -> None:
        # Above its limit the instrument clamps the output but reads back the requested level, so check it here.
        if not -math.inf < level_dbm <= self._level_limit_dbm + LEVEL_TOLERANCE_DB:
            raise self._link.create_error(
                InstrumentCode.GENERATOR_LEVEL_REJECTED,
                f"cannot be set to {level_dbm:.2f} dBm. Use a finite level of at most {self._level_limit_dbm:.2f} dBm.",
            )
        level_dbm = min(round(level_dbm, 2), self._level_limit_dbm)
        if self._has_restored_settings:
            self.prepare(self._level_limit_dbm)
        must_resume_rf = self._reduce_headroom(level_dbm)
        self._link.pop_messages()
        self._write_level(level_dbm, wait=True)
        self._report_level_warnings(level_dbm)
        if must_resume_rf:
            self.set_rf(on=True)

    @override
    @repeat_after_fault
    def set_rf(self, on: bool) -> None:
        if not on or self._level_dbm is None:
            self._switch_output(on=on)
            return
        if self._has_restored_settings:
            self.set_level(self._level_dbm)
        self._enable_output(self._level_dbm)

    @override
    @repeat_after_fault
    def rf_is_on(self) -> bool:
        return self._link.ask(f"{self._output_switch_header}?", replies.flag)

    @abstractmethod
    def _apply_options(self, options: Sequence[str]) -> None:
        """Set the limits from the installed `options`, which are in upper case and have no model prefix."""

    @abstractmethod
    def _query_level_offset_db(self) -> float:
        """Return the difference between the level setting and the power at the connector."""

    @abstractmethod
    def _override_output_settings(self) -> None:
        """Clear the settings that change the output while the level and the frequency read back as set."""

    @abstractmethod
    def _program_level_limit(self, limit_dbm: float) -> None:
        """Save the instrument's own level limit, and replace it."""

    @abstractmethod
    def _configure_playback(self) -> None:
        """Configure the level control, the I/Q modulator and continuous playback."""

    @abstractmethod
    def _play_waveform(self, waveform: ScaledWaveform, codes: NDArray[np.int16]) -> None:
        """Upload `codes`, the I/Q pairs of `waveform` with shape (N, 2), start the ARB, and verify its state."""

    @abstractmethod
    def _enable_output(self, level_dbm: float) -> None:
        """Switch RF on, at the average power `level_dbm`."""

    @abstractmethod
    def _report_conditions(self, messages: Sequence[ErrorQueueEntry]) -> None:
        """Add a warning for the condition `messages` that followed a level change."""

    @property
    def _idle_level_dbm(self) -> float:
        return min(_IDLE_LEVEL_DBM, self._level_limit_dbm)

    def _query_max_sample_rate_hz(self, header: str, min_expected_hz: float) -> float | None:
        """Return the upper limit of the setting `header`, or None if the instrument does not report a plausible one."""
        # A unit that ignores the parameter replies with the present rate, which is a lower bound of the limit.
        rate_hz = self._link.query_optional(f"{header}? MAX", replies.number)
        if rate_hz is None or rate_hz < min_expected_hz:
            return None
        return min(rate_hz, type(self).limits.max_sample_rate_hz)

    def _check_level_offset(self) -> None:
        if offset_db := self._query_level_offset_db():
            raise self._link.create_error(
                InstrumentCode.GENERATOR_LEVEL_OFFSET,
                f"has a level offset of {offset_db:g} dB on path {self.path}, so its level setting differs from the "
                "power at the connector. Set the offset to 0 dB, and declare the loss in bench.input_loss.",
            )

    def _switch_output(self, *, on: bool) -> None:
        self._is_rf_confirmed_off = False
        self._link.switch(f"{self._output_switch_header} {'ON' if on else 'OFF'}", on, self.rf_is_on)
        self._is_rf_confirmed_off = not on

    @repeat_after_fault
    def _write_level(self, level_dbm: float, *, wait: bool = False) -> None:
        self._level_dbm = level_dbm
        self._send_level(level_dbm, wait=wait)

    def _send_level(self, level_dbm: float, *, wait: bool = False) -> None:
        self._link.set_number(f"{self._source_prefix}POW", level_dbm, LEVEL_TOLERANCE_DB, wait=wait)

    def _reduce_headroom(self, level_dbm: float) -> bool:
        """Reload the waveform if its full scale at `level_dbm` exceeds the limit. Return whether RF was switched off.

        The full scale is then the limit, which the caller applies to the peaks between samples too, so nothing clips.
        """
        waveform = self._waveform
        if waveform is None:
            return False
        headroom_db = max(self._level_limit_dbm - level_dbm - waveform.crest_factor_db, 0.0)
        if waveform.peak_offset_db <= headroom_db + _HEADROOM_TOLERANCE_DB:
            return False
        was_rf_on = self.rf_is_on()
        if was_rf_on:
            self.set_rf(on=False)
        self._load_with_headroom(waveform.samples, waveform.sample_rate_hz, headroom_db)
        return was_rf_on

    def _report_level_warnings(self, level_dbm: float) -> None:
        if self._waveform is None:
            return
        self._report_conditions(self._link.pop_messages())
        peak_dbm = level_dbm + self._waveform.crest_factor_db
        if peak_dbm > self.specified_peak_dbm and not self._has_reported_peak_range:
            self._has_reported_peak_range = True
            self._overrides.add_warning(
                InstrumentCode.GENERATOR_PEAK_ABOVE_RANGE,
                f"is set to a peak of {peak_dbm:+.1f} dBm, and may compress above {self.specified_peak_dbm:+g} dBm. "
                "Reduce the input loss, or add a linear preamplifier.",
            )

    def _check_waveform(self, sample_count: int, sample_rate_hz: float) -> None:
        code = InstrumentCode.GENERATOR_WAVEFORM_REJECTED
        if self.bandwidth_hz(sample_rate_hz) == 0:
            raise self._link.create_error(
                code,
                f"cannot play {sample_rate_hz / 1e6:g} MS/s. Use a sample rate from {self.min_sample_rate_hz:g} S/s "
                f"to {self.limits.max_sample_rate_hz / 1e6:g} MS/s.",
            )
        if not 0 < sample_count <= self.max_waveform_length:
            raise self._link.create_error(
                code, f"cannot play {sample_count} samples. Use 1 to {self.max_waveform_length} samples."
            )
        if (stored_count := self.count_stored_samples(sample_count)) > self.max_waveform_length:
            raise self._link.create_error(
                code,
                f"cannot play {sample_count} samples, which it would store as {stored_count}. Use a multiple of "
                f"{self.waveform_length_step} samples.",
            )

    def _load_with_headroom(self, samples: Samples, sample_rate_hz: float, headroom_db: float) -> None:
        try:
            codes = quantize_samples(samples, 10 ** (headroom_db / 20) * compute_peak(samples))
        except ValueError as error:
            raise self._link.create_error(
                InstrumentCode.GENERATOR_WAVEFORM_REJECTED,
                f"cannot play the waveform: {error}. Use finite samples that are not all zero.",
            ) from None
        _, rms_offset_db, peak_offset_db = measure_level_offsets(split_blocks(codes))
        waveform = ScaledWaveform(samples, sample_rate_hz, rms_offset_db, peak_offset_db)
        if (period_count := self.count_stored_samples(len(codes)) // len(codes)) > 1:
            codes = np.tile(codes, (period_count, 1))
        self._link.run_repeatable(lambda: self._replace_waveform(waveform, codes), codes=_UPLOAD_FAULT_CODES)

    def _replace_waveform(self, waveform: ScaledWaveform, codes: NDArray[np.int16]) -> None:
        self._waveform = None
        if self._level_dbm is not None and self._level_dbm + waveform.crest_factor_db > self._level_limit_dbm:
            self._write_level(self._idle_level_dbm)  # the old level would exceed the limit
        self._play_waveform(waveform, codes)
        self._waveform = waveform


def compute_upload_timeout_scale(byte_count: int) -> float:
    """Return the timeout for transferring or loading `byte_count` bytes, as a multiple of `Connection.timeout_s`."""
    return _UPLOAD_TIMEOUT_SCALE + byte_count / _UPLOAD_BYTES_PER_TIMEOUT


def _round_down_level(level_dbm: float) -> float:
    """Round down to the 0.01 dB resolution, so that the programmed limit never exceeds the requested one."""
    step_count = round(100 * level_dbm, 6)  # removes floating-point error, as in 100 * 0.29 = 28.999...
    return math.floor(step_count) / 100
