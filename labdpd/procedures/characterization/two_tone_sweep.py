"""The two-tone power sweeps."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from labdpd.core.decibels import convert_power_to_db
from labdpd.core.diagnostics import Diagnostic
from labdpd.core.errors import InputError
from labdpd.procedures.characterization.power_sweep import PowerSweep, round_drive_dbm
from labdpd.procedures.characterization.tone_meter import ToneMeter
from labdpd.procedures.characterization.tone_plan import ToneSignal, build_two_tone_signal, list_retuning_offsets_hz
from labdpd.procedures.codes import ProcedureCode
from labdpd.results.characterization.records import TwoToneReading
from labdpd.results.characterization.scoring import score_two_tone_reading

DRIVE_RANGE_DB = 24.0  # heuristic: IM3 is near the noise floor at its lower end
DRIVE_STEP_DB = 2.0
ATTENUATION_TEST_STEP_DB = 10.0  # removes 90 % of the amplitude of the analyzer's intermodulation


def measure_two_tone_sweeps(
    meter: ToneMeter, sweep: PowerSweep, diagnostics: list[Diagnostic]
) -> tuple[list[TwoToneReading], TwoToneReading | None]:
    """Sweep the drive at each spacing, until the envelope's peak equals the last drive of the CW sweep.

    No part of the envelope then exceeds a limit that the CW sweep has respected.

    Args:
        meter: The meter of the operating point.
        sweep: The CW sweep.
        diagnostics: Receives the cause of each spacing that the bench cannot measure.

    Returns:
        The readings, and the repetition with more attenuation that bounds the analyzer's own intermodulation.
    """
    readings: list[TwoToneReading] = []
    attenuated_reading, causes = None, []
    for spacing_hz in meter.setup.characterization.tone_spacings_hz if sweep.readings else ():
        try:
            signal = meter.tune_best_rate(
                partial(build_two_tone_signal, meter.setup.carrier_hz, spacing_hz), spacing_hz
            )
            sweeper = _TwoToneSweeper(meter, signal, spacing_hz, sweep)
            spacing_readings = sweeper.measure_sweep()
        except InputError as error:  # of the tuning, or of the first retuned capture
            meter.context.bench.disable_rf()
            causes.append(f"The tone spacing {spacing_hz / 1e6:g} MHz was not measured. {error}")
            continue
        if spacing_readings and not readings:
            attenuated_reading = sweeper.repeat_with_attenuation(spacing_readings[-1])
        readings += spacing_readings
    if causes:
        diagnostics.append(Diagnostic(ProcedureCode.TONE_SPACING_SKIPPED, " ".join(causes)))
    return readings, attenuated_reading


class _TwoToneSweeper:
    def __init__(self, meter: ToneMeter, signal: ToneSignal, spacing_hz: float, sweep: PowerSweep) -> None:
        self._meter = meter
        self._signal = signal
        self._spacing_hz = spacing_hz
        self._sweep = sweep
        self._pulser = meter.context.bench.tone_pulser

    def measure_sweep(self) -> list[TwoToneReading]:
        cw_readings = self._sweep.readings
        max_drive_dbm = min(
            cw_readings[-1].input_power_dbm - convert_power_to_db(2),
            self._pulser.limiter.compute_headroom_db(self._signal.samples),
        )
        readings: list[TwoToneReading] = []
        drives_dbm = max_drive_dbm - np.arange(DRIVE_RANGE_DB, -DRIVE_STEP_DB / 2, -DRIVE_STEP_DB)
        for drive_dbm in drives_dbm[drives_dbm >= cw_readings[0].input_power_dbm]:
            reading = self._measure_reading(round_drive_dbm(drive_dbm))
            previous = readings[-1] if readings and readings[-1].gain_db is not None else None
            self._meter.check_reading(reading, previous)
            readings.append(reading)
            if self._may_exceed_compression(readings):
                break
        return readings

    def repeat_with_attenuation(self, reading: TwoToneReading) -> TwoToneReading | None:
        """Return `reading` measured with more attenuation, or None if the attenuator is at its maximum."""
        acquisition = self._pulser.acquisition
        if acquisition.set_attenuation(reading.attenuation_db + ATTENUATION_TEST_STEP_DB) <= reading.attenuation_db:
            return None
        attenuated = self._measure_reading(reading.input_power_dbm)
        acquisition.set_attenuation(reading.attenuation_db)
        return attenuated

    def _may_exceed_compression(self, readings: Sequence[TwoToneReading]) -> bool:
        """Return whether the next step may pass the limit, as it can if the envelope modulates the drain voltage."""
        gains_db = [item.gain_db for item in readings if item.gain_db is not None and "gain_db" not in item.near_floor]
        if len(gains_db) <= 1:
            return False
        # The loss of gain per step is assumed to double at most.
        predicted_gain_db = gains_db[-1] - 2 * max(gains_db[-2] - gains_db[-1], 0.0)
        return max(gains_db) - predicted_gain_db > self._meter.setup.characterization.max_compression_db

    def _measure_reading(self, drive_dbm: float) -> TwoToneReading:
        meter, signal = self._meter, self._signal
        reading = meter.acquire_reading(
            TwoToneReading,
            signal,
            drive_dbm,
            offsets_hz=list_retuning_offsets_hz(signal.tone_offset_hz, meter.context.bench.capture_bandwidth_hz),
            spacing_hz=self._spacing_hz,
            level_correction_db=self._sweep.level_correction_db or 0.0,
            is_mirrored=self._sweep.readings[-1].is_mirrored,
        )
        return score_two_tone_reading(reading, meter.context.directory.load_capture)
