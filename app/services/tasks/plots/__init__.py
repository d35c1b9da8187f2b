"""Plots, and the numbers behind them. The serving process imports only `labels` and `obstacles`."""

import logging

# It reports font caches and fallbacks as warnings, from its import onwards.
logging.getLogger("matplotlib").setLevel(logging.ERROR)
