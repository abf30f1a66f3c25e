"""Rigol drivers."""
