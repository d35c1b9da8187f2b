"""Speed against other tools. Only ratios taken within one run mean anything."""
