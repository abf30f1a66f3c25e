"""Computation of a characterization's figures from its stored captures."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from labdpd.core.decibels import convert_db_to_amplitude, convert_db_to_power, convert_power_to_db
from labdpd.dsp.arrays import Samples
from labdpd.metrics.compression import compute_running_compression_db, find_compression_point_dbm
from labdpd.metrics.spectral_lines import LineSpectrum, SpectralLine, compute_relative_im3
from labdpd.results.characterization.records import (
    PRODUCT_HARMONICS,
    Characterization,
    CwReading,
    ToneReading,
    TwoToneReading,
)

type CaptureLoader = Callable[[str], Samples]

MIN_TONE_SNR_DB = 20.0  # the strongest of the searched noise bins is about 9 dB above their mean
MIN_PRODUCT_SNR_DB = 10.0  # noise alone reaches it with a probability of 5e-5
MIN_ACCURATE_GAIN_SNR_DB = 50.0  # the gain then has a standard deviation of 0.02 dB
MAX_PRODUCT_ERROR_DB = 0.5
NOISE_PEAK_RATIO = 2.5  # of the noise's RMS amplitude, which is 3.5 standard deviations of its in-phase part
# A larger drift is not corrected, which bounds how far a sweep can exceed its compression as measured.
MAX_DRIFT_CORRECTION_DB = 0.25
_SEARCH_WIDTH_RATIO = 0.5  # of a tone's offset, so that the search excludes the carrier leakage


def score_tone_reading[Reading: ToneReading](reading: Reading, load_capture: CaptureLoader) -> Reading:
    """Return a reading of one tone with its output power and gain."""
    spectrum = LineSpectrum(load_capture(reading.capture_files[0]), reading.sample_rate_hz)
    search_hz = _SEARCH_WIDTH_RATIO * reading.tone_offset_hz
    tone, image = (
        spectrum.estimate_line(offset_hz + spectrum.estimate_frequency_error_hz(offset_hz, search_hz))
        for offset_hz in (reading.tone_offset_hz, -reading.tone_offset_hz)
    )
    is_mirrored = image.snr_db >= MIN_TONE_SNR_DB and image.power_dbm > tone.power_dbm
    return _add_power(reading.model_copy(update={"is_mirrored": is_mirrored}), [image if is_mirrored else tone])


def score_two_tone_reading(
    reading: TwoToneReading, load_capture: CaptureLoader, analyzer_intercept_dbm: float | None = None
) -> TwoToneReading:
    """Return a reading of two tones with its power and products.

    A product is marked `near_floor` if the noise and the analyzer's intermodulation together can change it by more
    than `MAX_PRODUCT_ERROR_DB`. For tones of power P at an intercept I, the latter is at most 2 (P - I) dBc.
    """
    lines = _estimate_two_tone_lines(reading, load_capture)
    reading = _add_power(reading, [lines[-1], lines[1]])
    if reading.output_power_dbm is None:
        return reading
    tone_dbm = reading.output_power_dbm - convert_power_to_db(2)
    analyzer_ratio = 0.0 if analyzer_intercept_dbm is None else convert_db_to_power(tone_dbm - analyzer_intercept_dbm)
    products: dict[str, float | None] = {}
    near_floor, floors_dbc = list(reading.near_floor), []
    for key, harmonic in PRODUCT_HARMONICS.items():
        product, tone = lines[harmonic], lines[1 if harmonic > 0 else -1]
        products[key] = product.power_dbm - tone.power_dbm if product.snr_db >= MIN_PRODUCT_SNR_DB else None
        floors_dbc.append(convert_power_to_db(product.noise_mw) - tone.power_dbm)
        # At the fifth order, the analyzer's cubic term mixes the tones with the amplifier's IM3.
        source = abs(tone.amplitude) if key.startswith("im3") else 3 * max(abs(lines[n].amplitude) for n in (-3, 3))
        error = NOISE_PEAK_RATIO * math.sqrt(product.noise_mw) + analyzer_ratio * source
        if error > abs(product.amplitude) * (1 - convert_db_to_amplitude(-MAX_PRODUCT_ERROR_DB)):
            near_floor.append(key)
    return reading.model_copy(update=products | {"near_floor": near_floor, "noise_floor_dbc": max(floors_dbc)})


def compute_sweep_compression_db(readings: Sequence[ToneReading], drift_readings: Sequence[ToneReading]) -> list[float]:
    """Return the compression of each reading of a power sweep, whose gains are all known.

    The drift is interpolated over the sequence of readings, and is held after the last of `drift_readings`.
    """
    if not readings:
        return []
    references = [readings[0], *(reading for reading in drift_readings if reading.gain_db is not None)]
    reference_gains_db = np.array([reading.gain_db for reading in references], np.float64)
    drifts_db = np.interp(
        [reading.sequence_index for reading in readings],
        [reading.sequence_index for reading in references],
        np.clip(reference_gains_db - reference_gains_db[0], -MAX_DRIFT_CORRECTION_DB, MAX_DRIFT_CORRECTION_DB),
    )
    gains_db = np.array([reading.gain_db for reading in readings], np.float64)
    return [float(value) for value in compute_running_compression_db(gains_db - drifts_db)]


def score_characterization(record: Characterization, load_capture: CaptureLoader) -> Characterization:
    """Return `record` with every figure computed from its captures, drives and DC readings.

    Raises:
        InputError: If a capture is missing or corrupt.
    """
    drift_readings = [score_tone_reading(reading, load_capture) for reading in record.drift_readings]
    sweep = [_add_efficiency(score_tone_reading(reading, load_capture)) for reading in record.power_sweep]
    compressions_db = compute_sweep_compression_db(sweep, drift_readings)
    sweep = [
        reading.model_copy(update={"compression_db": compression_db})
        for reading, compression_db in zip(sweep, compressions_db, strict=True)
    ]
    small_signal_gain_db = sweep[0].gain_db if sweep else None
    drifts_db = [item.gain_db - (small_signal_gain_db or 0.0) for item in drift_readings if item.gain_db is not None]
    attenuated = record.attenuated_reading and score_two_tone_reading(record.attenuated_reading, load_capture)
    intercept_dbm = _estimate_analyzer_intercept_dbm(attenuated, record, load_capture) if attenuated else None

    def find_maximum(key: str) -> float | None:
        return max((value for reading in sweep if (value := getattr(reading, key)) is not None), default=None)

    def find_point_dbm(level_db: float) -> float | None:
        powers_dbm = np.array([(item.input_power_dbm, item.output_power_dbm) for item in sweep], float).reshape(-1, 2)
        return find_compression_point_dbm(powers_dbm[:, 0], powers_dbm[:, 1], compressions_db, level_db)

    return record.model_copy(
        update={
            "small_signal_gain_db": small_signal_gain_db,
            "max_gain_db": find_maximum("gain_db"),
            "p1db_dbm": find_point_dbm(1.0),
            "p3db_dbm": find_point_dbm(3.0),
            "max_output_power_dbm": find_maximum("output_power_dbm"),
            "peak_drain_efficiency_percent": find_maximum("drain_efficiency_percent"),
            "peak_pae_percent": find_maximum("pae_percent"),
            "gain_drift_db": max(drifts_db, key=abs, default=None),
            "analyzer_intercept_dbm": intercept_dbm,
            "power_sweep": sweep,
            "frequency_response": [score_tone_reading(item, load_capture) for item in record.frequency_response],
            "two_tone": [score_two_tone_reading(item, load_capture, intercept_dbm) for item in record.two_tone],
            "drift_readings": drift_readings,
            "attenuated_reading": attenuated,
        }
    )


def _add_power[Reading: ToneReading](reading: Reading, tones: Sequence[SpectralLine]) -> Reading:
    snr_db = min(tone.snr_db for tone in tones)
    power_dbm = convert_power_to_db(sum(abs(tone.amplitude) ** 2 for tone in tones)) + reading.level_correction_db
    is_observed = snr_db >= MIN_TONE_SNR_DB
    return reading.model_copy(
        update={
            "output_power_dbm": power_dbm if is_observed else None,
            "gain_db": power_dbm - reading.input_power_dbm if is_observed else None,
            "snr_db": snr_db,
            "near_floor": [] if snr_db >= MIN_ACCURATE_GAIN_SNR_DB else ["gain_db"],
        }
    )


def _add_efficiency(reading: CwReading) -> CwReading:
    """Add the efficiencies, unless the output exceeds the DC power, which indicates a wrong loss."""
    if reading.drain_v is None or reading.drain_a is None or reading.output_power_dbm is None:
        return reading
    dc_power_mw, output_mw = 1e3 * reading.drain_v * reading.drain_a, convert_db_to_power(reading.output_power_dbm)
    if output_mw > dc_power_mw:
        return reading
    return reading.model_copy(
        update={
            "drain_efficiency_percent": 100 * output_mw / dc_power_mw,
            "pae_percent": 100 * (output_mw - convert_db_to_power(reading.input_power_dbm)) / dc_power_mw,
        }
    )


def _estimate_two_tone_lines(reading: TwoToneReading, load_capture: CaptureLoader) -> dict[int, SpectralLine]:
    """Return the tones and the products by harmonic, each from the capture whose center is nearest."""
    spectra = [
        LineSpectrum(samples.conj() if reading.is_mirrored else samples, reading.sample_rate_hz)
        for samples in map(load_capture, reading.capture_files)
    ]

    def locate_line(harmonic: int) -> tuple[LineSpectrum, float]:
        offsets_hz = harmonic * reading.tone_offset_hz - np.array(reading.capture_offsets_hz)
        index = int(np.abs(offsets_hz).argmin())
        return spectra[index], float(offsets_hz[index])

    spectrum, offset_hz = locate_line(1)
    search_hz = _SEARCH_WIDTH_RATIO * min(reading.tone_offset_hz, reading.sample_rate_hz / 16)
    error_hz = spectrum.estimate_frequency_error_hz(offset_hz, search_hz)
    locations = {harmonic: locate_line(harmonic) for harmonic in (-1, 1, *PRODUCT_HARMONICS.values())}
    return {
        harmonic: spectrum.estimate_line(offset_hz + error_hz) for harmonic, (spectrum, offset_hz) in locations.items()
    }


def _estimate_analyzer_intercept_dbm(
    attenuated: TwoToneReading, record: Characterization, load_capture: CaptureLoader
) -> float | None:
    """Attribute the whole change of IM3 in an attenuation step to the analyzer, which gives a lower bound."""
    reading = score_two_tone_reading(record.two_tone_by_spacing[attenuated.spacing_hz][-1], load_capture)
    if reading.output_power_dbm is None or attenuated.output_power_dbm is None:
        return None
    products = np.array(
        [
            compute_relative_im3([lines[harmonic] for harmonic in (-3, -1, 1, 3)])
            for lines in (_estimate_two_tone_lines(item, load_capture) for item in (reading, attenuated))
        ]
    )
    if len(reading.capture_files) > 1:  # the phases of different captures are unrelated
        products = np.abs(products)
    removed_fraction = 1 - convert_db_to_power(reading.attenuation_db - attenuated.attenuation_db)
    analyzer_ratio = float(np.abs(products[0] - products[1]).max()) / removed_fraction
    return reading.output_power_dbm - convert_power_to_db(2 * analyzer_ratio)
