"""What a test is made of: its own code, and the fixtures and helpers that it uses. Nothing is imported.

Two revisions of a test are the same if those are. Where a name may mean several things, it is taken to mean them all.
"""
