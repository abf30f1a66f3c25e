"""Touchstone files of the analyzer's IF response."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

import numpy as np
lazy from scipy.interpolate import CubicSpline

from labdpd.bench.calibration.response import AnalyzerResponse
from labdpd.bench.codes import BenchCode
from labdpd.bench.rf.path_loss import MAX_RIPPLE_DB, compute_phase_ripple, select_enclosing_points
from labdpd.bench.tuning import Tuning
from labdpd.config.issues import ValidationIssue
from labdpd.core.atomic_write import write_text_atomic
from labdpd.core.decibels import convert_db_to_amplitude, convert_nepers_to_db
from labdpd.core.errors import InputError
from labdpd.dsp.arrays import RealArray, Samples
from labdpd.signals.channel_plan import Band
lazy from labdpd.formats.touchstone import read_s21

MAX_CENTER_GAIN_DB = 3.0  # no calibrated analyzer is further off, so the file includes a cable or an attenuator
_HEADER = "! S21 is the analyzer's IF response, over the offset from its center frequency.\n# HZ S RI R 50\n"


def load_response(path: Path, tuning: Tuning, bandwidth_hz: float) -> AnalyzerResponse:
    """Read the response within the analyzer's `bandwidth_hz`, as far as the file reaches.

    A file with a negative frequency is over the offset from the center frequency. Any other is over the RF frequency,
    with the analyzer tuned to `tuning.carrier_hz`. The gain at the center is kept, and the delay is not.

    Raises:
        InputError: If the file is invalid or implausible, or does not cover `tuning.span_hz`.
    """
    frequencies_hz, s21 = read_s21(path)
    offsets_hz = frequencies_hz if _has_offset_axis(frequencies_hz) else frequencies_hz - tuning.carrier_hz
    if select_enclosing_points(offsets_hz, -tuning.span_hz / 2, tuning.span_hz / 2) is None:
        raise _build_error(
            f"{path} covers {frequencies_hz[0] / 1e6:g} to {frequencies_hz[-1] / 1e6:g} MHz. It must cover the offsets "
            f"{-tuning.span_hz / 2e6:g} to {tuning.span_hz / 2e6:+g} MHz from the analyzer's center frequency, or the "
            f"same band around {tuning.carrier_hz / 1e6:g} MHz. If it was measured around another center frequency or "
            "at the IF, subtract that frequency from its first column."
        )
    band = Band(max(float(offsets_hz[0]), -bandwidth_hz / 2), min(float(offsets_hz[-1]), bandwidth_hz / 2))
    points = select_enclosing_points(offsets_hz, band.low_hz, band.high_hz)
    spline = CubicSpline(offsets_hz[points], _compute_log_response(path, offsets_hz[points], s21[points]))
    center_gain_db = convert_nepers_to_db(float(spline(0.0).real))
    if abs(center_gain_db) > MAX_CENTER_GAIN_DB:
        raise _build_error(
            f"S21 in {path} is {center_gain_db:+.1f} dB at the center frequency, but an analyzer's own gain is within "
            f"{MAX_CENTER_GAIN_DB:g} dB of 0 dB. Normalize the file, and give any attenuator in bench.output_loss."
        )
    return AnalyzerResponse.from_function(spline, band, tuning.sample_rate_hz)


def validate_response_file(path: Path, tunings: Iterable[Tuning]) -> list[ValidationIssue]:
    """Return the first reason why the file cannot serve all of `tunings`."""
    carriers_hz = set()
    try:
        for tuning in tunings:
            carriers_hz.add(tuning.carrier_hz)
            if len(carriers_hz) > 1 and not _has_offset_axis(read_s21(path)[0]):
                raise _build_error(
                    f"{path} is over RF frequency, which is ambiguous with several carriers: an IF response moves with "
                    "the analyzer's center frequency. Subtract the center frequency of its measurement from its first "
                    "column, or remove the key."
                )
            load_response(path, tuning, tuning.span_hz)
    except InputError as error:
        return [ValidationIssue("bench.analyzer_response", str(error), error.code)]
    return []


def save_response(response: AnalyzerResponse, run_path: Path) -> str:
    """Store a response under a hash of its content, in a form that `load_response` reads, and return its file name."""
    rows = zip(response.offsets_hz, np.exp(response.log_response), strict=True)
    text = _HEADER + "".join(f"{offset_hz:.3f} 0 0 {s21.real:.8f} {s21.imag:.8f} 0 0 0 0\n" for offset_hz, s21 in rows)
    name = f"calibrations/{hashlib.sha256(text.encode()).hexdigest()[:12]}.s2p"
    if not (run_path / name).exists():
        write_text_atomic(run_path / name, text)
    return name


def _has_offset_axis(frequencies_hz: RealArray) -> bool:
    return bool(frequencies_hz[0] < 0)


def _compute_log_response(path: Path, offsets_hz: RealArray, s21: Samples) -> Samples:
    magnitude = np.abs(s21)
    if not np.isfinite(magnitude).all() or magnitude.min() <= magnitude.max() * convert_db_to_amplitude(-MAX_RIPPLE_DB):
        raise _build_error(
            f"S21 in {path} is missing, or varies by over {MAX_RIPPLE_DB:g} dB across the analyzer's bandwidth. Give "
            "the response as S21, measured at this sample rate."
        )
    return np.asarray(np.log(magnitude) + 1j * compute_phase_ripple(offsets_hz, s21))


def _build_error(message: str) -> InputError:
    return InputError(message, code=BenchCode.INVALID_ANALYZER_RESPONSE)
