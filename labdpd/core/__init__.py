"""Errors, diagnostics, events, units and other primitives that every layer uses."""
