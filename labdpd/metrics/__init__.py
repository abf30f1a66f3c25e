"""Linearity metrics of complex baseband signals.

A function takes vectors of complex samples, or anything that NumPy converts to one, and raises
`labdpd.InputError` for an invalid array. A function that compares two signals expects them aligned: `labdpd.align`
and `Bench.amplify` return aligned samples. The emission functions take a `Spectrum` from `compute_band_spectrum`.

Example:
    >>> import numpy as np
    >>> from labdpd import metrics
    >>> time_s = np.arange(1000) / 100e6
    >>> samples = np.exp(2j * np.pi * 1e6 * time_s) + 0.01 * np.exp(2j * np.pi * 21e6 * time_s)
    >>> acpr = metrics.compute_acpr(samples, 100e6, metrics.ChannelPlan(20e6, 18e6), periodic=True)
    >>> round(acpr.upper_dbc, 1)
    -40.0
"""

lazy from labdpd.dsp.bursts import detect_active_mask
lazy from labdpd.dsp.spectrum import Spectrum, compute_band_spectrum
lazy from labdpd.metrics.acpr import Acpr, compute_acpr, compute_carrier_powers, compute_spectrum_acpr
lazy from labdpd.metrics.am_am import AmCurves, compute_am_curves, compute_compression_db
lazy from labdpd.metrics.blind_evm import BlindEvm, compute_blind_evm
lazy from labdpd.metrics.emissions import Emission, Emissions, Gap, compute_emissions, find_worst_emission, measure_gaps
lazy from labdpd.metrics.evm import compute_evm_percent, compute_in_band_error_percent
lazy from labdpd.metrics.masks import EmissionMask, MaskMargin, build_emission_mask, compute_mask_margin
lazy from labdpd.metrics.nmse import compute_model_nmse_db, compute_nmse_db
lazy from labdpd.metrics.observed_band import diagnose_observed_band, estimate_observed_band
lazy from labdpd.metrics.power import compute_ccdf, compute_mean_power_dbm, compute_papr_db
lazy from labdpd.signals.carrier_detection import estimate_channel_plan
lazy from labdpd.signals.channel_plan import Band, ChannelPlan

__all__ = [
    "Acpr",
    "AmCurves",
    "Band",
    "BlindEvm",
    "ChannelPlan",
    "Emission",
    "EmissionMask",
    "Emissions",
    "Gap",
    "MaskMargin",
    "Spectrum",
    "build_emission_mask",
    "compute_acpr",
    "compute_am_curves",
    "compute_band_spectrum",
    "compute_blind_evm",
    "compute_carrier_powers",
    "compute_ccdf",
    "compute_compression_db",
    "compute_emissions",
    "compute_evm_percent",
    "compute_in_band_error_percent",
    "compute_mask_margin",
    "compute_mean_power_dbm",
    "compute_model_nmse_db",
    "compute_nmse_db",
    "compute_papr_db",
    "compute_spectrum_acpr",
    "detect_active_mask",
    "diagnose_observed_band",
    "estimate_channel_plan",
    "estimate_observed_band",
    "find_worst_emission",
    "measure_gaps",
]
