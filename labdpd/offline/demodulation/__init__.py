"""Demodulation of an NR test model from a capture that has no aligned reference."""
