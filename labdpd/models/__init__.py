"""Behavioral models of amplifiers and predistorters: terms, basis functions, evaluation and model files."""
