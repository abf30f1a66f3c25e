"""The EVM of each carrier of a captured NR test model."""

from dataclasses import asdict, dataclass, field, replace

import numpy as np
lazy from pydantic import TypeAdapter
lazy from scipy import fft

from labdpd.core.codes import CoreCode
from labdpd.core.diagnostics import Diagnostic, Severity
from labdpd.core.errors import InputError
from labdpd.core.formatting import format_offset
from labdpd.dsp.arrays import BoolArray, Samples, iterate_blocks
from labdpd.dsp.resampling import resample, shift_frequency
from labdpd.offline.codes import OfflineCode
from labdpd.offline.demodulation.acquisition import MAX_RELATIVE_FREQUENCY_OFFSET, Acquisition, acquire_frame
from labdpd.offline.demodulation.identification import Payload, identify_payload
from labdpd.offline.demodulation.synchronization import (
    Timing,
    correct_timing,
    estimate_delays,
    estimate_frequency_offset_hz,
    extract_grid,
    fit_symbol_phases,
    track_pilots,
)
from labdpd.signals.channel_plan import ChannelPlan
from labdpd.signals.nr.carrier import get_channel_plan, get_default_subcarrier_spacing_hz
from labdpd.signals.nr.demodulation import Demodulation, equalize_grid
from labdpd.signals.nr.dmrs import FIRST_CELL_ID
from labdpd.signals.nr.frame import SYMBOLS_PER_SLOT, Frame, IndexArray
from labdpd.signals.nr.generator import build_carrier_frame
from labdpd.signals.nr.standard_models import DURATIONS_S_BY_DUPLEX, MODULATIONS_BY_TEST_MODEL
from labdpd.signals.resource_blocks import RESOURCE_BLOCK_COUNTS
lazy from labdpd.config.schema.signal import NrTestModelName

MAX_DURATION_S = 40e-3  # two TDD test models; bounds the time and the memory
_RADIO_FRAME_S = DURATIONS_S_BY_DUPLEX["fdd"]
_CELL_IDS = range(FIRST_CELL_ID, FIRST_CELL_ID + 8)  # those of a test model with up to eight carriers
# The remaining values are heuristic.
_MIN_SYMBOL_COUNT = SYMBOLS_PER_SLOT // 2
_MAX_TIMING_ERROR = 0.1  # over the occupied bandwidth; seven standard deviations at 30 % EVM in the narrowest carrier
_MIN_COMPENSATION_STEP = 0.05  # radians per symbol; above the step that the error of the frequency estimate leaves
_OCCUPIED_WIDTH_TOLERANCE = 0.04  # less than the distance between two NR bandwidths
_MAX_PLOTTED_SYMBOL_COUNT = 6000  # fills a constellation plot


@dataclass(frozen=True, kw_only=True)
class NrSettings:
    """The expected signal. A setting that is None is detected.

    Attributes:
        test_model: "tm1.1", "tm3.1", "tm3.1a" or "tm3.1b".
        duplex: "fdd" or "tdd".
        subcarrier_spacing_hz: 15, 30 or 60 kHz.
    """

    test_model: str
    duplex: str | None = None
    subcarrier_spacing_hz: float | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class CarrierDemodulation:
    """The demodulation of one captured carrier.

    Attributes:
        offset_hz: The nominal center, relative to that of the capture.
        settings: The signal. Its `duplex` is None if the captured symbols are equal in both modes.
        evm_percent: The RMS EVM of the PDSCH data, at the worse end of the EVM window.
        symbols: Up to 6000 equalized data points from all OFDM symbols. The constellation has unit mean power.
        ofdm_symbol_count: The number of OFDM symbols in the EVM.
        cell_id: The cell id.
        is_mirrored: Whether the capture's spectrum is mirrored. `frequency_offset_hz` is that of the corrected one.
        frequency_offset_hz: The carrier's frequency minus its nominal offset.
        clock_offset_ppm: The error of the capture's sample rate, relative to the generator's clock.
        frame_start_s: The time from the capture's first sample to the start of a radio frame. It may be negative.
        frame: The layout of one radio frame.
        diagnostics: The corrections and omissions that affect the EVM.
    """

    offset_hz: float
    settings: NrSettings
    evm_percent: float
    symbols: Samples = field(repr=False)
    ofdm_symbol_count: int
    cell_id: int
    is_mirrored: bool
    frequency_offset_hz: float
    clock_offset_ppm: float
    frame_start_s: float
    frame: Frame = field(repr=False)
    diagnostics: tuple[Diagnostic, ...]

    def compute_downlink_mask(self, sample_count: int, sample_rate_hz: float) -> BoolArray:
        """Return which samples of the capture lie in a downlink symbol, shape (sample_count,)."""
        frame_mask = self.frame.compute_active_mask(self.frame.sample_count)
        mask = np.empty(sample_count, bool)
        for block in iterate_blocks(sample_count):
            time_s = np.arange(block.start, block.stop) / sample_rate_hz - self.frame_start_s
            indices = np.floor(time_s * self.frame.sample_rate_hz / (1 + 1e-6 * self.clock_offset_ppm))
            mask[block] = frame_mask[indices.astype(np.int64) % len(frame_mask)]
        return mask

    def to_dict(self) -> dict[str, object]:
        """Return the JSON object of a carrier's key `demodulation`."""
        return asdict(self.settings) | {
            "cell_id": self.cell_id,
            "ofdm_symbols": self.ofdm_symbol_count,
            "frequency_offset_hz": self.frequency_offset_hz,
            "clock_offset_ppm": self.clock_offset_ppm,
        }


def parse_nr_settings(
    test_model: str | None, duplex: str | None, subcarrier_spacing_hz: float | None, bandwidth_hz: float | None
) -> NrSettings | None:
    """Validate the options of the demodulation, and return None without a test model. Names may have any letter case.

    Raises:
        InputError: If a name is unknown, a required option is missing, or NR does not define the carrier.
    """
    if test_model is None:
        if duplex is not None or subcarrier_spacing_hz is not None:
            raise InputError("--duplex and --subcarrier-spacing require --test-model.", code=CoreCode.USAGE_ERROR)
        return None
    if bandwidth_hz is None:
        raise InputError("--test-model requires --bandwidth.", code=CoreCode.USAGE_ERROR)
    try:  # The setup's key defines the spellings, such as "NR-FR1-TM3.1a".
        name = TypeAdapter(NrTestModelName).validate_python(test_model)
    except ValueError:
        raise InputError(f"test_model is {test_model!r}. Use one of {', '.join(MODULATIONS_BY_TEST_MODEL)}.") from None
    settings = NrSettings(
        test_model=str(name),
        duplex=None if duplex is None else duplex.lower(),
        subcarrier_spacing_hz=subcarrier_spacing_hz,
    )
    if settings.duplex not in (None, *DURATIONS_S_BY_DUPLEX):
        raise InputError(f"duplex is {duplex!r}. Use one of {', '.join(DURATIONS_S_BY_DUPLEX)}.")
    get_channel_plan(bandwidth_hz, _get_first_spacing_hz(settings, bandwidth_hz))
    return settings


def demodulate_capture(
    samples: Samples, sample_rate_hz: float, channel_plan: ChannelPlan, settings: NrSettings, active_mask: BoolArray
) -> list[CarrierDemodulation]:
    """Synchronize to each carrier of a test model, and measure its EVM against the known data.

    Args:
        samples: The capture, shape (N,), with any start, frequency offset and clock offset.
        sample_rate_hz: The sample rate.
        channel_plan: The nominal carriers, with their measured occupied width.
        settings: The expected signal.
        active_mask: The on-period, shape (N,). At most 40 ms are demodulated, from its first sample.

    Returns:
        The result for each carrier of `channel_plan`.

    Raises:
        InputError: If the capture is too short or discontinuous, or a carrier is not the expected signal.
    """
    start, stop = int(active_mask.argmax()), len(active_mask) - int(active_mask[::-1].argmax())
    segment = samples[start : min(stop, start + round(MAX_DURATION_S * sample_rate_hz))]
    results = []
    for offset_hz in channel_plan.carrier_offsets_hz:
        centered = shift_frequency(segment, -offset_hz / sample_rate_hz)
        try:
            frame, baseband, acquisition = _find_carrier(centered, sample_rate_hz, channel_plan, settings)
            result = _demodulate_carrier(frame, baseband, acquisition, settings, offset_hz)
        except InputError as error:
            location = f" (Carrier at {format_offset(offset_hz)}.)" if offset_hz else ""
            raise InputError(f"{error}{location}", code=error.code) from None
        results.append(replace(result, frame_start_s=result.frame_start_s + start / sample_rate_hz))
    return results


def _get_first_spacing_hz(settings: NrSettings, bandwidth_hz: float) -> float:
    if settings.subcarrier_spacing_hz is None:
        return get_default_subcarrier_spacing_hz(bandwidth_hz)
    return settings.subcarrier_spacing_hz


def _find_carrier(
    samples: Samples, sample_rate_hz: float, channel_plan: ChannelPlan, settings: NrSettings
) -> tuple[Frame, Samples, Acquisition]:
    """Acquire the carrier near 0 Hz at each subcarrier spacing in turn. Return its layout and its baseband too."""
    bandwidth_hz = channel_plan.bandwidth_hz
    first_spacing_hz = _get_first_spacing_hz(settings, bandwidth_hz)
    plans = {
        1e3 * spacing_khz: get_channel_plan(bandwidth_hz, 1e3 * spacing_khz)
        for spacing_khz, counts_by_bandwidth in RESOURCE_BLOCK_COUNTS.items()
        if round(bandwidth_hz / 1e6) in counts_by_bandwidth
    }
    for spacing_hz in sorted(plans, key=lambda spacing_hz: abs(spacing_hz - first_spacing_hz)):
        frame = build_carrier_frame(plans[spacing_hz], spacing_hz, bandwidth_hz, _RADIO_FRAME_S)
        frame = replace(frame, has_control_region=True)
        baseband = _reject_other_carriers(resample(samples, sample_rate_hz, frame.sample_rate_hz), frame, channel_plan)
        if not (acquisition := acquire_frame(frame, baseband, _CELL_IDS)):
            continue
        if settings.subcarrier_spacing_hz and round(settings.subcarrier_spacing_hz) != spacing_hz:
            raise InputError(
                f"The subcarrier spacing is {spacing_hz / 1e3:g} kHz, not {first_spacing_hz / 1e3:g} kHz. Correct or "
                "omit --subcarrier-spacing.",
                code=OfflineCode.TEST_MODEL_MISMATCH,
            )
        return frame, baseband, acquisition
    raise _build_acquisition_error(channel_plan, plans, len(samples) / sample_rate_hz)


def _build_acquisition_error(
    channel_plan: ChannelPlan, plans_by_spacing: dict[float, ChannelPlan], duration_s: float
) -> InputError:
    """Return the error for a carrier without a detected DM-RS, with the most likely cause."""
    bandwidth_hz, occupied_hz = channel_plan.bandwidth_hz, channel_plan.occupied_hz
    if duration_s * min(plans_by_spacing) < _MIN_SYMBOL_COUNT:
        return _build_length_error(duration_s)
    widths_hz = [plan.occupied_hz for plan in plans_by_spacing.values()]
    if occupied_hz >= bandwidth_hz or occupied_hz < (1 - _OCCUPIED_WIDTH_TOLERANCE) * min(widths_hz):
        measured = "the whole channel or more" if occupied_hz >= bandwidth_hz else f"{occupied_hz / 1e6:.3g} MHz"
        return InputError(
            f"The signal occupies {measured}, but an NR carrier of {bandwidth_hz / 1e6:g} MHz occupies at most "
            f"{max(widths_hz) / 1e6:.4g} MHz and at least {min(widths_hz) / 1e6:.4g} MHz. Correct --bandwidth, "
            "--carrier-offsets or --sample-rate, and check that RF was on.",
            code=OfflineCode.NR_BANDWIDTH_MISMATCH,
        )
    return InputError(
        f"No DM-RS of a {bandwidth_hz / 1e6:g} MHz NR carrier with a cell id from {_CELL_IDS[0]} to {_CELL_IDS[-1]} "
        f"was found within {MAX_RELATIVE_FREQUENCY_OFFSET * bandwidth_hz / 1e3:g} kHz, in {duration_s * 1e3:.3g} ms. "
        "Check that the signal is a test model, and check --bandwidth, --carrier-offsets and --sample-rate.",
        code=OfflineCode.NR_CARRIER_NOT_FOUND,
    )


def _build_length_error(duration_s: float) -> InputError:
    return InputError(
        f"The capture has {duration_s * 1e3:.3g} ms of signal, which is too short for the EVM. Record at least one "
        "downlink slot: 1 ms at 15 kHz, or 0.5 ms at 30 kHz.",
        code=OfflineCode.NR_CAPTURE_TOO_SHORT,
    )


def _reject_other_carriers(baseband: Samples, frame: Frame, channel_plan: ChannelPlan) -> Samples:
    """Remove everything beyond the midpoint to the next carrier, which would leak into the FFT."""
    edge_hz = np.diff(channel_plan.carrier_offsets_hz).min(initial=np.inf) / 2
    if edge_hz >= frame.sample_rate_hz / 2:
        return baseband
    spectrum = fft.fft(baseband, fft.next_fast_len(len(baseband) + frame.fft_size))
    spectrum[np.abs(fft.fftfreq(len(spectrum), 1 / frame.sample_rate_hz)) > edge_hz] = 0
    return np.asarray(fft.ifft(spectrum, overwrite_x=True)[: len(baseband)])


def _demodulate_carrier(
    frame: Frame, baseband: Samples, acquisition: Acquisition, settings: NrSettings, offset_hz: float
) -> CarrierDemodulation:
    baseband = shift_frequency(
        baseband.conj() if acquisition.is_mirrored else baseband,
        -acquisition.frequency_offset_hz / frame.sample_rate_hz,
    )
    timing = track_pilots(baseband, Timing(frame, acquisition.frame_start), acquisition.cell_id)
    symbols = timing.list_symbols(len(baseband))
    if len(symbols) < _MIN_SYMBOL_COUNT:
        raise _build_length_error(len(baseband) / frame.sample_rate_hz)
    grid = extract_grid(baseband, timing, symbols)
    payload, duplex = identify_payload(
        frame, symbols, grid, cell_id=acquisition.cell_id, test_model=settings.test_model, duplex=settings.duplex
    )
    diagnostics = _diagnose_unmatched_symbols(payload, timing, symbols)
    frame, symbols, ideal = payload.frame, symbols[payload.is_matched], payload.ideal[payload.is_matched]
    is_dmrs = np.isin(symbols % frame.symbol_count, frame.dmrs_symbol_indices)
    if len(symbols) < _MIN_SYMBOL_COUNT or not is_dmrs.any():
        raise _build_length_error(len(symbols) * frame.duration_s / frame.symbol_count)

    timing = _refine_timing(timing, symbols, grid[payload.is_matched] * ideal.conj())
    capture_timing = timing
    baseband, timing = correct_timing(baseband, timing)
    residual_hz = estimate_frequency_offset_hz(baseband, timing, symbols)
    baseband = shift_frequency(baseband, -residual_hz / frame.sample_rate_hz)
    # The uncorrected clock and frequency have biased the first estimate.
    products = extract_grid(baseband, timing, symbols) * ideal.conj()
    timing = _refine_timing(timing, symbols, products)
    phases, phase_step = fit_symbol_phases(frame, symbols, products.sum(axis=1))
    if abs(phase_step) > _MIN_COMPENSATION_STEP:
        message = "The symbols have the phase compensation of TS 38.211 for a carrier frequency. It was removed."
        diagnostics.append(Diagnostic(OfflineCode.PHASE_COMPENSATION_REMOVED, message, Severity.INFO))

    def demodulate_with_advance(advance: int) -> Demodulation:
        received = extract_grid(baseband, timing, symbols, advance) * np.exp(-1j * phases)[:, None]
        return equalize_grid(received, ideal, np.flatnonzero(is_dmrs), frame.data_mask[symbols % frame.symbol_count])

    worst = max(map(demodulate_with_advance, frame.evm_window_advances), key=lambda result: result.evm_percent)
    return CarrierDemodulation(
        offset_hz=offset_hz,
        settings=replace(settings, duplex=duplex, subcarrier_spacing_hz=frame.subcarrier_spacing_hz),
        evm_percent=worst.evm_percent,
        symbols=worst.symbols[:: len(worst.symbols) // _MAX_PLOTTED_SYMBOL_COUNT + 1].copy(),
        ofdm_symbol_count=len(symbols),
        cell_id=acquisition.cell_id,
        is_mirrored=acquisition.is_mirrored,
        frequency_offset_hz=acquisition.frequency_offset_hz + residual_hz,
        clock_offset_ppm=1e6 * (capture_timing.clock_ratio - 1),
        frame_start_s=capture_timing.frame_start / frame.sample_rate_hz,
        frame=frame,
        diagnostics=tuple(diagnostics),
    )


def _refine_timing(timing: Timing, symbols: IndexArray, products: Samples) -> Timing:
    """Fit the timing to the received elements times the conjugate ideal ones, and reject a step in it."""
    frame = timing.frame
    delays = estimate_delays(products, frame.subcarrier_bins / frame.fft_size)
    refined = timing.fit_delays(symbols, delays)
    errors = np.abs(timing.locate_symbols(symbols) + delays - refined.locate_symbols(symbols))
    if errors.max() > _MAX_TIMING_ERROR * frame.fft_size / frame.subcarrier_count:
        error_ns = 1e9 * errors.max() / frame.sample_rate_hz
        raise _build_discontinuity_error(f"The symbol timing deviates from a constant clock by {error_ns:.3g} ns")
    return refined


def _diagnose_unmatched_symbols(payload: Payload, timing: Timing, symbols: IndexArray) -> list[Diagnostic]:
    """Accept other data only in every second radio frame of TDD, where some generators do not restart the payload."""
    is_unmatched = payload.is_downlink & ~payload.is_matched
    if not is_unmatched.any():
        return []
    parities = symbols // timing.frame.symbol_count % 2
    counts = f"{is_unmatched.sum()} of {payload.is_downlink.sum()} downlink symbols"
    if not payload.frame.is_tdd or np.isin(parities[is_unmatched], parities[payload.is_matched]).any():
        raise _build_discontinuity_error(f"{counts} do not match the test model")
    message = (
        f"The EVM omits {counts}, because every second radio frame has other data. Some generators do not restart the "
        "PN23 payload after 10 ms."
    )
    return [Diagnostic(OfflineCode.NR_FRAMES_OMITTED, message)]


def _build_discontinuity_error(observation: str) -> InputError:
    return InputError(
        f"{observation}. Check --sample-rate, that the recorder dropped no samples, and that the generator loops whole "
        "frames.",
        code=OfflineCode.NR_SYNCHRONIZATION_LOST,
    )
