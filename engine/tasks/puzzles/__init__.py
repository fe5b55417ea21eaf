"""The paper's physics puzzles as tasks, and all else that knows a ball."""
