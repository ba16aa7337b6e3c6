"""Kernels, their algebra and their names. Needs numpy only, because detection imports it."""
