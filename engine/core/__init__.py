"""The contracts (task, model, Actor, Evolver), events, an episode and the settings."""
