"""Simulated instruments, by vendor."""
