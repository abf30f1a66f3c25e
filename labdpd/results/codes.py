"""Diagnostic codes of results and run directories."""

from labdpd.core.diagnostics import DiagnosticCode


class ResultCode(DiagnosticCode):
    """Results and run directories."""

    ACPR_LIMIT_EXCEEDED = "acpr_limit_exceeded", "The worse ACPR is above its limit. See the row's `limited_by`."
    ACPR2_LIMIT_EXCEEDED = (
        "acpr2_limit_exceeded",
        "The ACPR of a second adjacent channel is above `limits.acpr2` or the preset's limit, or was not observed.",
    )
    GAP_LIMIT_EXCEEDED = (
        "gap_limit_exceeded",
        "An emission between two carriers is above `limits.acpr`, or the preset's ACLR or CACLR. See the row's `gaps`.",
    )
    MASK_EXCEEDED = (
        "mask_exceeded",
        "The spectrum is above the mask of `limits.preset` at the row's `sem_offset_hz`, or does not cover it.",
    )
    EMISSION_ABOVE_ACPR = (
        "emission_above_acpr",
        "An emission outside the first adjacent channels is worse than the ACPR. To limit it, set `limits.acpr2` or "
        "`limits.preset`.",
    )
    EMISSION_OUTSIDE_GENERATOR_BANDWIDTH = (
        "emission_outside_generator_bandwidth",
        "An emission is worse than the ACPR, at a frequency that the drive cannot reach. Raise the sample rate if the "
        "generator allows it, lower `amplifier.output_power`, or filter the output.",
    )
    EVM_LIMIT_EXCEEDED = "evm_limit_exceeded", "The EVM is above its limit. See the row's `limited_by`."
    NMSE_LIMIT_EXCEEDED = "nmse_limit_exceeded", "The NMSE is above `limits.nmse`. See the row's `limited_by`."
    SIGNAL_EXCEEDS_ACPR_LIMIT = (
        "signal_exceeds_acpr_limit",
        "The waveform's own leakage is above an ACPR limit, so no predistorter can meet it. Filter the waveform.",
    )
    SIGNAL_EXCEEDS_EVM_LIMIT = (
        "signal_exceeds_evm_limit",
        "Crest factor reduction alone exceeds `limits.evm`. Raise `signal.crest_factor`, or relax the limit.",
    )
    SIGNAL_EXCEEDS_NMSE_LIMIT = (
        "signal_exceeds_nmse_limit",
        "Crest factor reduction alone exceeds `limits.nmse`. Raise `signal.crest_factor`, or relax the limit.",
    )
    LIMIT_EXCEEDED = "limit_exceeded", "Release 0.1.0 stored this limit violation without a code. See the message."
    UNCLASSIFIED = "unclassified", "Release 0.1.0 stored this message without a code."
    EFFICIENCY_IMPOSSIBLE = (
        "efficiency_impossible",
        "The RF output exceeds the DC input, so no efficiency is reported. `bench.output_loss` is probably overstated.",
    )
    BIASED_BY_ANALYZER = (
        "biased_by_analyzer",
        "The analyzer's intermodulation may make a figure of the row read over 0.5 dB better than it is. Raise or "
        "remove `bench.analyzer.attenuation`.",
    )
    NOT_A_RUN_DIRECTORY = "not_a_run_directory", "The directory has no `run.json`. Give one that `labdpd run` wrote."
    RUN_DIRECTORY_LOCKED = "run_directory_locked", "A running process writes to the directory. Wait for it, or stop it."
    RUN_FILE_CORRUPT = (
        "run_file_corrupt",
        "A file of the run directory is missing or corrupt. Restore it from a backup.",
    )
    OUTPUT_FILE_IN_USE = (
        "output_file_in_use",
        "Another program has a result file open, so it is out of date. Close it, and run `labdpd resume`.",
    )
