"""Representations of image windows. Knows no classifier."""
