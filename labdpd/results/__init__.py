"""Stored results: their schemas, the run directory, scoring and limit evaluation."""
