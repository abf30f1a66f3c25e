"""Detection of limits that the stimulus itself violates, so that no predistorter can meet them."""

from labdpd.config.schema.measurement import LimitSettings
from labdpd.core.diagnostics import Diagnostic
from labdpd.metrics.emissions import compute_emissions
from labdpd.metrics.nmse import compute_nmse_db
from labdpd.results.codes import ResultCode
from labdpd.results.limit_presets import get_evm_limit_percent
from labdpd.results.limits import format_above_limit
from labdpd.results.row_emissions import compute_stimulus_spectrum
from labdpd.results.scoring import compute_stimulus_evm
from labdpd.signals.channel_plan import Band
from labdpd.signals.stimulus import Stimulus


def diagnose_signal_limits(stimulus: Stimulus, limits: LimitSettings, carrier_hz: float = 0.0) -> list[Diagnostic]:
    """Return a diagnostic for each limit that a perfectly linear amplifier would violate with `stimulus`.

    A preset's EVM limit depends on `carrier_hz`. Its emission limits depend on the power, and are not checked.
    """
    samples, mask = stimulus.samples, stimulus.active_mask
    diagnostics = _diagnose_leakage(stimulus, limits)
    if stimulus.reference is samples:
        return diagnostics
    nmse_db = compute_nmse_db(stimulus.reference, samples, active_mask=mask)
    evm_percent, _ = compute_stimulus_evm(stimulus, samples)
    evm_limit_percent = get_evm_limit_percent(limits, stimulus.modulation, carrier_hz)
    checks = [
        (ResultCode.SIGNAL_EXCEEDS_NMSE_LIMIT, "nmse", nmse_db, limits.nmse_db, "dB"),
        (ResultCode.SIGNAL_EXCEEDS_EVM_LIMIT, "evm", evm_percent, evm_limit_percent, "%"),
    ]
    for code, key, value, limit, unit in checks:
        if limit is not None and value > limit:
            message = (
                f"Crest factor reduction alone gives an {key.upper()} of {format_above_limit(value, limit, unit)} No "
                f"predistorter can meet it. Raise signal.crest_factor, or relax limits.{key}."
            )
            diagnostics.append(Diagnostic(code, message))
    return diagnostics


def _diagnose_leakage(stimulus: Stimulus, limits: LimitSettings) -> list[Diagnostic]:
    """Return a diagnostic for the first of `limits.acpr` and `limits.acpr2` that the waveform itself violates."""
    if limits.acpr_dbc is None and limits.acpr2_dbc is None:
        return []
    spectrum = compute_stimulus_spectrum(stimulus, stimulus.samples)
    emissions = compute_emissions(spectrum, stimulus.channel_plan, Band.from_center(0.0, stimulus.sample_rate_hz))
    gap_dbc = max((gap.worst_emission.level_dbc for gap in emissions.gaps if gap.worst_emission), default=None)
    checks = [
        ("ACPR", "acpr", emissions.acpr.worst_dbc, limits.acpr_dbc),
        ("gap emission", "acpr", gap_dbc, limits.acpr_dbc),
        ("ACPR2", "acpr2", emissions.acpr2.worst_dbc, limits.acpr2_dbc),
    ]
    for name, key, level_dbc, limit_dbc in checks:
        if level_dbc is not None and limit_dbc is not None and level_dbc > limit_dbc:
            message = (
                f"The waveform's own {name} is {format_above_limit(level_dbc, limit_dbc, 'dBc')} No predistorter can "
                f"meet it. Filter the waveform, check signal.bandwidth, or relax limits.{key}."
            )
            return [Diagnostic(ResultCode.SIGNAL_EXCEEDS_ACPR_LIMIT, message)]
    return []
