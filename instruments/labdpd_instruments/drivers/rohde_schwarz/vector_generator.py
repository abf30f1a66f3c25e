"""The commands that the Rohde & Schwarz vector signal generators share."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from typing import ClassVar, Literal, override

import numpy as np
from numpy.typing import NDArray

from labdpd_instruments import replies
from labdpd_instruments.codes import InstrumentCode
from labdpd_instruments.drivers.arb_generator import (
    LEVEL_TOLERANCE_DB,
    SAMPLE_RATE_TOLERANCE,
    ArbGenerator,
    ScaledWaveform,
    compute_upload_timeout_scale,
)
from labdpd_instruments.drivers.setting_overrides import Setting
from labdpd_instruments.errors import InstrumentError
from labdpd_instruments.formats import wv
from labdpd_instruments.formats.int16 import split_blocks
from labdpd_instruments.interfaces import Connection
from labdpd_instruments.replies import ErrorQueueEntry

_PATH_NUMBERS = {"A": 1, "B": 2}
_DIRECTORY_ERROR_NUMBERS = range(-258, -250)  # SCPI errors for a missing, full or protected medium, or a bad name
_PEAK_TOLERANCE_DB = 0.1  # a design margin

# Under `SOUR<n>:`. Each of these changes the output while the level and the frequency read back as set.
_OUTPUT_SETTINGS = (
    Setting("CORR:STAT", "OFF", is_required=True, is_verified=True, is_restored=True),
    Setting("POW:MODE", "CW", is_required=True, is_verified=True),
    Setting("POW:SPC:STAT", "OFF", is_required=True, is_verified=True, is_optional=True),  # a power sensor's servo
    Setting("POW:ATT:DIG", "0", is_required=True, is_verified=True, is_optional=True),
    Setting("BB:PGA", "0", is_required=True, is_verified=True, is_optional=True),
    Setting("FREQ:MODE", "CW", is_required=True, is_verified=True),
    Setting("FREQ:OFFS", "0", is_required=True, is_verified=True),
    Setting("FREQ:MULT", "1", is_required=True, is_verified=True, is_optional=True),
    Setting("BB:FOFF", "0", is_required=True),
    Setting("IQ:SWAP", "OFF", is_required=True),
    Setting("IQ:IMP", "OFF", is_required=True),
    *(
        Setting(f"{feature}:STAT", "OFF", is_required=True, is_optional=True)
        for feature in ("IQ:DPD", "AWGN", "FSIM", "AM", "FM", "PM", "PULM")
    ),
)
_PLAYBACK_SETTINGS = (
    Setting("BB:ARB:SEQ", "AUTO"),  # continuous playback without a trigger
    Setting("IQ:STAT", "ON"),
    Setting("IQ:WBST", "ON"),  # wideband I/Q modulator settings
)


class VectorGenerator(ArbGenerator):
    """A generator that plays `.wv` files.

    The `LEVEL OFFS` tag of each file is computed from its samples, so the level setting equals the average power.

    Args:
        connection: The address, timeout and traffic log.
        path: The baseband and RF path.

    Attributes:
        upload_directories: The directories to try in turn. An empty string is the current directory.
    """

    upload_directories: ClassVar[tuple[str, ...]]
    min_sample_rate_hz = 400  # documented for the SMW200A and the SMBV100B
    min_waveform_length = 512  # not confirmed by the manuals
    headroom_db = 0.5  # a design margin for the resampler's overshoot

    def __init__(self, connection: Connection, path: Literal["A", "B"] = "A") -> None:
        super().__init__(connection, path, _is_limit_message)
        self._source_prefix = f"SOUR{_PATH_NUMBERS[path]}:"
        self._output_node = f"OUTP{_PATH_NUMBERS[path]}"
        self._output_switch_header = f"{self._output_node}:STAT"
        self._arb_node = f"{self._source_prefix}BB:ARB"
        self._file_name = f"labdpd_{path.lower()}.wv"
        self._directories = self.upload_directories
        self._has_two_basebands = False
        self._verified_sample_rate_hz: float | None = None

    @abstractmethod
    def _configure_level_control(self) -> None:
        """Select a mode of the automatic level control (ALC) without a closed loop, which would alter the envelope."""

    @abstractmethod
    def _create_comment(self, codes: NDArray[np.int16]) -> str:
        """Return the `COMMENT` tag of the file with the I/Q pairs `codes`."""

    @abstractmethod
    def _compare_selected_file(self, waveform: ScaledWaveform, comment: str) -> InstrumentError | None:
        """Return an error if the selected file is not the one that was uploaded for `waveform` with `comment`."""

    @override
    def _query_level_offset_db(self) -> float:
        return self._link.ask(f"{self._source_prefix}POW:OFFS?", replies.number)

    @override
    def _override_output_settings(self) -> None:
        overrides = self._overrides
        for setting in _OUTPUT_SETTINGS:
            overrides.apply_setting(setting, self._source_prefix)
        # A baseband that is routed from the other path would add to this path's signal.
        for path in _PATH_NUMBERS if self._has_two_basebands else (self.path,):
            route = Setting("BB:ROUT", path, is_required=True, is_optional=True)
            overrides.apply_setting(route, f"SOUR{_PATH_NUMBERS[path]}:")
        overrides.apply_setting(Setting(f"{self._output_node}:AMOD", "AUTO"))  # `FIX` restricts the level range

    @override
    def _program_level_limit(self, limit_dbm: float) -> None:
        header = f"{self._source_prefix}POW:LIM"
        self._overrides.save_value(header, f"{self._link.ask(f'{header}?', replies.number):.12g}")
        self._link.set_number(header, limit_dbm, LEVEL_TOLERANCE_DB)

    @override
    def _configure_playback(self) -> None:
        self._link.command(f"{self._source_prefix}IQ:SOUR BAS")
        self._configure_level_control()
        for setting in _PLAYBACK_SETTINGS:
            self._overrides.apply_setting(setting, self._source_prefix)

    @override
    def _play_waveform(self, waveform: ScaledWaveform, codes: NDArray[np.int16]) -> None:
        comment = self._create_comment(codes)
        file_data = b"".join(wv.encode_blocks(lambda: split_blocks(codes), waveform.sample_rate_hz, comment))
        failures = []
        for directory in self._directories:
            failure = self._try_load_file(directory + self._file_name, file_data)
            if failure := failure or self._compare_selected_file(waveform, comment):
                failures.append(failure)
                continue
            self._directories = tuple(dict.fromkeys((directory, *self._directories)))
            self._verify_sample_rate(waveform.sample_rate_hz)
            return
        raise failures[0]

    @override
    def _enable_output(self, level_dbm: float) -> None:
        self._verify_peak_power(level_dbm)
        self._switch_output(on=True)

    @override
    def _report_conditions(self, messages: Sequence[ErrorQueueEntry]) -> None:
        if messages:
            self._overrides.add_warning(
                InstrumentCode.GENERATOR_LEVEL_LIMITED,
                f"limits its peak power to {self._level_limit_dbm:.2f} dBm, which reduces the output. Lower the drive.",
            )

    def _verify_peak_power(self, level_dbm: float) -> None:
        """Compare the generator's own peak envelope power (PEP) with that of the loaded waveform at `level_dbm`."""
        if self._waveform is None:
            return
        query = f"{self._source_prefix}POW:PEP?"
        expected_dbm = level_dbm + self._waveform.crest_factor_db
        peak_dbm = self._link.query_optional(query, replies.number)
        # The reply may be the peak before or after the level limit.
        min_peak_dbm = min(expected_dbm, self._level_limit_dbm) - _PEAK_TOLERANCE_DB
        if peak_dbm is None:
            self._overrides.add_warning(
                InstrumentCode.RF_COMMAND_REJECTED, f"does not answer {query}. Check the PEP on its front panel."
            )
        elif not min_peak_dbm <= peak_dbm <= expected_dbm + _PEAK_TOLERANCE_DB:
            raise self._link.create_error(
                InstrumentCode.GENERATOR_PEAK_MISMATCH,
                f"reports a peak envelope power of {peak_dbm:+.2f} dBm instead of {expected_dbm:+.2f} dBm, so RF was "
                "not switched on. Preset it, and check that no other program is using it.",
            )

    def _try_load_file(self, file_path: str, file_data: bytes) -> InstrumentError | None:
        """Upload and select a file. Return a failure that another directory may avoid, and raise any other."""
        timeout_scale = compute_upload_timeout_scale(len(file_data))
        self._upload_file(file_path, file_data, timeout_scale)
        # Overwriting the selected file does not reload the ARB memory, so the file is selected after every upload.
        for command in (f"{self._arb_node}:WAV:SEL '{file_path}'", f"{self._arb_node}:STAT ON"):
            self._link.write(command)
            self._link.wait_for_completion(timeout_scale)
        if errors := self._link.read_error_queue():
            rejection = self._link.create_rejection_error(f"loading {file_path}", errors)
            # An unspecific error may be a corrupted transfer, so the same directory is tried again first.
            if self._link.is_repeating or any(error.number in _DIRECTORY_ERROR_NUMBERS for error in errors):
                return rejection
            raise rejection
        return None

    def _upload_file(self, file_path: str, file_data: bytes, timeout_scale: float) -> None:
        link = self._link
        is_gpib = link.is_gpib
        if is_gpib:
            link.write("SYST:COMM:GPIB:LTER EOI")  # otherwise a line feed in the data terminates the message
        link.write(f"MMEM:DATA '{file_path}',", file_data, timeout_scale=timeout_scale)
        if is_gpib:
            link.write("SYST:COMM:GPIB:LTER STAN")
        link.wait_for_completion(timeout_scale)

    def _compare_level_offsets(
        self, waveform: ScaledWaveform, readback_db: list[float] | None
    ) -> InstrumentError | None:
        """Compare the RMS and peak offsets, which determine the output power, with those that were read back."""
        expected_db = [waveform.rms_offset_db, waveform.peak_offset_db]
        if readback_db is None:
            self._overrides.add_warning(
                InstrumentCode.RF_COMMAND_REJECTED,
                "reports neither the level tag nor the baseband levels of a file. Check them on its front panel.",
            )
            return None
        has_same_length = len(readback_db) == len(expected_db)
        if has_same_length and np.allclose(readback_db, expected_db, rtol=0, atol=LEVEL_TOLERANCE_DB):
            return None
        return self._link.create_error(
            InstrumentCode.GENERATOR_UPLOAD_MISMATCH,
            f"selected a waveform with level offsets {readback_db} dB, but the uploaded file has {expected_db} dB. "
            "Check its free disk space.",
        )

    def _query_baseband_offsets(self) -> list[float] | None:
        """Return the distances in dB of the RMS and the peak below full scale, or None if they are not reported."""
        offsets_db = []
        for name in ("RMS", "PEAK"):
            level_dbfs = self._link.query_optional(f"{self._source_prefix}BB:POW:{name}?", replies.number)
            if level_dbfs is None:
                return None
            offsets_db.append(abs(level_dbfs))
        return offsets_db

    def _verify_sample_rate(self, sample_rate_hz: float) -> None:
        if sample_rate_hz == self._verified_sample_rate_hz:
            return
        readback_hz = self._link.query_optional(f"{self._arb_node}:CLOC?", replies.number)
        if readback_hz and not math.isclose(readback_hz, sample_rate_hz, rel_tol=SAMPLE_RATE_TOLERANCE):
            raise self._link.create_error(
                InstrumentCode.SETTING_READBACK_MISMATCH,
                f"plays at {readback_hz:.9g} Hz instead of {sample_rate_hz:.9g} Hz. Use another sample rate.",
            )
        self._verified_sample_rate_hz = sample_rate_hz


def _is_limit_message(entry: ErrorQueueEntry) -> bool:
    """Return whether `entry` is "Pep value greater than defined limit", which is matched by its description."""
    description = entry.description.lower()
    return "pep" in description and "limit" in description
