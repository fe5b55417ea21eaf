"""Where the winning placements are. For people only: no agent may see a map."""
