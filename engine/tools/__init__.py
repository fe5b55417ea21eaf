"""What an Actor can do in a task."""
