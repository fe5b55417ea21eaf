"""Actors, who play episodes, and Evolvers, who learn from them."""
