"""What happens: physics, tools, models, agents and runs."""
