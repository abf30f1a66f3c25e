"""The R&S FSW and FSVA3000 signal analyzers, in their I/Q Analyzer application."""

import logging
import math
from typing import ClassVar, override

import numpy as np

from labdpd_instruments import replies
from labdpd_instruments.codes import InstrumentCode
from labdpd_instruments.drivers.scpi_analyzer import (
    MAX_ACQUISITION_ATTEMPTS,
    MAX_MIXER_PEAK_DBM,
    MIN_ATTENUATION_DB,
    MODE_TIMEOUT_SCALE,
    MW_PER_RMS_VOLT_SQUARED,
    RATE_TO_BANDWIDTH_RATIO,
    ScpiAnalyzer,
    Voltages,
    convert_to_samples,
    is_plausible_voltage,
    round_up_attenuation,
    select_nominal_rate,
)
from labdpd_instruments.drivers.setting_overrides import Setting
from labdpd_instruments.errors import InstrumentError
from labdpd_instruments.formats.int16 import compute_peak
from labdpd_instruments.interfaces import Capture, Connection, Passband
from labdpd_instruments.link import Link
from labdpd_instruments.recovery import repeat_after_fault

_CHANNEL_NAME = "labdpd"
_REFERENCE_LEVEL_HEADER = "DISP:TRAC:Y:RLEV"

# From the manuals of the FSW and the FPL1000.
_OVERLOAD_MASK = 1 << 0 | 1 << 2  # STAT:QUES:POW: RF overload and IF overload
_INPUT_PROTECTION_MASK = 1 << 3  # STAT:QUES:POW
_REFERENCE_MISSING_MASK = 1 << 8  # STAT:QUES:FREQ
_STANDARD_PATH_BANDWIDTH_HZ = 80e6

# Instrument limits that are not confirmed by the manuals.
_ALIGNMENT_REQUIRED_MASK = 1 << 8  # STAT:QUES
_FINE_ATTENUATION_STEP_DB = 1.0
_COARSE_ATTENUATION_STEP_DB = 5.0
_MAX_REFERENCE_LEVEL_DBM = 30.0
_YIG_MIN_FREQUENCY_HZ = 7.5e9

# Design margins, not verified on hardware.
_REFERENCE_LEVEL_HEADROOM_DB = 2.0  # above the expected peak
_INITIAL_ATTENUATION_DB = 10.0
_LEVEL_TOLERANCE_DB = 0.01
_SAMPLE_RATE_TOLERANCE = 1e-9  # relative
_MIN_RECORD_LENGTH = 1000  # enough values to detect the byte order
_MIN_PLAUSIBLE_PEAK_V = 1e-12  # far below the thermal noise

# A new channel may inherit these from the selected one. They are deleted with the channel, so none is restored.
_CHANNEL_SETTINGS = (
    Setting("INIT:CONT", "OFF", is_required=True),
    Setting("TRIG:SOUR", "IMM"),
    Setting("INP:SEL", "RF", is_required=True, is_optional=True),
    Setting("INP:COUP", "AC", is_optional=True),
    Setting("INP:IMP", "50", is_required=True, is_optional=True),
    Setting("INP:GAIN:STAT", "OFF", is_optional=True),  # the preamplifier
    Setting("INP:EATT:STAT", "OFF", is_optional=True),  # the electronic attenuator
    Setting("FREQ:OFFS", "0", is_required=True, is_optional=True),
    Setting(f"{_REFERENCE_LEVEL_HEADER}:OFFS", "0", is_required=True, is_verified=True),
    Setting("CORR:FRES:USER:STAT", "OFF", is_required=True, is_optional=True),
    Setting("SWAP", "OFF", is_required=True, is_verified=True),
    Setting("TRAC:IQ:AVER", "OFF", is_required=True),
)
_WIDEBAND_SETTINGS = (
    Setting("TRAC:IQ:WBAN", "ON", is_optional=True),
    Setting("TRAC:IQ:WBAN:MBW", "MAX", is_optional=True),
)
_INTERLEAVED_ORDER = Setting("TRAC:IQ:DATA:FORM", "IQP", is_required=True, is_verified=True)
_YIG_BYPASS = Setting("INP:FILT:YIG", "OFF", is_verified=True, is_optional=True)
_SEQUENCER_OFF = Setting("SYST:SEQ", "OFF", is_optional=True)


class IqAnalyzer(ScpiAnalyzer[Link]):
    """The base class of the R&S drivers, which make single untriggered acquisitions in a channel of their own.

    `close` deletes that channel, and restores the data format and the reference. The reference level follows the
    attenuation, and a capture whose peak reaches it counts as overloaded.

    Args:
        connection: The address, timeout and traffic log.
    """

    _alignment_timeout_scale = 5 * MODE_TIMEOUT_SCALE
    _automatic_reference = Setting("ROSC:SOUR", "EAUT", is_restored=True)

    def __init__(self, connection: Connection) -> None:
        super().__init__(connection, Link(connection, self._model_pattern))
        self._has_channel = False
        self._is_yig_bypassed = False
        self._is_protection_tripped = False
        self._attenuation_step_db = _FINE_ATTENUATION_STEP_DB
        self._reference_level_dbm = math.inf
        self._is_big_endian: bool | None = None

    @override
    def attenuation_for(self, peak_dbm: float) -> float:
        required_db = peak_dbm + _REFERENCE_LEVEL_HEADROOM_DB - MAX_MIXER_PEAK_DBM
        return round_up_attenuation(max(required_db, MIN_ATTENUATION_DB), self._attenuation_step_db)

    @override
    @repeat_after_fault
    def set_attenuation(self, attenuation_db: float) -> float:
        self._ensure_iq_mode()
        return self._set_input_range(attenuation_db)

    @override
    @repeat_after_fault
    def reference_is_locked(self) -> bool | None:
        self._select_reference()
        self._link.wait_for_completion()
        query = "ROSC:SOUR:EAUT?" if self._has_automatic_reference else "ROSC:SOUR?"
        source = self._link.query_optional(query, replies.parse_keyword)
        if source is None:
            return None
        if source.startswith("INT"):
            return False
        status = self._link.query_optional("STAT:QUES:FREQ:COND?", replies.integer)
        if status is None:
            return True if self._has_automatic_reference else None
        return not status & _REFERENCE_MISSING_MASK

    @override
    def _is_alignment_expired(self) -> bool:
        status = self._link.query_optional("STAT:QUES:COND?", replies.integer)
        return bool((status or 0) & _ALIGNMENT_REQUIRED_MASK)

    @override
    def _restore_settings(self) -> None:
        has_channel, self._has_channel = self._has_channel, False
        try:
            self._overrides.restore_values()
            if has_channel:
                self._link.try_command(f"INST:DEL '{_CHANNEL_NAME}'")
        except InstrumentError:
            self._overrides.report_unrestored({"INST:DEL": f"'{_CHANNEL_NAME}'"} if has_channel else {})

    @override
    def _enter_iq_mode(self) -> None:
        link, overrides = self._link, self._overrides
        self._save_data_format()
        overrides.apply_setting(_SEQUENCER_OFF)
        self._open_channel()
        # First, because an automatic attenuation would follow the reference level when its offset is cleared.
        attenuation_db = max(link.ask("INP:ATT?", replies.number), _INITIAL_ATTENUATION_DB)
        self._set_input_range(attenuation_db)
        for setting in _CHANNEL_SETTINGS:
            overrides.apply_setting(setting)
        if self._get_max_bandwidth_hz() > _STANDARD_PATH_BANDWIDTH_HZ:
            for setting in _WIDEBAND_SETTINGS:
                overrides.apply_setting(setting)
        if not overrides.apply_setting(_INTERLEAVED_ORDER):
            raise link.create_error(
                InstrumentCode.RF_SETTING_UNSAFE,
                "rejected TRAC:IQ:DATA:FORM IQP, so the order of its I and Q values is unknown. Update its firmware.",
            )
        link.command("FORM REAL,32")
        self._is_yig_bypassed = overrides.apply_setting(_YIG_BYPASS)
        self._select_reference()
        self._set_input_range(attenuation_db)  # the cleared settings may have moved the reference level
        if self._query_power_status() & _INPUT_PROTECTION_MASK:
            self._reset_input_protection()

    def _open_channel(self) -> None:
        """Select the driver's channel. One that an earlier process left is deleted, because names must be unique."""
        link = self._link
        channel_list = link.query_optional("INST:LIST?", replies.parse_options)
        may_exist = channel_list is None or _CHANNEL_NAME in channel_list
        # Reusing this driver's own channel keeps its attenuation.
        if may_exist and self._has_channel and link.try_command(f"INST:SEL '{_CHANNEL_NAME}'", log_level=logging.INFO):
            return
        if may_exist:
            link.try_command(f"INST:DEL '{_CHANNEL_NAME}'", log_level=logging.INFO)
        link.write(f"INST:CRE:NEW IQ,'{_CHANNEL_NAME}'")
        self._has_channel = True  # before the wait, so that `close` deletes it after a link fault
        link.wait_for_completion(MODE_TIMEOUT_SCALE)
        if errors := link.read_error_queue():
            self._has_channel = False
            raise link.create_error(
                InstrumentCode.COMMAND_REJECTED,
                f"cannot create an I/Q Analyzer channel: {errors[0]}. Close one of its channels.",
            )

    def _set_input_range(self, attenuation_db: float) -> float:
        """Set the attenuation, then the reference level, and return the attenuation.

        In the other order, a lower reference level would lower an automatic attenuation.
        """
        link = self._link
        applied_db = round_up_attenuation(attenuation_db, self._attenuation_step_db)
        try:
            link.set_number("INP:ATT", applied_db, _LEVEL_TOLERANCE_DB)
        except InstrumentError as error:
            is_refused = error.code in (InstrumentCode.COMMAND_REJECTED, InstrumentCode.SETTING_READBACK_MISMATCH)
            if not (is_refused and applied_db % _COARSE_ATTENUATION_STEP_DB):
                raise
            self._attenuation_step_db = _COARSE_ATTENUATION_STEP_DB
            return self._set_input_range(attenuation_db)
        # Not `set_number`, whose check after a link fault would fail once an attenuation has moved the level.
        level_dbm = min(applied_db + MAX_MIXER_PEAK_DBM, _MAX_REFERENCE_LEVEL_DBM)
        link.command(f"{_REFERENCE_LEVEL_HEADER} {level_dbm:z.12g}")
        self._reference_level_dbm = link.ask(f"{_REFERENCE_LEVEL_HEADER}?", replies.number)
        actual_db = link.ask("INP:ATT?", replies.number)
        if abs(actual_db - applied_db) > _LEVEL_TOLERANCE_DB:
            raise link.create_error(
                InstrumentCode.SETTING_READBACK_MISMATCH,
                f"changed its attenuation from {applied_db:g} dB to {actual_db:g} dB with the reference level. "
                "Check that no other program is using it.",
            )
        return applied_db

    def _query_power_status(self) -> int:
        return self._link.ask("STAT:QUES:POW:COND?", replies.integer)

    def _reset_input_protection(self) -> None:
        """Reconnect the mixer. The analyzer refuses while the overload lasts."""
        self._link.try_command("INP:ATT:PROT:RES", log_level=logging.INFO)
        remedy = "Check the attenuator after the amplifier, and bench.output_loss."
        if self._query_power_status() & _INPUT_PROTECTION_MASK:
            raise self._link.create_error(
                InstrumentCode.ANALYZER_INPUT_PROTECTION, f"has disconnected its input against an overload. {remedy}"
            )
        self._is_protection_tripped = False
        self._overrides.add_warning(
            InstrumentCode.ANALYZER_INPUT_PROTECTION,
            f"had disconnected its input against an overload, and is reconnected. {remedy}",
        )

    @override
    def _check_preselector(self, carrier_hz: float, sample_rate_hz: float) -> None:
        if carrier_hz > _YIG_MIN_FREQUENCY_HZ and not self._is_yig_bypassed:
            self._require_narrow_band(sample_rate_hz, _YIG_MIN_FREQUENCY_HZ, "the YIG filter")

    @override
    def _set_sample_rate(self, requested_hz: float) -> Passband:
        link = self._link
        # A rate beyond the option's adds no bandwidth, but saves the bench from resampling.
        if not link.try_command(f"TRAC:IQ:SRAT {requested_hz:.12g}", log_level=logging.INFO):
            link.command(f"TRAC:IQ:SRAT {RATE_TO_BANDWIDTH_RATIO * self.bandwidth_hz(requested_hz):.12g}")
        reported_hz = link.ask("TRAC:IQ:SRAT?", replies.number)
        actual_hz = select_nominal_rate(reported_hz, [requested_hz], _SAMPLE_RATE_TOLERANCE)
        filter_bandwidth_hz = link.query_optional("TRAC:IQ:BWID?", replies.number) or math.inf
        return Passband(actual_hz, min(self.bandwidth_hz(actual_hz), filter_bandwidth_hz))

    @override
    def _acquire_capture(self, count: int, sample_rate_hz: float) -> Capture:
        link = self._link
        if self._is_protection_tripped:
            self._reset_input_protection()
        record_length = max(count, _MIN_RECORD_LENGTH)
        timeout_scale = self._compute_timeout_scale(record_length, sample_rate_hz)
        for _ in range(MAX_ACQUISITION_ATTEMPTS):
            if record_length != self._capture_length:
                self._set_record_length(record_length)
            # Unlike TRAC:IQ:DATA:MEM?, this query starts an acquisition, so it cannot return an earlier one.
            values = link.query_values("TRAC:IQ:DATA?", "<f4", timeout_scale=timeout_scale)
            status = self._query_power_status()
            link.check_error_queue("TRAC:IQ:DATA?")
            self._is_protection_tripped = bool(status & _INPUT_PROTECTION_MASK)
            values_v = self._decode_values(values)
            if len(values_v) >= 2 * count:
                samples = convert_to_samples(values_v, count, MW_PER_RMS_VOLT_SQUARED)
                # The status bits are confirmed only for a related model, so the samples are checked too.
                is_clipped = compute_peak(samples) >= 10 ** ((self._reference_level_dbm - _LEVEL_TOLERANCE_DB) / 20)
                is_overloaded = is_clipped or self._is_protection_tripped or bool(status & _OVERLOAD_MASK)
                return Capture(samples, sample_rate_hz, is_overloaded)
            self._capture_length = None
        raise self._create_stale_data_error(len(values_v) // 2, count)

    def _set_record_length(self, record_length: int) -> None:
        # Not `set_number`, whose check after a link fault would fail once a sample rate has moved the length.
        self._capture_length = None
        self._link.command(f"TRAC:IQ:RLEN {record_length}")
        actual_length = self._link.ask("TRAC:IQ:RLEN?", replies.integer)
        if actual_length < record_length:
            raise self._create_length_error(record_length, actual_length)
        self._capture_length = record_length

    def _decode_values(self, values: Voltages) -> Voltages:
        """Return the volts in a block that was read as little-endian.

        No manual confirms the byte order, so the first nonzero capture determines it. In the wrong order, the
        exponents are mantissa bits: some values are huge, or all are tiny if the mantissas end in zeros.
        """
        swapped = values.view(values.dtype.newbyteorder())
        if self._is_big_endian is None and values.view(np.uint8).any():
            for is_big_endian, candidate in ((False, values), (True, swapped)):
                if is_plausible_voltage(candidate) and max(candidate.max(), -candidate.min()) > _MIN_PLAUSIBLE_PEAK_V:
                    self._is_big_endian = is_big_endian
                    break
        values_v = swapped if self._is_big_endian else values
        if len(values_v) % 2 or not is_plausible_voltage(values_v):
            raise self._create_invalid_data_error("TRAC:IQ:DATA?", len(values_v))
        return values_v


class Fsw(IqAnalyzer):
    """The FSW. Each bandwidth option is named after its width in MHz."""

    max_capture_length = 440_000_000
    _model_pattern = r"^FSW(?![A-Z])"
    _standard_bandwidth_hz = 10e6
    _option_bandwidths_hz: ClassVar = {
        **{f"B{width}": width * 1e6 for width in (28, 40, 80, 160, 320, 500, 512, 1200)},
        **{f"B{width + 1}": width * 1e6 for width in (2000, 4000, 6000, 8000)},
        "B160R": 160e6,  # with real-time analysis
        "B512R": 512e6,
        "B800R": 800e6,
    }
    max_model_bandwidth_hz = max(_option_bandwidths_hz.values())


class Fsva3000(IqAnalyzer):
    """The FSVA3000 and the FSV3000. Each bandwidth option is named after its width in MHz."""

    max_capture_length = 100_000_000
    _model_pattern = r"^FSVA?-?3\d{3}"
    _standard_bandwidth_hz = 28e6
    _option_bandwidths_hz: ClassVar = {f"B{width}": width * 1e6 for width in (40, 200, 400, 600, 1000)}
    max_model_bandwidth_hz = max(_option_bandwidths_hz.values())
