"""Each route parses, calls one service and returns."""
