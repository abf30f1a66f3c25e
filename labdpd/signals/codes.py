"""Diagnostic codes of signal generation."""

from labdpd.core.diagnostics import DiagnosticCode


class SignalsCode(DiagnosticCode):
    """Test signals."""

    INVALID_CHANNEL_PLAN = (
        "invalid_channel_plan",
        "The channel bandwidth or the occupied bandwidth is not a positive frequency. Give both in Hz.",
    )
    BANDWIDTH_TOO_NARROW = (
        "bandwidth_too_narrow",
        "The signal is wider than the channel, so it overlaps its adjacent channels. Correct the bandwidth.",
    )
    BURST_SIGNAL = "burst_signal", "The signal has gaps. Power, PAPR, ACPR, EVM and training use its on-period."
    CARRIER_OFFSET = "carrier_offset", "The carrier is not at 0 Hz. The filters, or the instruments, follow it."
    MULTIPLE_CARRIERS = "multiple_carriers", "The signal has several carriers. The ACPR is that outside the outer ones."
    CARRIER_OFFSETS_MISMATCH = (
        "carrier_offsets_mismatch",
        "The waveform file has no carrier at one of `signal.carrier_offsets`, or has one elsewhere. Correct the list.",
    )
    INVALID_TONE_SPACING = (
        "invalid_tone_spacing",
        "`signal.tone_spacing` does not suit the sample rate. The message gives the valid range of rates.",
    )
    UNMODULATED_SIGNAL = (
        "unmodulated_signal",
        "Generated tones and a constant envelope cannot train or verify a predistorter. Use NR or a modulated file, or "
        "measure with `labdpd characterize`.",
    )
    UNDEFINED_NR_CARRIER = (
        "undefined_nr_carrier",
        "NR FR1 does not define this bandwidth at this subcarrier spacing. The message lists the valid values.",
    )
    UNKNOWN_MODULATION = "unknown_modulation", "The modulation is not one of NR. The message lists the valid names."
    CARRIER_EXCEEDS_SAMPLE_RATE = (
        "carrier_exceeds_sample_rate",
        "The sample rate is below the channel bandwidth. Use at least three times the bandwidth.",
    )
    INVALID_SIGNAL_DURATION = (
        "invalid_signal_duration",
        "The duration is not a positive multiple of 0.5 ms, or needs too many samples. Change `signal.duration`.",
    )
    PAPR_UNREACHABLE = (
        "papr_unreachable",
        "The PAPR target is too low for this signal. Raise `signal.max_papr` or `signal.crest_factor`.",
    )
