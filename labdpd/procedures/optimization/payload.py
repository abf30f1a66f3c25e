"""The choice of the payload that confirms an optimum."""

from labdpd.config.schema.signal import SignalSettings
from labdpd.metrics.nmse import compute_nmse_db
from labdpd.procedures.stimulus_factory import StimulusFactory
from labdpd.signals.stimulus import Stimulus

MAX_CANDIDATE_COUNT = 24
MAX_CANDIDATE_SAMPLE_COUNT = 1 << 21  # in all; a long signal needs fewer candidates, since its statistics vary less
ERROR_PER_CREST_FACTOR_DB = 6.0  # the typical rise of the error of crest factor reduction, per dB that it removes
MIN_ERROR_DB = -60.0  # a smaller error is negligible


def select_confirmation_payload(stimuli: StimulusFactory, settings: SignalSettings) -> Stimulus | None:
    """Return other data with the crest factor of the setup's signal, or None if a file or a test model fixes the data.

    The peaks of short payloads differ by up to 1 dB, and so would their optima. Of several candidates, the result is
    the closest to the setup's signal in PAPR and in the error of crest factor reduction. No measurement affects it.
    """
    if settings.file or settings.test_model:
        return None
    validation = stimuli.build_pair(settings).validation

    def compute_error_db(stimulus: Stimulus) -> float:
        if settings.crest_factor_db is None:
            return 0.0
        return max(
            compute_nmse_db(stimulus.reference, stimulus.samples, active_mask=stimulus.active_mask), MIN_ERROR_DB
        )

    error_db = compute_error_db(validation)

    def compute_distance_db(stimulus: Stimulus) -> float:
        error_distance_db = abs(compute_error_db(stimulus) - error_db) / ERROR_PER_CREST_FACTOR_DB
        return abs(stimulus.papr_db - validation.papr_db) + error_distance_db

    count = min(max(MAX_CANDIDATE_SAMPLE_COUNT // len(validation.samples), 1), MAX_CANDIDATE_COUNT)
    return min((stimuli.build_other_payload(settings, index) for index in range(count)), key=compute_distance_db)
