"""Signals with a constant envelope or of two tones."""

import numpy as np

_SAMPLE_COUNT = 4608
_PHASES = 2 * np.pi * np.arange(_SAMPLE_COUNT) / _SAMPLE_COUNT

UNMODULATED_SIGNALS = {
    "cw": np.ones(_SAMPLE_COUNT, complex),
    "tone": np.exp(200j * _PHASES),
    "aperiodic tone": np.exp(200.4j * _PHASES),
    "fm": np.exp(20j * np.sin(7 * _PHASES)),
    "pulsed cw": (np.arange(_SAMPLE_COUNT) < _SAMPLE_COUNT // 2).astype(complex),
    "two tones": np.cos(100 * _PHASES).astype(complex),
}
