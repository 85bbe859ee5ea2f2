"""Stages: planning which of them a change needs, and running them to one verdict."""
