"""Measurement of the analyzer's IF response with the bench itself, once for each tuning."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from labdpd.bench.calibration.estimation import estimate_response
from labdpd.bench.calibration.probe import generate_probe, list_offsets_hz
from labdpd.bench.calibration.response import AnalyzerResponse
from labdpd.bench.codes import BenchCode
from labdpd.bench.rf.acquisition import CalibratedCapture, CaptureController
from labdpd.bench.rf.gain_check import MAX_DRIVE_STEP_DB
from labdpd.bench.rf.signal_chain import SignalChain
from labdpd.bench.thresholds import MIN_ANALYZER_RIPPLE_DB
from labdpd.bench.tuning import Tuning
from labdpd.core.diagnostics import Diagnostic, Severity
from labdpd.core.errors import InputError
from labdpd.dsp.arrays import Samples
from labdpd.dsp.bursts import compute_burst_offset_db
from labdpd.signals.channel_plan import Band

PROBE_BACKOFF_DB = 10.0  # above the probe's PAPR, so that its peaks stay below the requested average power
# A calibration with a larger error is repeated when a power that is this much higher can improve it.
MAX_FINAL_ERROR_DB = -65.0
MIN_REPEAT_POWER_RISE_DB = 10.0


@dataclass(frozen=True)
class _Calibration:
    """The result, which is None after a failure, and the output power that was requested at that time."""

    response: AnalyzerResponse | None
    target_power_dbm: float

    def is_sufficient(self, target_power_dbm: float) -> bool:
        error_db = self.response.error_db if self.response else None
        is_accurate = error_db is not None and error_db <= MAX_FINAL_ERROR_DB
        return is_accurate or target_power_dbm < self.target_power_dbm + MIN_REPEAT_POWER_RISE_DB


class AnalyzerCalibrator:
    """Plays a probe, captures it at several center frequencies, and gives the response to the capture controller.

    Args:
        chain: Plays the probe, with every check of an ordinary drive.
        acquisition: The capture controller.
        capture_probe: Captures the probe with the analyzer tuned higher by an offset in Hz.
    """

    def __init__(
        self, chain: SignalChain, acquisition: CaptureController, capture_probe: Callable[[float], CalibratedCapture]
    ) -> None:
        self._chain = chain
        self._acquisition = acquisition
        self._capture_probe = capture_probe
        self._calibrations: dict[Tuning, _Calibration] = {}

    def ensure_calibration(
        self, tuning: Tuning, waveform: Samples, target_power_dbm: float, max_period_length: int | None
    ) -> None:
        """Apply the calibration of `tuning`, and measure it first if necessary. The probe then remains playing.

        Args:
            tuning: The present tuning. The bias is applied, and the analyzer is ranged.
            waveform: The waveform that is about to play, whose on-period the chain holds.
            target_power_dbm: Its output power.
            max_period_length: The longest waveform that the instruments accept.
        """
        if tuning.signal_band is None:
            return
        calibration = self._calibrations.get(tuning)
        if calibration is None or not calibration.is_sufficient(target_power_dbm):
            probe = generate_probe(tuning.signal_band, tuning.sample_rate_hz, max_period_length)
            # The probe is continuous, and must not heat the amplifier more than a burst signal does.
            backoff_db = max(PROBE_BACKOFF_DB, compute_burst_offset_db(waveform, self._chain.active_mask))
            start_dbm = self._chain.compute_max_drive_dbm(waveform, target_power_dbm)
            active_mask, self._chain.active_mask = self._chain.active_mask, np.ones(len(probe), bool)
            self._acquisition.response = None
            try:
                first_capture = self._ramp_probe(probe, start_dbm, target_power_dbm, backoff_db)
                response = self._measure_response(tuning, tuning.signal_band, probe, first_capture)
            finally:
                self._chain.active_mask = active_mask
            response = response or (calibration.response if calibration else None)
            calibration = self._calibrations[tuning] = _Calibration(response, target_power_dbm)
            if diagnostic := _diagnose_response(response, tuning.signal_band):
                self._acquisition.report_diagnostic(diagnostic)
        self._acquisition.response = calibration.response

    def _ramp_probe(
        self, probe: Samples, start_dbm: float, target_power_dbm: float, backoff_db: float
    ) -> CalibratedCapture:
        """Raise the probe in checked steps until another would exceed its limit, and return its last capture.

        It starts no higher than the waveform's own first drive, `start_dbm`, so its steps replace those of the servo.
        """
        chain = self._chain
        step_dbm = min(start_dbm, chain.compute_max_drive_dbm(probe, target_power_dbm))
        while True:
            # The probe has a power of 0 dBm, so these gains are drive powers.
            limit_dbm = min(
                target_power_dbm - backoff_db - chain.predict_output_dbm(probe),
                chain.limiter.compute_headroom_db(probe),
            )
            drive_dbm = min(limit_dbm, step_dbm)
            drive = chain.scale_drive(probe, drive_dbm)
            chain.ramp_to_drive(drive, target_power_dbm)
            capture = chain.measure_output(drive, capture_two_periods=False)
            if drive_dbm == limit_dbm or capture.power_dbm + MAX_DRIVE_STEP_DB > target_power_dbm - backoff_db:
                return capture
            step_dbm = chain.compute_max_drive_dbm(probe, target_power_dbm)

    def _measure_response(
        self, tuning: Tuning, band: Band, probe: Samples, first_capture: CalibratedCapture
    ) -> AnalyzerResponse | None:
        bandwidth_hz, captures = self._acquisition.bandwidth_hz, [first_capture]
        for offset_hz in list_offsets_hz(band, tuning.span_hz, bandwidth_hz):
            if not math.isclose(offset_hz, 0.0, abs_tol=1.0):
                with suppress(InputError):  # the offset is beyond the analyzer's frequency range
                    captures.append(self._capture_probe(offset_hz))
        samples, offsets_hz = [item.samples for item in captures], [item.offset_hz for item in captures]
        return estimate_response(probe, samples, offsets_hz, tuning.sample_rate_hz, bandwidth_hz)


def _diagnose_response(response: AnalyzerResponse | None, band: Band) -> Diagnostic | None:
    if response is None:
        return Diagnostic(BenchCode.ANALYZER_CALIBRATION_FAILED, BenchCode.ANALYZER_CALIBRATION_FAILED.description)
    ripple = response.compute_ripple(band)
    if ripple.nmse_db < MIN_ANALYZER_RIPPLE_DB:
        return None
    message = (
        f"The analyzer's IF response varies by {ripple.gain_db:.2f} dB and {ripple.phase_deg:.2f} degrees across the "
        f"carriers, which is an NMSE of {ripple.nmse_db:.0f} dB. Every capture is corrected, to an estimated "
        f"{response.error_db:.0f} dB."
    )
    return Diagnostic(BenchCode.ANALYZER_RIPPLE_CORRECTED, message, Severity.INFO)
