"""Ways in for other agents: MCP, Python and Gymnasium."""
