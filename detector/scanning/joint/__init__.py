"""Scanning for several classes at once, on a network's feature map."""
