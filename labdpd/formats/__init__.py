"""Readers and writers of waveform files, and a reader of Touchstone files."""
