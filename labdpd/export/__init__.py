"""Conversion of a model to fixed-point lookup tables for an FPGA."""
