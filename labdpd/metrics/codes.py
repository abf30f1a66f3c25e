"""Diagnostic codes of capture diagnosis and metrics."""

from labdpd.core.diagnostics import DiagnosticCode


class MetricsCode(DiagnosticCode):
    """Captures and metrics."""

    MIRRORED_SPECTRUM = "mirrored_spectrum", "I and Q are swapped. Check the I/Q swap setting and the column order."
    CLOCK_OFFSET = "clock_offset", "The sample clocks differ. Lock the instruments to one 10 MHz reference."
    FREQUENCY_OFFSET = "frequency_offset", "The carriers differ. Lock the instruments to one 10 MHz reference."
    INTERMEDIATE_FREQUENCY = (
        "intermediate_frequency",
        "The frequency offset is too large for a reference error: the capture is at an IF, or the center frequencies "
        "differ. It was removed. Check that the capture still contains both adjacent channels.",
    )
    GAIN_STEP = (
        "gain_step",
        "The gain changes abruptly in the capture. It was corrected. Switch off the receiver's AGC or auto-ranging.",
    )
    CAPTURE_GAIN_DRIFT = (
        "capture_gain_drift",
        "The gain drifts within the capture, independently of the signal. Let the amplifier and the receiver settle.",
    )
    PHASE_NOISE = (
        "phase_noise",
        "The phase varies independently of the signal. Share the local oscillator or a 100 MHz or 1 GHz reference, or "
        "select the instruments' best close-in phase noise setting.",
    )
    SPUR = (
        "spur",
        "The capture has a tone that is neither in the input nor a distortion product. Capture with the drive off, and "
        "move the analyzer's center frequency, to find its source.",
    )
    DROPPED_SAMPLES = "dropped_samples", "Samples are missing from the capture. Check the recorder for overruns."
    CORRUPTED_SEGMENT = "corrupted_segment", "A segment of the capture does not follow the input. Record it again."
    DC_OFFSET = "dc_offset", "The capture has carrier leakage. If the analyzer causes it, align the analyzer."
    IQ_IMBALANCE = "iq_imbalance", "The capture has an I/Q image. If the analyzer causes it, align the analyzer."
    CLIPPED_CAPTURE = "clipped_capture", "The digitizer clipped. Raise the analyzer's range or attenuation."
    SWAPPED_INPUT_OUTPUT = "swapped_input_output", "The files appear in the wrong order. Give the input first."
    NOISY_CAPTURE = "noisy_capture", "The SNR is below 10 dB. Lower the attenuation, and check for interference."
    BAND_NOT_OBSERVED = (
        "band_not_observed",
        "The capture does not contain a whole adjacent channel, so its ACPR is null and a limit on it is not met. "
        "Capture at least three times the channel bandwidth, without a narrower filter.",
    )
    CONSTANT_SIGNAL = "constant_signal", "Every sample has the same value. Check that RF was on, and the cables."
    NOISE_ONLY_CAPTURE = (
        "noise_only_capture",
        "The capture contains only noise. Check that RF was on, the cables, and the analyzer's center frequency.",
    )
    UNCORRELATED_CAPTURE = (
        "uncorrelated_capture",
        "The output does not correlate with the input. Check that both come from the same measurement and have the "
        "stated sample rates.",
    )
    FRAGMENTED_CAPTURE = "fragmented_capture", "No continuous segment of the capture is long enough. Record it again."
    BAND_EXCEEDS_SAMPLE_RATE = (
        "band_exceeds_sample_rate",
        "The sample rate does not cover the measured bands. ACPR needs about three times the channel bandwidth.",
    )
    MASK_NOT_APPLICABLE = (
        "mask_not_applicable",
        "The standard defines no emission mask for the channel bandwidth or the carrier frequency. Choose another "
        "`limits.preset`, or give `limits.acpr`, `limits.acpr2` and `limits.evm` instead.",
    )
    TOO_FEW_SYMBOLS = "too_few_symbols", "Blind EVM needs at least 1000 symbols. Record a longer capture."
    CONSTELLATION_NOT_RESOLVED = (
        "constellation_not_resolved",
        "Blind equalization found no distinct constellation. Check the QAM order and the symbol rate, or give the "
        "reference signal.",
    )
