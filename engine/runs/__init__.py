"""A run: its settings, its event log, and the loop that writes it."""
