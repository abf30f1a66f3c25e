"""VISA sessions and the log of their traffic."""
