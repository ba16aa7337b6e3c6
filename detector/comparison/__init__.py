"""Representations and classifiers, side by side."""
