"""Rohde & Schwarz drivers."""
