"""Every route, format and kind of problem at two sizes, on inputs that nothing was tuned to."""
