"""Running tests again and again in fresh processes, and reading what each trial shows."""
