"""Fits as whole HTTP calls, from the first byte sent to the model received."""
