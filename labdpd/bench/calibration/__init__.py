"""Calibration of the analyzer's IF response, by retuned captures or from a file."""
