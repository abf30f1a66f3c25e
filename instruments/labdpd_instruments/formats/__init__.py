"""Waveform encodings of instruments."""
