"""Physical models of the simulated bench, independent of SCPI and of any instrument model."""
