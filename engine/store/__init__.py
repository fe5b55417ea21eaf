"""A run on disk: its folder, its log, and the fold of that log."""
