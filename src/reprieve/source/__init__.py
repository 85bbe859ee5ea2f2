"""Whether a test exists, from its source alone: nothing is imported.

Every rule here errs towards "unknown". "Missing" blocks a commit, so it has to be certain.
"""
