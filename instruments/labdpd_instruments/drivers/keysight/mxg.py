"""The Keysight N5182B MXG and N5172B EXG vector signal generators."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import ClassVar, Literal, override

import numpy as np
from numpy.typing import NDArray

from labdpd_instruments import replies
from labdpd_instruments.codes import InstrumentCode
from labdpd_instruments.drivers.arb_generator import (
    MAX_UPLOAD_LENGTH,
    SAMPLE_RATE_TOLERANCE,
    ArbGenerator,
    BasebandLimits,
    ScaledWaveform,
    compute_upload_timeout_scale,
)
from labdpd_instruments.drivers.setting_overrides import Setting
from labdpd_instruments.interfaces import Connection
from labdpd_instruments.replies import ErrorQueueEntry

_WAVEFORM_NAME = '"WFM1:LABDPD"'  # only volatile memory can be played
_CATALOG_ENTRY = re.compile(r'"LABDPD, *WFM1, *(\d+)')  # name, type and size
# From the N5182A user's guide: the lowest nominal reference of a power search, relative to full scale.
_MIN_SEARCH_REFERENCE = 0.1

# Instrument limits that are not confirmed by the manuals.
_BASE_MEMORY_SAMPLES = 32_000_000
_MEMORY_OPTIONS = frozenset({"021", "022", "023"})  # each holds more than one upload can transfer

_RMS_TOLERANCE = 2e-3  # relative; a design margin of 0.02 dB
_FULL_SCALING_PERCENT = 100

# Each of these changes the output while the level and the frequency read back as set.
_OUTPUT_SETTINGS = (
    Setting("UNIT:POW", "DBM", is_required=True, is_optional=True),
    Setting("CORR:STAT", "OFF", is_required=True, is_verified=True, is_restored=True),
    Setting("POW:MODE", "FIX", is_required=True, is_verified=True),
    Setting("POW:REF:STAT", "OFF", is_required=True, is_verified=True, is_restored=True),
    Setting("FREQ:MODE", "CW", is_required=True, is_verified=True),
    Setting("FREQ:OFFS", "0", is_required=True, is_verified=True, is_optional=True),
    Setting("FREQ:MULT", "1", is_required=True, is_verified=True, is_optional=True),
    *(
        Setting(f"{feature}:STAT", "OFF", is_required=True, is_optional=True)
        for feature in ("FREQ:REF", "AM", "FM", "PM", "PULM")
    ),
    Setting("DM:POL", "NORM", is_required=True),
    Setting("DM:IQAD:STAT", "OFF", is_required=True),
)
_PLAYBACK_SETTINGS = (
    # A closed loop would alter the envelope, and overshoot after an idle gap.
    Setting("POW:ALC", "OFF", is_required=True, is_verified=True, is_restored=True),
    Setting("POW:ALC:SEAR:REF", "RMS", is_required=True, is_verified=True, is_restored=True),
    Setting("POW:ALC:SEAR", "ON", is_required=True, is_verified=True, is_restored=True),
    Setting("POW:PROT", "ON", is_optional=True),  # attenuates the output during a search
    Setting("DM:SOUR", "INT", is_required=True),
    Setting("DM:STAT", "ON", is_required=True),
    Setting("RAD:ARB:TRIG:TYPE", "CONT", is_required=True),
    Setting("RAD:ARB:TRIG:TYPE:CONT:TYPE", "FREE", is_required=True),
)
# Under `RAD:ARB:`. A file's header can hold each of these, and takes precedence over earlier commands.
_HEADER_SETTINGS = (
    *(Setting(f"MDES:{destination}", "NONE", is_required=True) for destination in ("PULS", "ALCH", "AAMP")),
    Setting("FILT:STAT", "OFF", is_required=True),
    Setting("BAS:FREQ:OFFS", "0", is_required=True),
    Setting("IQ:MOD:ATT:AUTO", "ON", is_required=True),
    Setting("NOIS", "OFF", is_required=True, is_optional=True),
)


class _XSeriesGenerator(ArbGenerator):
    """A generator whose level is calibrated by a power search on the RMS value in the waveform's header.

    The driver writes that value, because the instrument's own calculation omits runs of zeros. The headroom is in the
    samples and the runtime scaling is 100 %, so the level is right whether or not the search accounts for the scaling.

    Args:
        connection: The address, timeout and traffic log.
        path: Ignored.

    Attributes:
        limits_by_option: The limits of each baseband option, from the widest to the narrowest.
    """

    limits_by_option: ClassVar[Mapping[str, BasebandLimits]]
    min_waveform_length = 60
    waveform_length_step = 4  # published drivers require multiples of 2 or of 4
    headroom_db = -20 * math.log10(0.7)  # the usual runtime scaling of 70 %
    # Limits that are not confirmed by the manuals.
    min_sample_rate_hz = 1e3
    specified_peak_dbm = 18.0

    def __init__(self, connection: Connection, path: Literal["A", "B"] = "A") -> None:
        super().__init__(connection, path, _is_condition_message)

    @override
    def _apply_options(self, options: Sequence[str]) -> None:
        self.max_waveform_length = _BASE_MEMORY_SAMPLES if _MEMORY_OPTIONS.isdisjoint(options) else MAX_UPLOAD_LENGTH
        if installed := [limits for name, limits in self.limits_by_option.items() if name in options]:
            self.limits = installed[0]
            return
        widest, narrowest = self.limits_by_option.values()
        rate_hz = self._query_max_sample_rate_hz("RAD:ARB:SCL:RATE", narrowest.max_sample_rate_hz)
        self.limits = replace(widest, max_sample_rate_hz=rate_hz) if rate_hz else narrowest

    @override
    def _query_level_offset_db(self) -> float:
        offset_db = self._link.query_optional("POW:OFFS?", replies.number)
        if offset_db is None:
            self._overrides.add_warning(
                InstrumentCode.RF_COMMAND_REJECTED,
                "does not answer POW:OFFS?. Check on its front panel that the amplitude offset is 0 dB.",
            )
        return offset_db or 0.0

    @override
    def _override_output_settings(self) -> None:
        for setting in _OUTPUT_SETTINGS:
            self._overrides.apply_setting(setting)
        # A previous user's limit could be below the idle level.
        self._overrides.apply_setting(Setting("POW:USER:ENAB", "OFF", is_optional=True, is_restored=True))

    @override
    def _program_level_limit(self, limit_dbm: float) -> None:
        # The sources of these commands name no model, so a rejection is a warning. `set_level` enforces the limit too.
        limit = Setting("POW:USER:MAX", f"{limit_dbm:z.12g}", is_verified=True, is_restored=True)
        if self._overrides.apply_setting(limit):
            self._overrides.apply_setting(Setting("POW:USER:ENAB", "ON", is_verified=True, is_restored=True))

    @override
    def _configure_playback(self) -> None:
        for setting in _PLAYBACK_SETTINGS:
            self._overrides.apply_setting(setting)

    @override
    def _play_waveform(self, waveform: ScaledWaveform, codes: NDArray[np.int16]) -> None:
        link, sample_rate_hz = self._link, waveform.sample_rate_hz
        timeout_scale = compute_upload_timeout_scale(codes.nbytes)
        link.command("OUTP:MOD OFF")
        link.command("RAD:ARB:STAT OFF", wait=True)
        link.write(f"MMEM:DATA {_WAVEFORM_NAME},", codes.astype(">i2").tobytes(), timeout_scale=timeout_scale)
        link.wait_for_completion(timeout_scale)
        link.check_error_queue(f"uploading {len(codes)} samples to {_WAVEFORM_NAME}")
        self._verify_stored_length(codes)
        search_reference = _compute_search_reference(waveform)
        link.command(f"RAD:ARB:HEAD:RMS {_WAVEFORM_NAME},{search_reference:.6f}")
        for command in (f"RAD:ARB:WAV {_WAVEFORM_NAME}", "RAD:ARB:STAT ON"):
            link.command(command, wait=True, timeout_scale=timeout_scale)
        for setting in _HEADER_SETTINGS:
            self._overrides.apply_setting(setting, "RAD:ARB:")
        link.set_number("RAD:ARB:SCL:RATE", sample_rate_hz, SAMPLE_RATE_TOLERANCE * sample_rate_hz, wait=True)
        link.set_number("RAD:ARB:RSC", _FULL_SCALING_PERCENT, 0)
        self._overrides.apply_setting(Setting("OUTP:MOD", "ON", is_required=True, is_verified=True))
        self._verify_search_reference(search_reference)
        self._report_conditions(link.pop_messages())

    @override
    def _enable_output(self, level_dbm: float) -> None:
        # A search needs RF on, so the gain is that of the previous waveform until the level change starts one.
        self._reduce_headroom(level_dbm)
        self._send_level(self._idle_level_dbm)
        self._switch_output(on=True)
        self._write_level(level_dbm, wait=True)
        self._report_conditions(self._link.pop_messages())

    @override
    def _send_level(self, level_dbm: float, *, wait: bool = False) -> None:
        if waveform := self._waveform:  # the output is lower by the ratio of the search reference to the true RMS
            level_dbm += waveform.rms_offset_db + 20 * math.log10(_compute_search_reference(waveform))
        super()._send_level(round(level_dbm, 2), wait=wait)

    @override
    def _report_conditions(self, messages: Sequence[ErrorQueueEntry]) -> None:
        for message in messages:
            if _is_over_range_message(message):
                self._overrides.add_warning(
                    InstrumentCode.GENERATOR_DAC_OVER_RANGE,
                    f"reported {message}, so it clips between samples. Raise the sample rate, or lower the drive.",
                )
            else:
                self._overrides.add_warning(
                    InstrumentCode.GENERATOR_PEAK_ABOVE_RANGE,
                    f"reported {message}, so it cannot reach the level. Reduce the input loss, or add a preamplifier.",
                )

    def _verify_stored_length(self, codes: NDArray[np.int16]) -> None:
        """Compare the catalog's file size with `codes`, because the instrument plays any data without a check."""
        catalog = self._link.query_optional('MMEM:CAT? "WFM1:"', replies.parse_keyword)
        entry = _CATALOG_ENTRY.search(catalog or "")
        # The unit of the size is not confirmed, nor that it excludes padding.
        if entry and int(entry[1]) < codes.nbytes and int(entry[1]) != len(codes):
            raise self._link.create_error(
                InstrumentCode.GENERATOR_UPLOAD_MISMATCH,
                f"stored {entry[1]} bytes of {codes.nbytes} in {_WAVEFORM_NAME}. Delete other waveforms from its "
                "volatile memory.",
            )

    def _verify_search_reference(self, expected: float) -> None:
        readback = self._link.query_optional(f"RAD:ARB:HEAD:RMS? {_WAVEFORM_NAME}", replies.number)
        if readback is not None and not math.isclose(readback, expected, rel_tol=_RMS_TOLERANCE):
            raise self._link.create_error(
                InstrumentCode.GENERATOR_UPLOAD_MISMATCH,
                f"has an RMS value of {readback:g} instead of {expected:.6f} in the header of {_WAVEFORM_NAME}, so its "
                "level would be wrong. Check that no other program is using it.",
            )


class N5182b(_XSeriesGenerator):
    """The N5182B MXG. The limits of its options are not confirmed by the manuals."""

    model_pattern = "N5182B"
    limits_by_option: ClassVar = {"657": BasebandLimits(200e6, 160e6), "656": BasebandLimits(100e6, 80e6)}
    limits = limits_by_option["657"]


class N5172b(_XSeriesGenerator):
    """The N5172B EXG. The sample rates of its options are those of a published driver."""

    model_pattern = "N5172B"
    limits_by_option: ClassVar = {"655": BasebandLimits(150e6, 120e6), "653": BasebandLimits(75e6, 60e6)}
    limits = limits_by_option["655"]


def _compute_search_reference(waveform: ScaledWaveform) -> float:
    """Return the RMS magnitude relative to full scale, or the lowest value with which a power search succeeds."""
    return max(math.pow(10, -waveform.rms_offset_db / 20), _MIN_SEARCH_REFERENCE)


def _is_condition_message(entry: ErrorQueueEntry) -> bool:
    """Return whether `entry` reports an unleveled output or a DAC over range, which are matched by description."""
    return "unlevel" in entry.description.lower() or _is_over_range_message(entry)


def _is_over_range_message(entry: ErrorQueueEntry) -> bool:
    return bool(re.search("DAC over.?range", entry.description, re.IGNORECASE))
