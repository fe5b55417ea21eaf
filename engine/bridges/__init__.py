"""Ways in and out: other agents, other frameworks, other people's files."""
