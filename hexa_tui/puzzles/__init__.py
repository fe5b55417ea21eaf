"""Physics puzzles on the screen: scenes, replays, placing a ball, and maps."""
