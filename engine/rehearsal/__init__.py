"""Trying recipes on scenes that a run has already played."""
