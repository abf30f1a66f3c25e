"""Diagnostic codes of `fit`, `analyze` and `apply`."""

from labdpd.core.diagnostics import DiagnosticCode


class OfflineCode(DiagnosticCode):
    """Recordings."""

    BANDWIDTH_ABOVE_SAMPLE_RATE = (
        "bandwidth_above_sample_rate",
        "The channel is wider than the recording's sample rate. Check `--bandwidth` and `--sample-rate`.",
    )
    NMSE_BAND_LIMITED = (
        "nmse_band_limited",
        "The NMSE omits the distortion outside the recorded band. Record at three or more times the channel bandwidth.",
    )
    SLOW_PHASE_REMOVED = (
        "slow_phase_removed",
        "A slow phase that is independent of the signal was removed before the fit, so the NMSE excludes it. Lock the "
        "instruments to one reference to reduce it.",
    )
    SPURS_REMOVED = (
        "spurs_removed",
        "Tones that are independent of the signal were removed before the fit, so the NMSE and the predicted ACPR "
        "exclude them. Record with RF off to find their source.",
    )
    PREDICTION_WITHHELD = (
        "prediction_withheld",
        "The recording does not determine the linearity with predistortion within 3 dB. The message gives the reason. "
        "Measure the result, or train in closed loop with `labdpd run`.",
    )
    PEAKS_EXTRAPOLATED = (
        "peaks_extrapolated",
        "The predistorter's peaks exceed those of the recording, so it undercorrects them. Train in closed loop with "
        "`labdpd run` or `labdpd.linearize`.",
    )
    MODEL_RATE_MISMATCH = (
        "model_rate_mismatch",
        "The waveform's sample rate differs from the model's. Resample the waveform to the model's rate.",
    )
    MODEL_RATE_UNKNOWN = (
        "model_rate_unknown",
        "Neither the waveform nor the model stores a sample rate. Specify `--sample-rate`.",
    )
    MODEL_RATE_ASSUMED = (
        "model_rate_assumed",
        "The waveform stores no sample rate, so the model's is used. Check that the waveform has that rate.",
    )
    ZERO_WAVEFORM = "zero_waveform", "Every sample of the waveform is zero. Check the file and the selected variable."
    INPUT_LEVEL_IMPLAUSIBLE = (
        "input_level_implausible",
        "The waveform's level is far from the training level, which suggests another unit. Specify `--scale`.",
    )
    INPUT_RESCALED = (
        "input_rescaled",
        "The waveform was processed at the model's training RMS. `--scale as-is` disables the scaling.",
    )
    CARRIER_SHIFTED = (
        "carrier_shifted",
        "The waveform was shifted to the model's carrier offset, processed and shifted back. Tune the generator so "
        "that the carrier has the radio frequency of the training.",
    )
    INPUT_ABOVE_TRAINING_PEAK = (
        "input_above_training_peak",
        "The waveform's peaks exceed the training range, where the model's gain is constant. Reduce the level or the "
        "PAPR, or train on this waveform.",
    )
    OUTPUT_PEAK_LIMITED = (
        "output_peak_limited",
        "The model's output was clipped at its `max_peak`, which degrades the ACPR. Reduce the level or the PAPR.",
    )
    TEST_MODEL_MISMATCH = (
        "test_model_mismatch",
        "The capture has another test model, duplex mode or subcarrier spacing. The message gives the option to use.",
    )
    UNKNOWN_PAYLOAD = (
        "unknown_payload",
        "The NR carrier's data is that of no supported test model. Use one with the PN23 payload, or analyze the "
        "generator's waveform and the capture as a pair.",
    )
    NR_BANDWIDTH_MISMATCH = (
        "nr_bandwidth_mismatch",
        "The signal's width is not that of the NR carrier. Correct `--bandwidth`, `--carrier-offsets` or "
        "`--sample-rate`.",
    )
    NR_CARRIER_NOT_FOUND = (
        "nr_carrier_not_found",
        "The capture has no DM-RS of a test model. Check the signal, its cell id, `--bandwidth` and `--sample-rate`.",
    )
    NR_CAPTURE_TOO_SHORT = "nr_capture_too_short", "The EVM needs about one downlink slot. Record a longer capture."
    NR_SYNCHRONIZATION_LOST = (
        "nr_synchronization_lost",
        "Part of the capture does not follow the test model's frames. Check the recorder for dropped samples, and that "
        "the generator loops whole frames.",
    )
    NR_FRAMES_OMITTED = (
        "nr_frames_omitted",
        "Every second radio frame of a TDD test model has other data, so the EVM covers only the remaining frames.",
    )
    PHASE_COMPENSATION_REMOVED = (
        "phase_compensation_removed",
        "The generator rotated each symbol for a carrier frequency, as TS 38.211 specifies. The EVM excludes that.",
    )
