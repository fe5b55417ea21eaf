"""What a puzzle is: shapes, scenes, goals and legal placements."""
