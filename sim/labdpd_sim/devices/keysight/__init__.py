"""Simulated Keysight (formerly Agilent and Hewlett-Packard) instruments."""
