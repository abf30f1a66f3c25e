"""Diagnostic codes of the measurement procedures."""

from labdpd.core.diagnostics import DiagnosticCode


class ProcedureCode(DiagnosticCode):
    """Runs, stimuli and tracking."""

    WAVEFORM_RESAMPLED = "waveform_resampled", "A waveform file was resampled. `signal.resample_to` sets the rate."
    WAVEFORM_TAPERED = (
        "waveform_tapered",
        "A waveform file is discontinuous when looped, so its ends were tapered to keep the adjacent channels clean.",
    )
    CREST_FACTOR_REDUCED = "crest_factor_reduced", "`signal.crest_factor` was applied. The message gives its EVM."
    DRIVE_PEAKS_LIMITED = (
        "drive_peaks_limited",
        "The predistorted peaks reached `amplifier.max_input_peak`, which may limit linearity. Lower the output power.",
    )
    PEAK_POWER_SHORTFALL = "peak_power_shortfall", "The signal's peaks need more power than the amplifier delivered."
    SCORED_ON_TRAINING_SIGNAL = (
        "scored_on_training_signal",
        "`learning: ilc` has no model, so its row is measured on the training signal. It is a bound, not a result.",
    )
    INVALID_FROZEN_MODEL = (
        "invalid_frozen_model",
        "`dpd.frozen` needs a predistorter at the sample rate of the signal. Check the model file and the rate.",
    )
    TRACKING_UNSUPPORTED = (
        "tracking_unsupported",
        "Tracking trains one model at one point. Remove `sweep`, `dpd.frozen`, `learning: ilc` and `selection: none`.",
    )
    RETUNING_FAILED = (
        "retuning_failed",
        "The analyzer's frequency range, or the file of `bench.output_loss`, does not reach the outer emissions, so "
        "their figures are null. Extend the file, or lower `measurement.span`.",
    )
    TONE_SPACING_SKIPPED = (
        "tone_spacing_skipped",
        "The generator, the analyzer or a loss file does not cover a tone spacing and its products. Choose narrower "
        "`characterization.tone_spacings`, or extend the file.",
    )
    FREQUENCY_SKIPPED = (
        "frequency_skipped",
        "An instrument cannot tune to a frequency of the response. Narrow `characterization.frequencies`.",
    )
    SMALL_SIGNAL_GAIN_UNCERTAIN = (
        "small_signal_gain_uncertain",
        "The gain is not flat at the weakest accurate reading of a CW sweep. Reduce the loss to the analyzer and its "
        "attenuation, or let the amplifier warm up.",
    )
    DRIFT_SIMULATED = "drift_simulated", "The tracking setup names no fault, so the simulator applies `drift`."
    SEARCH_NOT_CONVERGED = (
        "search_not_converged",
        "`optimize.max_points` ended the search, so a better point may exist. Raise it, or narrow the bounds.",
    )
    CONFIRMED_ON_SAME_PAYLOAD = (
        "confirmed_on_same_payload",
        "A waveform file or a test model has only one payload, so the optimum was measured again with it.",
    )
    AMPLIFIER_CHANGED = "amplifier_changed", "The first point of a sweep is no longer reachable. Check the amplifier."
    RUN_ALREADY_COMPLETE = "run_already_complete", "No point is missing, so `resume` only rewrites the result files."
    NOT_RESUMABLE = "not_resumable", "A tracking run follows drift in real time, and cannot be resumed."
    SETUP_CHANGED = (
        "setup_changed",
        "The setup or an input file changed after the run began. Restore it, or start a new run.",
    )
    INSTRUMENT_CHANGED = "instrument_changed", "An instrument's model or serial number changed. Start a new run."
    STORAGE_FAILED = "storage_failed", "The run directory cannot be written. Free disk space, then `labdpd resume`."
