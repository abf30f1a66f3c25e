"""The stimuli that a setup's `signal` section describes."""

import copy
import math
from dataclasses import replace

from labdpd.bench.instrument_set import InstrumentSet
from labdpd.config.schema.signal import SignalSettings
from labdpd.core.diagnostics import Diagnostic, Severity
from labdpd.core.errors import InputError
from labdpd.dsp.bursts import select_active
from labdpd.dsp.power import compute_papr_db
from labdpd.procedures.codes import ProcedureCode
from labdpd.procedures.file_stimulus import load_file_pair
from labdpd.procedures.nr_stimulus import NrSource
from labdpd.procedures.playback_limits import PlaybackLimits
from labdpd.results.records import CURRENT_CONVENTIONS, LEGACY_CONVENTIONS
from labdpd.results.scoring import compute_stimulus_evm
from labdpd.signals.cfr import cancel_peaks, reduce_crest_factor
from labdpd.signals.codes import SignalsCode
from labdpd.signals.envelope import has_constant_envelope
from labdpd.signals.stimulus import Stimulus
from labdpd.signals.stimulus_set import MAX_BASIC_LENGTH, MIN_PERIOD_LENGTH, StimulusPair
from labdpd.signals.tones import generate_tones, get_tone_plan

# Disjoint seed ranges for the validation signal (the setup's seed), the training signal and the tracking signals.
TRAINING_SEED_OFFSET = 2**32
TRACKING_SEED_STRIDE = 2**48
MAX_TRAINING_CANDIDATES = 24
# A half-millisecond OFDM signal rarely exceeds this PAPR, so the search accepts one within the margin of it.
TYPICAL_MAX_PAPR_DB = 11.0
TRAINING_PAPR_MARGIN_DB = 0.6
# Crest factor reduction ends slightly below its target, so that of a short stimulus is raised by these steps until its
# peaks reach those of the measured signal.
TRAINING_CREST_FACTOR_MARGINS_DB = (0.04, 0.08, 0.15, 0.3)
CACHE_SIZE = 2  # the present point and the drift check's first point


class StimulusFactory:
    """Builds stimuli within the limits of a bench's drivers, which need not be connected.

    Args:
        instruments: The drivers.
        conventions: The measurement conventions of the run; see `Manifest.conventions`.
        allows_unmodulated: Accept generated tones and a constant envelope, on which no predistorter can be scored.
    """

    def __init__(
        self, instruments: InstrumentSet, conventions: int = CURRENT_CONVENTIONS, *, allows_unmodulated: bool = False
    ) -> None:
        self._allows_unmodulated = allows_unmodulated
        self._instruments = instruments
        self._uses_legacy_conventions = conventions == LEGACY_CONVENTIONS
        self._cache: dict[SignalSettings, StimulusPair] = {}

    def build_pair(self, settings: SignalSettings) -> StimulusPair:
        """Return the training and validation stimuli.

        Raises:
            InputError: If the settings or the file are invalid, the signal is not modulated, or the instruments cannot
                hold the waveform.
        """
        pair = self._cache.pop(settings, None)
        if len(self._cache) >= CACHE_SIZE:  # evicted first, so that it does not add to the peak memory of a new frame
            del self._cache[next(iter(self._cache))]
        pair = self._cache[settings] = pair or self._build_uncached_pair(settings)
        return pair

    def build_tracking_stimulus(self, settings: SignalSettings, step_index: int) -> Stimulus:
        """Return a new NR signal for each step, distinct from both of the pair. A file gives its training signal."""
        pair = self.build_pair(settings)
        if settings.file:
            return pair.training
        source = NrSource.from_settings(settings, self._limits, centered=True)
        seed = TRACKING_SEED_STRIDE * (1 + settings.seed) + step_index
        if not source.is_basic:
            return _generate_short_stimulus(source, pair.validation, seed)
        stimulus = replace(source.generate_stimulus(seed), channel_plan=pair.training.channel_plan)
        return _apply_cfr(stimulus, settings.crest_factor_db, is_basic=True)

    def build_other_payload(self, settings: SignalSettings, index: int) -> Stimulus:
        """Return the validation stimulus of an NR signal with other random data, which differs for each `index`."""
        source = NrSource.from_settings(settings, self._limits, centered=True)
        stimulus = source.generate_stimulus(TRACKING_SEED_STRIDE * (1 + settings.seed) + index)
        return _apply_cfr(stimulus, settings.crest_factor_db, is_basic=source.is_basic)

    def replace_validation(self, settings: SignalSettings, validation: Stimulus) -> StimulusFactory:
        """Return a factory whose pair for `settings` has this validation stimulus, and the same training stimulus."""
        factory = copy.copy(self)
        factory._cache = {settings: replace(self.build_pair(settings), validation=validation)}
        return factory

    @property
    def _limits(self) -> PlaybackLimits:
        return PlaybackLimits.from_instruments(self._instruments)

    def _build_uncached_pair(self, settings: SignalSettings) -> StimulusPair:
        if settings.file:
            pair = load_file_pair(
                settings.file,
                settings,
                self._limits,
                centered=True,
                uses_legacy_conventions=self._uses_legacy_conventions,
            )
            if not self._uses_legacy_conventions and has_constant_envelope(
                pair.training.samples, pair.training.active_mask
            ):
                self._check_unmodulated_allowed(f"{settings.file} has a constant envelope")
                return pair
            return _apply_pair_cfr(pair, settings.crest_factor_db, is_basic=_is_basic_file(settings, pair.validation))
        if settings.standard != "nr":
            self._check_unmodulated_allowed(f"`standard: {settings.standard}` is not modulated")
            tones = _generate_tone_stimulus(settings, self._limits)
            return StimulusPair(training=tones, validation=tones)
        source = NrSource.from_settings(settings, self._limits, centered=True)
        if source.is_basic:
            pair = _apply_pair_cfr(self._generate_basic_pair(source), settings.crest_factor_db, is_basic=True)
        else:
            validation = _apply_cfr(source.generate_stimulus(settings.seed), settings.crest_factor_db, is_basic=False)
            training = _generate_short_stimulus(source, validation, _get_training_seed(settings))
            diagnostics = _diagnose_cfr(validation, settings.crest_factor_db)
            pair = StimulusPair(training=training, validation=validation, diagnostics=diagnostics)
        return replace(pair, diagnostics=(*_diagnose_centering(source), *pair.diagnostics))

    def _check_unmodulated_allowed(self, cause: str) -> None:
        if not self._allows_unmodulated:
            raise InputError(
                f"{cause}, so it cannot train or verify a predistorter. For gain, compression and intermodulation, "
                "run `labdpd characterize` on this setup. For predistortion, use `standard: nr` or a modulated file.",
                code=SignalsCode.UNMODULATED_SIGNAL,
            )

    def _generate_basic_pair(self, source: NrSource) -> StimulusPair:
        validation = source.generate_stimulus(source.settings.seed)
        target_papr_db = _compute_training_papr_db(source.settings, validation)
        first_seed = _get_training_seed(source.settings)
        training = source.generate_stimulus(first_seed)
        for seed in range(first_seed + 1, first_seed + MAX_TRAINING_CANDIDATES):
            if training.papr_db >= target_papr_db:
                break
            training = max(training, source.generate_stimulus(seed), key=lambda stimulus: stimulus.papr_db)
        if self._uses_legacy_conventions:
            channel_plan = replace(validation.channel_plan, adjacent_hz=validation.channel_plan.occupied_hz)
            training = replace(training, channel_plan=channel_plan)
            validation = replace(validation, channel_plan=channel_plan)
        return StimulusPair(training=training, validation=validation)


def build_stimulus(settings: SignalSettings, limits: PlaybackLimits) -> tuple[Stimulus, tuple[Diagnostic, ...]]:
    """Return the signal that a run measures, but with its carriers at their offsets, and its processing steps.

    Raises:
        InputError: If the settings or the file are invalid, or the waveform exceeds `limits.max_length`.
    """
    diagnostics: tuple[Diagnostic, ...] = ()
    if settings.file:
        pair = load_file_pair(settings.file, settings, limits, centered=False, uses_legacy_conventions=False)
        stimulus, diagnostics, is_basic = pair.validation, pair.diagnostics, _is_basic_file(settings, pair.validation)
    elif settings.standard == "nr":
        source = NrSource.from_settings(settings, limits, centered=False)
        stimulus, is_basic = source.generate_stimulus(settings.seed), source.is_basic
    else:
        return _generate_tone_stimulus(settings, limits), ()
    stimulus = _apply_cfr(stimulus, settings.crest_factor_db, is_basic=is_basic)
    return stimulus, diagnostics + _diagnose_cfr(stimulus, settings.crest_factor_db)


def _generate_tone_stimulus(settings: SignalSettings, limits: PlaybackLimits) -> Stimulus:
    spacing_hz, duration_s = settings.tone_spacing_hz, settings.duration_s
    sample_rate_hz = settings.sample_rate_hz or limits.select_sample_rate(get_tone_plan(spacing_hz), duration_s)
    return generate_tones(spacing_hz, sample_rate_hz, max(round(duration_s * sample_rate_hz), MIN_PERIOD_LENGTH))


def _is_basic_file(settings: SignalSettings, stimulus: Stimulus) -> bool:
    """Return whether release 0.1.0 could play the file, so that its samples are released."""
    return settings.carrier_offsets_hz is None and len(stimulus.samples) <= MAX_BASIC_LENGTH


def _get_training_seed(settings: SignalSettings) -> int:
    return TRAINING_SEED_OFFSET + settings.seed * MAX_TRAINING_CANDIDATES


def _compute_training_papr_db(settings: SignalSettings, validation: Stimulus) -> float:
    """A model's gain is constant above the trained amplitude, so training needs a signal with high peaks."""
    return max(validation.papr_db, min(settings.max_papr_db, TYPICAL_MAX_PAPR_DB) - TRAINING_PAPR_MARGIN_DB)


def _generate_short_stimulus(source: NrSource, validation: Stimulus, seed: int) -> Stimulus:
    """Return other data with the spectrum and the crest factor reduction of `validation`, and peaks no lower."""
    settings = source.settings
    min_papr_db = _compute_training_papr_db(settings, validation)
    if settings.crest_factor_db is None:
        return source.generate_short_stimulus(seed, min_papr_db, max(min_papr_db, settings.max_papr_db))
    max_papr_db = math.inf if settings.test_model else settings.max_papr_db
    original = source.generate_short_stimulus(seed, validation.papr_db, max_papr_db)
    for margin_db in TRAINING_CREST_FACTOR_MARGINS_DB:
        stimulus = _apply_cfr(original, validation.papr_db + margin_db, is_basic=False)
        if stimulus.papr_db >= validation.papr_db:
            break
    return stimulus


def _apply_pair_cfr(pair: StimulusPair, crest_factor_db: float | None, *, is_basic: bool) -> StimulusPair:
    validation = _apply_cfr(pair.validation, crest_factor_db, is_basic=is_basic)
    return StimulusPair(
        training=_apply_cfr(pair.training, crest_factor_db, is_basic=is_basic),
        validation=validation,
        diagnostics=pair.diagnostics + _diagnose_cfr(validation, crest_factor_db),
    )


def _apply_cfr(stimulus: Stimulus, crest_factor_db: float | None, *, is_basic: bool) -> Stimulus:
    if crest_factor_db is None:
        return stimulus
    reduce_peaks = reduce_crest_factor if is_basic else cancel_peaks
    samples = reduce_peaks(
        stimulus.samples,
        stimulus.sample_rate_hz,
        stimulus.channel_plan,
        crest_factor_db,
        active_mask=stimulus.active_mask,
    )
    return replace(stimulus, samples=samples)


def _diagnose_cfr(stimulus: Stimulus, crest_factor_db: float | None) -> tuple[Diagnostic, ...]:
    if crest_factor_db is None:
        return ()
    evm_percent, _ = compute_stimulus_evm(stimulus, stimulus.samples)
    original_papr_db = compute_papr_db(select_active(stimulus.reference, stimulus.active_mask))
    message = (
        f"Crest factor reduction lowered the PAPR from {original_papr_db:.1f} dB to {stimulus.papr_db:.1f} dB, and "
        f"itself causes {evm_percent:.2f} % EVM."
    )
    return (Diagnostic(ProcedureCode.CREST_FACTOR_REDUCED, message, Severity.INFO),)


def _diagnose_centering(source: NrSource) -> tuple[Diagnostic, ...]:
    if not source.frequency_offset_hz:
        return ()
    message = (
        f"The carriers are centered at {source.frequency_offset_hz / 1e6:+g} MHz. They were generated around 0 Hz, and "
        "both instruments were retuned by that offset. Captures and models refer to the centered signal."
    )
    return (Diagnostic(SignalsCode.CARRIER_OFFSET, message, Severity.INFO),)
