"""A report, for the terminal and as files."""
