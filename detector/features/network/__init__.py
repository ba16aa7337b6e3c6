"""Frozen networks: their graphs, running them, and reading published ones."""
