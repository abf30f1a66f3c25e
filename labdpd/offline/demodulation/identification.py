"""Verification of a synchronized carrier's test model and duplex mode against its resource elements."""

from dataclasses import dataclass, replace

import numpy as np

from labdpd.core.errors import InputError
from labdpd.dsp.arrays import BoolArray, Samples
from labdpd.offline.codes import OfflineCode
from labdpd.offline.demodulation.synchronization import MIN_COHERENCE, compute_coherences
from labdpd.signals.nr.frame import Frame, IndexArray
from labdpd.signals.nr.standard_models import MODULATIONS_BY_TEST_MODEL, build_test_model_grid

_MAX_GAP_POWER_RATIO = 0.25  # of the downlink symbols; heuristic, for an in-band SNR down to 5 dB


@dataclass(frozen=True, eq=False, kw_only=True)
class Payload:
    """The comparison of S received symbols with one test model.

    Attributes:
        frame: The layout, with the duplex mode.
        ideal: The transmitted resource elements, shape (S, subcarrier count).
        is_downlink: Which symbols the test model sends, shape (S,).
        is_matched: Which symbols carry the test model's data, shape (S,).
    """

    frame: Frame
    ideal: Samples
    is_downlink: BoolArray
    is_matched: BoolArray


def identify_payload(
    frame: Frame, symbols: IndexArray, grid: Samples, *, cell_id: int, test_model: str, duplex: str | None
) -> tuple[Payload, str | None]:
    """Match received resource elements to a test model.

    Args:
        frame: The layout of one radio frame.
        symbols: The index of each symbol, counted from the start of any frame, shape (S,).
        grid: The resource elements, shape (S, subcarrier count).
        cell_id: The cell id of the DM-RS.
        test_model: The expected test model.
        duplex: The expected duplex mode, or None to detect it.

    Returns:
        The comparison, and the duplex mode. That is None if it was not given and the symbols are equal in both modes.

    Raises:
        InputError: If the carrier has another test model or duplex mode, or no test model.
    """
    frames = {mode: replace(frame, is_tdd=mode == "tdd") for mode in _list_duplex_modes(frame, symbols, grid)}
    for model in sorted(MODULATIONS_BY_TEST_MODEL, key=lambda model: model != test_model):
        payloads = {mode: _compare_payload(layout, symbols, grid, cell_id, model) for mode, layout in frames.items()}
        best_count = max(payload.is_matched.sum() for payload in payloads.values())
        if best_count:
            break
    else:
        raise InputError(
            f"The carrier has the DM-RS of cell id {cell_id}, but its data is that of no supported test model. Use a "
            "test model with the PN23 payload of TS 38.141-1, such as from `labdpd generate`, or omit --test-model and "
            "give the generator's waveform as INPUT.",
            code=OfflineCode.UNKNOWN_PAYLOAD,
        )
    if model != test_model:
        raise InputError(
            f"The carrier is {model}, not {test_model}. Specify --test-model {model}.",
            code=OfflineCode.TEST_MODEL_MISMATCH,
        )
    modes = [mode for mode, payload in payloads.items() if payload.is_matched.sum() == best_count]
    if duplex and duplex not in modes:
        raise InputError(
            f"The carrier is {modes[0]}, not {duplex}. Specify --duplex {modes[0]}, or omit --duplex.",
            code=OfflineCode.TEST_MODEL_MISMATCH,
        )
    return payloads[duplex or modes[0]], duplex or (modes[0] if len(modes) == 1 else None)


def _list_duplex_modes(frame: Frame, symbols: IndexArray, grid: Samples) -> list[str]:
    """Return the modes that agree with the power of the symbols in the TDD gaps."""
    is_downlink = replace(frame, is_tdd=True).downlink_mask[symbols % frame.symbol_count]
    if is_downlink.all():
        return ["fdd", "tdd"]
    powers = np.vecdot(grid, grid).real
    return ["tdd"] if np.median(powers[~is_downlink]) < _MAX_GAP_POWER_RATIO * powers.max() else ["fdd"]


def _compare_payload(frame: Frame, symbols: IndexArray, grid: Samples, cell_id: int, test_model: str) -> Payload:
    indices = symbols % frame.symbol_count
    ideal = build_test_model_grid(frame, MODULATIONS_BY_TEST_MODEL[test_model], cell_id)[indices]
    return Payload(
        frame=frame,
        ideal=ideal,
        is_downlink=frame.downlink_mask[indices],
        is_matched=compute_coherences(grid, ideal * frame.data_mask[indices]) > MIN_COHERENCE,
    )
