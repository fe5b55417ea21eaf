"""Rollouts: pure functions of a scene and a placement."""
