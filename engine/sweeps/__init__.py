"""Grids of runs, under one cap, on local processes or a Dask cluster."""
