"""The eight levels of the HExA paper, seed for seed."""
