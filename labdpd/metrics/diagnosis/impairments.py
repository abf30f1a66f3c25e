"""DC offset, I/Q imbalance, I/Q clipping and noise in an aligned capture."""

import numpy as np

from labdpd.core.decibels import convert_db_to_power, convert_power_to_db
from labdpd.core.diagnostics import Diagnostic
from labdpd.dsp.arrays import Samples
from labdpd.dsp.sync.alignment import AlignmentResult
from labdpd.metrics.codes import MetricsCode
from labdpd.metrics.diagnosis.capture_model import CaptureModel, Impairments
from labdpd.metrics.diagnosis.clipping import CLIPPING_REMEDY
from labdpd.metrics.diagnosis.thresholds import MIN_SNR_DB, REPORT_THRESHOLD_DBC


def fit_capture_model(x: Samples, alignment: AlignmentResult) -> CaptureModel:
    """Fit the valid samples of `alignment` to the input `x`. A periodic capture is rotated back to its own start."""
    reference, output = x[alignment.valid], alignment.samples[alignment.valid]
    if alignment.periodic:
        # Drift, phase noise and spurs are continuous in the time of the capture, not in that of the waveform.
        reference, output = (np.roll(samples, round(alignment.delay_samples)) for samples in (reference, output))
    return CaptureModel(reference, output, frequency_offset_cycles=alignment.frequency_offset_cycles)


def diagnose_impairments(impairments: Impairments) -> list[Diagnostic]:
    """Return a diagnostic for each impairment above `REPORT_THRESHOLD_DBC`, and one for an SNR below `MIN_SNR_DB`."""
    retention_note = (
        "It was not removed, because a predistorter can cancel it if the transmitter causes it. If the analyzer causes "
        "it, run the analyzer's alignment and record again."
    )
    threshold = convert_db_to_power(REPORT_THRESHOLD_DBC)
    diagnostics = []
    if impairments.iq_clipping > threshold:
        level_dbc = convert_power_to_db(impairments.iq_clipping)
        message = f"The output is clipped: limits on I and Q add an error of {level_dbc:.0f} dBc. {CLIPPING_REMEDY}"
        diagnostics.append(Diagnostic(MetricsCode.CLIPPED_CAPTURE, message))
    if impairments.dc_offset > threshold:
        level_dbc = convert_power_to_db(impairments.dc_offset)
        message = f"The output has a DC offset (carrier leakage) of {level_dbc:.0f} dBc. {retention_note}"
        diagnostics.append(Diagnostic(MetricsCode.DC_OFFSET, message))
    if impairments.iq_image > threshold:
        level_dbc = convert_power_to_db(impairments.iq_image)
        message = f"The output has an I/Q imbalance with an image at {level_dbc:.0f} dBc. {retention_note}"
        diagnostics.append(Diagnostic(MetricsCode.IQ_IMBALANCE, message))
    if impairments.residual > convert_db_to_power(-MIN_SNR_DB):
        message = (
            f"The output is noisy: its SNR is {-convert_power_to_db(impairments.residual):.0f} dB. Lower the "
            "analyzer's attenuation, and check for interference or oscillation."
        )
        diagnostics.append(Diagnostic(MetricsCode.NOISY_CAPTURE, message))
    return diagnostics
