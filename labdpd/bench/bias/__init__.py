"""Gate and drain bias."""
