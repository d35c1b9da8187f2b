"""Predictions over HTTP against other model servers: the server on one core, its client on another."""
