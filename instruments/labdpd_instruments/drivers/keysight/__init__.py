"""Keysight drivers."""
