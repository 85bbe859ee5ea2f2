"""Giving tests back: trials, the evidence that they add to, and the decision. `verify`, `sweep` and `bisect`."""
