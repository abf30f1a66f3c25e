"""Measurement procedures, and the runner that executes them."""
