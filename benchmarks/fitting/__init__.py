"""Fits, paths and cross-validation in process: one thread each, from arrays in memory to a checked answer."""
