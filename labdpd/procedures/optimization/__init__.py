"""The search for the best operating point: its mathematics, its point source and its procedure."""
