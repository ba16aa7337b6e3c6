"""Converters from public photo collections to the training sets described in data/SOURCES.md."""
