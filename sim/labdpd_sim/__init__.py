"""A simulated amplifier bench whose instruments are SCPI servers on the loopback interface."""
