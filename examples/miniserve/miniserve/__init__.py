"""A miniature model server, with four bugs left in."""
