"""Simulated Rohde & Schwarz instruments."""
