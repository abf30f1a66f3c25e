"""Least-squares identification of behavioral models."""
