"""Validation, shutdown and the other protections of the hardware."""
