"""Arrays in, Detections out. Knows no files."""
