"""The built-in agent: a search guided by recipes. It is no language model."""
