"""Fits of more rows than should be held in memory, on one machine and on a Dask cluster."""
