"""The web console: a client of the same services as the API."""
