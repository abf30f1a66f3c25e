"""The Rohde & Schwarz SMU200A vector signal generator."""

import contextlib
from collections.abc import Sequence
from typing import override

import numpy as np
from numpy.typing import NDArray

from labdpd_instruments import replies
from labdpd_instruments.codes import InstrumentCode
from labdpd_instruments.drivers.arb_generator import BasebandLimits, ScaledWaveform
from labdpd_instruments.drivers.rohde_schwarz.vector_generator import VectorGenerator
from labdpd_instruments.drivers.setting_overrides import Setting
from labdpd_instruments.errors import InstrumentError, LinkError

# From the SMU200A manual. A waveform at any rate but the DAC's passes through a resampler.
_DAC_RATE_HZ = 100e6
_MAX_BANDWIDTH_HZ = 80e6
_RESAMPLER_BANDWIDTH_RATIO = 0.68  # usable RF bandwidth / sample rate

# Instrument limits that are not confirmed by the manual.
_MAX_WAVEFORM_LENGTH = 128 * 2**20  # with the largest memory option
_MEMORY_SAMPLES_BY_OPTION = {"B11": 16 * 2**20, "B10": 64 * 2**20, "B9": _MAX_WAVEFORM_LENGTH}
_SPECIFIED_PEAK_DBM = 13.0
_HIGH_POWER_SPECIFIED_PEAK_DBM = 19.0
_HIGH_POWER_OPTIONS_BY_PATH = {"A": "B31", "B": "B36"}


class Smu200a(VectorGenerator):
    """The SMU200A, with path A or B. The arguments are those of `VectorGenerator`."""

    model_pattern = "SMU200"
    limits = BasebandLimits(_DAC_RATE_HZ, _MAX_BANDWIDTH_HZ)
    max_waveform_length = _MAX_WAVEFORM_LENGTH
    specified_peak_dbm = _SPECIFIED_PEAK_DBM
    upload_directories = ("", "D:\\", "/var/user/")  # the last two are the user's on Windows and on Linux units

    _has_level_tag: bool | None = None

    @override
    def bandwidth_hz(self, sample_rate_hz: float) -> float:
        bandwidth_hz = super().bandwidth_hz(sample_rate_hz)
        if bandwidth_hz and sample_rate_hz != _DAC_RATE_HZ:
            return _RESAMPLER_BANDWIDTH_RATIO * sample_rate_hz
        return bandwidth_hz

    @override
    def _apply_options(self, options: Sequence[str]) -> None:
        lengths = [_MEMORY_SAMPLES_BY_OPTION[name] for name in options if name in _MEMORY_SAMPLES_BY_OPTION]
        self._has_two_basebands = len(lengths) > 1
        self.max_waveform_length = max(lengths, default=_MAX_WAVEFORM_LENGTH)
        if _HIGH_POWER_OPTIONS_BY_PATH[self.path] in options:
            self.specified_peak_dbm = _HIGH_POWER_SPECIFIED_PEAK_DBM

    @override
    def _configure_level_control(self) -> None:
        self._overrides.apply_setting(Setting("POW:ALC", "AUTO"), self._source_prefix)

    @override
    def _create_comment(self, codes: NDArray[np.int16]) -> str:
        return "labdpd"

    @override
    def _compare_selected_file(self, waveform: ScaledWaveform, comment: str) -> InstrumentError | None:
        # The offsets also distinguish a file from its predecessor.
        return self._compare_level_offsets(waveform, self._query_level_tag() or self._query_baseband_offsets())

    def _query_level_tag(self) -> list[float] | None:
        """Return the numbers in the `LEVEL OFFS` tag, or None if the firmware does not report that tag."""
        if self._has_level_tag is False:
            return None
        try:
            reply = self._link.ask(f"{self._arb_node}:WAV:TAG? 'LEVEL OFFS'", replies.parse_keyword)
        except LinkError as error:
            if self._has_level_tag or error.code != InstrumentCode.LINK_TIMEOUT:
                raise
            reply = ""  # a rejected query has no reply
        with contextlib.suppress(ValueError):
            offsets_db = replies.parse_numbers(reply)
            self._has_level_tag = True
            return offsets_db
        self._link.read_error_queue()  # discards the rejection
        self._has_level_tag = False
        return None
