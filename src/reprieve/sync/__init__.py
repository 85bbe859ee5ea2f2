"""`reprieve sync`: a history that lasts, in a ref of the project's own repository."""
