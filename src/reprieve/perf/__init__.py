"""Performance metrics: their baselines, and the gate that `perf`, `run` and the trials share."""
