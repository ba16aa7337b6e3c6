"""Drawings, plots and HTML pages."""
