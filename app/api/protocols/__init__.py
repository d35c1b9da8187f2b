"""Other servers' protocols, translated to a table for the one prediction service."""
