"""Scenes, banks and results as terminal text."""
