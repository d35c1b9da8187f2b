"""Linear, ridge, lasso and elastic-net regression as a REST service."""
