"""Matching detections to labels, and the curves and figures that follow."""
