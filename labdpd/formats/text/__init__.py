"""Delimited text files: dialect detection, parsing and writing."""
