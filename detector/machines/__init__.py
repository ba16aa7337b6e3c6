"""Kernel machines. Knows no images."""
