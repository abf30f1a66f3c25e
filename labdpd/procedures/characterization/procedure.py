"""The procedure of `labdpd characterize`: a CW power sweep, a frequency response and two-tone sweeps."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import ClassVar

import numpy as np

from labdpd.bench.codes import BenchCode
from labdpd.config.issues import ValidationIssue
from labdpd.config.schema.dpd import DpdSettings
from labdpd.config.schema.measurement import LimitSettings
from labdpd.config.schema.setup import Setup
from labdpd.config.schema.signal import SignalSettings
from labdpd.config.sweep import OperatingPoint
from labdpd.core.decibels import convert_nepers_to_db, convert_power_to_db
from labdpd.core.diagnostics import Diagnostic, Severity
from labdpd.core.errors import InputError
from labdpd.core.events import SweepCompleted
from labdpd.core.units import HERTZ
from labdpd.procedures.characterization.diagnosis import (
    MAX_ANALYZER_COMPRESSION_DB,
    diagnose_characterization,
    estimate_analyzer_compression_db,
)
from labdpd.procedures.characterization.power_sweep import (
    add_level_correction,
    find_small_signal_drive_dbm,
    measure_power_sweep,
)
from labdpd.procedures.characterization.tone_meter import ToneMeter, TuningError
from labdpd.procedures.characterization.tone_plan import (
    CW_OFFSET_HZ,
    MIN_SAMPLE_RATE_HZ,
    ToneSignal,
    build_cw_signal,
    check_loss_coverage,
    list_frequencies_hz,
)
from labdpd.procedures.characterization.two_tone_sweep import measure_two_tone_sweeps
from labdpd.procedures.codes import ProcedureCode
from labdpd.procedures.procedure import ProcedureContext
from labdpd.results.characterization.records import Characterization, ToneReading
from labdpd.results.characterization.scoring import score_characterization
from labdpd.results.records import ProcedureName, ResultRow, convert_diagnostics

CHARACTERIZATION_SELECTION = "characterization"
# The swept keys that can change a reading, as prefixes.
_RELEVANT_SWEEP_KEYS = ("carrier", "amplifier.drain.", "bench.analyzer.attenuation", "bench.settling")
# The check for oscillation follows the bias, and covers one capture. This spacing selects one at least 50 MHz wide.
_OSCILLATION_CHECK_SPACING_HZ = 10e6
# Heuristic. More attenuation raises the noise of the small-signal readings.
_TARGET_ANALYZER_COMPRESSION_DB = 0.02
_MAX_ATTENUATION_RISE_DB = 20.0


def reduce_setup(setup: Setup) -> Setup:
    """Return `setup` without the settings that cannot change a characterization.

    The signal becomes CW at the same sample rate, `dpd`, `limits` and `optimize` are reset, and irrelevant sweep axes
    are removed. The drift checks between points are disabled, because each point checks its own drift.
    """
    rate_hz = setup.signal.resample_to_hz or setup.signal.sample_rate_hz
    signal = {"standard": "cw"} | ({"sample_rate": HERTZ.format(rate_hz)} if rate_hz else {})
    return setup.model_copy(
        update={
            "signal": SignalSettings.model_validate(signal),
            "dpd": DpdSettings.model_validate({"selection": "none"}),
            "limits": LimitSettings(),
            "optimize": None,
            "measurement": setup.measurement.model_copy(update={"reference_every": 0}),
            "sweep": {key: axis for key, axis in setup.sweep.items() if key.startswith(_RELEVANT_SWEEP_KEYS)},
        }
    )


class CharacterizationProcedure:
    """Measures the amplifier itself with tones. It expects a setup from `reduce_setup`."""

    name: ClassVar[ProcedureName] = "characterize"
    is_resumable: ClassVar[bool] = True

    def validate_setup(self, setup: Setup) -> list[ValidationIssue]:
        """Return an issue if a loss file does not cover the frequencies that the setup requests."""
        frequencies = setup.characterization.frequencies
        try:
            for frequency_hz in frequencies.frequencies_hz if frequencies else ():
                check_loss_coverage(setup, frequency_hz, MIN_SAMPLE_RATE_HZ)
        except InputError as error:
            message = f"{error} Alternatively, narrow the range, or remove it for one that the file covers."
            return [ValidationIssue("characterization.frequencies", message, error.code)]
        return []

    def list_selections(self, setup: Setup) -> list[str]:
        """Return the one row of a point."""
        return [CHARACTERIZATION_SELECTION]

    def measure_point(self, context: ProcedureContext, point: OperatingPoint) -> Iterator[ResultRow]:
        """Yield one row, whose `characterization` holds the sweeps."""
        meter = ToneMeter(context, point.setup)
        record, diagnostics = _measure_sweeps(meter, point.index)
        compression_db = estimate_analyzer_compression_db(record)
        if compression_db > MAX_ANALYZER_COMPRESSION_DB and point.setup.bench.analyzer.attenuation_db is None:
            meter.min_attenuation_db = record.power_sweep[-1].attenuation_db + min(
                convert_power_to_db(compression_db / _TARGET_ANALYZER_COMPRESSION_DB), _MAX_ATTENUATION_RISE_DB
            )
            message = (
                f"The analyzer compressed the strongest reading by up to {compression_db:.2f} dB, so the sweeps are "
                f"repeated with {meter.min_attenuation_db:.0f} dB of attenuation."
            )
            context.events.report_diagnostic(Diagnostic(BenchCode.ANALYZER_INTERMODULATION, message, Severity.INFO))
            record, diagnostics = _measure_sweeps(meter, point.index)
        yield ResultRow(
            point_index=point.index,
            selection=CHARACTERIZATION_SELECTION,
            sweep_values=dict(point.values),
            characterization=record,
            diagnostics=convert_diagnostics([*diagnostics, *diagnose_characterization(record, point.setup)]),
        )


def _measure_sweeps(meter: ToneMeter, point_index: int) -> tuple[Characterization, list[Diagnostic]]:
    """Return the scored sweeps, and the diagnostics of their acquisition."""
    context = meter.context

    def emit_sweep(measurement: str, readings: Sequence[ToneReading]) -> None:
        rf_on_s = sum(reading.rf_on_s for reading in readings)
        context.events.emit(
            SweepCompleted(
                point_index=point_index, measurement=measurement, reading_count=len(readings), rf_on_s=rf_on_s
            )
        )

    signal = _tune_cw_signal(meter)
    drive_dbm = find_small_signal_drive_dbm(meter, signal)
    # The frequency response comes first, because it would show the cooling after a strong drive as a slope.
    frequency_response, diagnostics = _measure_frequency_response(meter, signal, drive_dbm)
    emit_sweep("frequency_response", frequency_response)
    meter.tune_signal(signal)
    sweep = measure_power_sweep(meter, signal, drive_dbm)
    emit_sweep("power_sweep", sweep.readings)
    diagnostics += context.bench.power_reference.diagnose_comparison()
    two_tone, attenuated_reading = measure_two_tone_sweeps(meter, sweep, diagnostics)
    emit_sweep("two_tone", two_tone)
    unscored = Characterization(
        stop_limit=sweep.stop_limit,
        stop_message=sweep.stop_message,
        power_reference="analyzer" if sweep.level_correction_db is None else "power_sensor",
        rf_on_s=sum(meter.rf_on_durations_s),
        max_rf_on_s=max(meter.rf_on_durations_s),
        power_sweep=sweep.readings,
        frequency_response=[add_level_correction(item, sweep.level_correction_db) for item in frequency_response],
        two_tone=two_tone,
        drift_readings=sweep.drift_readings,
        attenuated_reading=attenuated_reading,
    )
    return score_characterization(unscored, context.directory.load_capture), diagnostics


def _tune_cw_signal(meter: ToneMeter) -> ToneSignal:
    """Apply the bias at a wide tuning, then tune for the CW sweep."""
    build_signal = partial(build_cw_signal, meter.setup.carrier_hz)
    with suppress(TuningError):  # the narrow tuning then applies the bias
        meter.tune_best_rate(build_signal, _OSCILLATION_CHECK_SPACING_HZ)
    return meter.tune_best_rate(build_signal, 2 * CW_OFFSET_HZ)


def _measure_frequency_response(
    meter: ToneMeter, cw_signal: ToneSignal, drive_dbm: float
) -> tuple[list[ToneReading], list[Diagnostic]]:
    """Return an unscored reading at each frequency, and the cause of any omission. `cw_signal` must be tuned."""
    setup, sample_rate_hz = meter.setup, cw_signal.tuning.sample_rate_hz
    correction_db = 0.0
    # A response file may be valid at one carrier only. Its gain at the tone's offset applies at any.
    if response := meter.context.bench.analyzer_response:
        log_gain = np.interp(cw_signal.tone_offset_hz, response.offsets_hz, response.log_response.real)
        correction_db = -convert_nepers_to_db(float(log_gain))
    flat_setup = setup.model_copy(update={"bench": setup.bench.model_copy(update={"analyzer_response": "flat"})})
    readings, errors = [], {}
    for frequency_hz in list_frequencies_hz(setup, sample_rate_hz):
        signal = build_cw_signal(frequency_hz, sample_rate_hz)
        try:
            meter.tune_signal(signal, flat_setup)
        except TuningError as error:
            errors[frequency_hz] = error
            continue
        readings.append(meter.acquire_reading(ToneReading, signal, drive_dbm, level_correction_db=correction_db))
    if not errors:
        return readings, []
    first_hz = next(iter(errors))
    message = f"{len(errors)} of the frequencies were skipped, first {first_hz / 1e6:g} MHz. {errors[first_hz]}"
    return readings, [Diagnostic(ProcedureCode.FREQUENCY_SKIPPED, message)]
