"""Alignment of a capture to one complete period of a periodic waveform."""

from labdpd.core.diagnostics import Diagnostic
from labdpd.dsp.arrays import Samples
from labdpd.dsp.bursts import detect_active_mask
from labdpd.dsp.sync.alignment import align
from labdpd.metrics.diagnosis.capture import diagnose_capture
from labdpd.metrics.diagnosis.tone_alignment import align_tones
from labdpd.signals.envelope import has_constant_envelope


def align_periodic_capture(
    waveform: Samples, capture: Samples, sample_rate_hz: float
) -> tuple[Samples, list[Diagnostic]]:
    """Diagnose a capture, correct its faults, and align it to `waveform`.

    The response to a constant envelope is only aligned, since a diagnosis needs a varying one.

    Args:
        waveform: One period, shape (N,).
        capture: At least one period of the response, at any delay.
        sample_rate_hz: The sample rate of both.

    Returns:
        N measured samples at the delay, gain and phase of `waveform`, and the capture's diagnostics.

    Raises:
        InputError: If `capture` does not correlate with `waveform`.
    """
    if has_constant_envelope(waveform, detect_active_mask(waveform)):
        return align_tones(waveform, capture), []
    diagnosis = diagnose_capture(waveform, capture, sample_rate_hz=sample_rate_hz, periodic=True)
    alignment = diagnosis.alignment
    if not alignment.periodic:
        # The correction left a gap, which it fills with the input. That would bias every metric optimistically.
        alignment = align(waveform, capture, sample_rate_hz=sample_rate_hz, periodic=True)
    return alignment.samples, list(diagnosis.diagnostics)
