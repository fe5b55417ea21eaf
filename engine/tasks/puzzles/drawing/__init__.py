"""Scenes and maps as Pillow images."""
