"""The episode loop and the round loop, and a person's part in them."""
