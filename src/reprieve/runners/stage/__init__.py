"""One start of a stage, on the machine that runs it."""
