"""Simulated Rigol instruments."""
