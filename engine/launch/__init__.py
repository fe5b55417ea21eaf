"""From what a person asks for to a run that is under way."""
