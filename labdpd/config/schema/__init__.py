"""The sections of a setup file, as pydantic models."""
