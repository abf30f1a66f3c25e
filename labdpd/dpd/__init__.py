"""Predistorter training. It accesses the amplifier only as a function from drive to capture."""
