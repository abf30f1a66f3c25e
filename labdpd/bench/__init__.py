"""The bench: instruments, bias, RF path and their safety checks."""
