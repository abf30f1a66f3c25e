"""The Rohde & Schwarz SMW200A and SMBV100B vector signal generators."""

import hashlib
from collections.abc import Sequence
from typing import Literal, override

import numpy as np
from numpy.typing import NDArray

from labdpd_instruments import replies
from labdpd_instruments.codes import InstrumentCode
from labdpd_instruments.drivers.arb_generator import MAX_UPLOAD_LENGTH, BasebandLimits, ScaledWaveform
from labdpd_instruments.drivers.rohde_schwarz.vector_generator import VectorGenerator
from labdpd_instruments.drivers.setting_overrides import Setting
from labdpd_instruments.errors import InstrumentError
from labdpd_instruments.interfaces import Connection

# Only the rates of 200 MS/s (SMW-B10) and 600 MS/s (SMBV100B) are confirmed. Each table starts with its widest option.
_SMW_WIDEBAND_LIMITS = {"K527": BasebandLimits(2400e6, 2000e6), "K525": BasebandLimits(1200e6, 1000e6)}
_SMW_WIDEBAND_BASE_LIMITS = BasebandLimits(600e6, 500e6)
_SMW_EXTENDED_LIMITS = BasebandLimits(200e6, 160e6)  # B10 with K522
_SMBV_LIMITS = {"K524": BasebandLimits(600e6, 500e6), "K523": BasebandLimits(300e6, 240e6)}
_SMBV_MAX_LIMITS = BasebandLimits(1200e6, 1000e6)  # K525
_BASE_LIMITS = BasebandLimits(150e6, 120e6)
_BASE_MEMORY_SAMPLES = 64 * 2**20
_MEMORY_OPTIONS = frozenset({"K511", "K512", "K513"})  # each holds more than one upload can transfer
_SMW_WIDEBAND_OPTIONS = frozenset({"B9", "B9F"})

_DIGEST_LENGTH = 16  # hexadecimal digits
# Under `SOUR<n>:`. The level comes from a table, so no sample-and-hold measurement emits a leveling pulse.
_TABLE_LEVELING = Setting("POW:ALC", "OFFT", is_verified=True, is_restored=True)
_ATTENUATED_LEVELING_PULSE = Setting("POW:ALC:SLEV", "ATT", is_optional=True)


class _LinuxGenerator(VectorGenerator):
    """The commands that the successors of the SMU200A add."""

    upload_directories = ("/var/user/", "")
    specified_peak_dbm = 18.0  # not confirmed by the manuals

    @override
    def _override_output_settings(self) -> None:
        if self._link.query_optional(f"{self._output_node}:PROT:TRIP?", replies.flag):
            raise self._link.create_error(
                InstrumentCode.RF_SETTING_UNSAFE,
                "has tripped its reverse power protection. Check that its cable goes to the amplifier's input, then "
                "reset the protection on its front panel.",
            )
        self._overrides.apply_setting(Setting("UNIT:POW", "DBM", is_required=True, is_optional=True))
        super()._override_output_settings()

    @override
    def _configure_level_control(self) -> None:
        overrides, source = self._overrides, self._source_prefix
        overrides.apply_setting(_ATTENUATED_LEVELING_PULSE, source)
        if not overrides.apply_setting(_TABLE_LEVELING, source):
            overrides.apply_setting(Setting("POW:ALC", "AUTO", is_required=True), source)

    @override
    def _create_comment(self, codes: NDArray[np.int16]) -> str:
        return f"labdpd {hashlib.sha256(codes.data).hexdigest()[:_DIGEST_LENGTH]}"

    @override
    def _compare_selected_file(self, waveform: ScaledWaveform, comment: str) -> InstrumentError | None:
        selected_comment = self._link.query_optional(f"{self._arb_node}:WAV:TAG? 'comment'", replies.parse_keyword)
        if selected_comment is not None and comment.upper() not in selected_comment:
            return self._link.create_error(
                InstrumentCode.GENERATOR_UPLOAD_MISMATCH,
                f"selected a waveform with the comment {selected_comment!r}, but the uploaded file has {comment!r}. "
                "Check its free disk space.",
            )
        return self._compare_level_offsets(waveform, self._query_baseband_offsets())

    @override
    def _play_waveform(self, waveform: ScaledWaveform, codes: NDArray[np.int16]) -> None:
        super()._play_waveform(waveform, codes)
        if self._link.query_optional(f"{self._arb_node}:TRIG:RMOD?", replies.parse_keyword) == "STOP":
            raise self._link.create_error(
                InstrumentCode.SETTING_READBACK_MISMATCH,
                "reports that its ARB is stopped after loading a waveform. Set its trigger mode to Auto, and check "
                "that no other program is using it.",
            )

    def _query_limits(self, min_expected_hz: float, assumed_hz: float, bandwidth_hz: float) -> BasebandLimits:
        """Return the limits of options with an uncertain highest rate, which is `assumed_hz` without a valid reply."""
        rate_hz = self._query_max_sample_rate_hz(f"{self._arb_node}:CLOC", min_expected_hz)
        return BasebandLimits(rate_hz or assumed_hz, bandwidth_hz)


class Smw200a(_LinuxGenerator):
    """The SMW200A, with path A or B. The arguments are those of `VectorGenerator`."""

    model_pattern = "SMW200"
    limits = _SMW_WIDEBAND_LIMITS["K527"]

    @override
    def _apply_options(self, options: Sequence[str]) -> None:
        wideband_count = sum(name in _SMW_WIDEBAND_OPTIONS for name in options)
        self._has_two_basebands = wideband_count + options.count("B10") > 1
        has_large_memory = wideband_count or not _MEMORY_OPTIONS.isdisjoint(options)
        self.max_waveform_length = MAX_UPLOAD_LENGTH if has_large_memory else _BASE_MEMORY_SAMPLES
        base_rate_hz, base_bandwidth_hz = _BASE_LIMITS.max_sample_rate_hz, _BASE_LIMITS.max_bandwidth_hz
        if wideband_count:
            installed = (limits for name, limits in _SMW_WIDEBAND_LIMITS.items() if name in options)
            self.limits = next(installed, _SMW_WIDEBAND_BASE_LIMITS)
        elif "B10" not in options:
            self.limits = self._query_limits(base_rate_hz, base_rate_hz, base_bandwidth_hz)
        elif "K522" in options:
            self.limits = _SMW_EXTENDED_LIMITS
        else:  # the documented rate of the B10 may need K522
            self.limits = self._query_limits(base_rate_hz, _SMW_EXTENDED_LIMITS.max_sample_rate_hz, base_bandwidth_hz)


class Smbv100b(_LinuxGenerator):
    """The SMBV100B. It has one path, and ignores the argument `path` of `VectorGenerator`."""

    model_pattern = "SMBV100B"
    limits = _SMBV_MAX_LIMITS

    def __init__(self, connection: Connection, path: Literal["A", "B"] = "A") -> None:
        super().__init__(connection, "A")

    @override
    def _apply_options(self, options: Sequence[str]) -> None:
        self.max_waveform_length = _BASE_MEMORY_SAMPLES if _MEMORY_OPTIONS.isdisjoint(options) else MAX_UPLOAD_LENGTH
        if "K525" in options:
            documented_hz = _SMBV_LIMITS["K524"].max_sample_rate_hz
            self.limits = self._query_limits(documented_hz, documented_hz, _SMBV_MAX_LIMITS.max_bandwidth_hz)
        else:
            self.limits = next((limits for name, limits in _SMBV_LIMITS.items() if name in options), _BASE_LIMITS)
