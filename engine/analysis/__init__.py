"""What a run's numbers say, and how sure one can be of them."""
