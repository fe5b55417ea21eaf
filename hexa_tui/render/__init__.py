"""Banks, results and other people's text, as terminal text."""
