"""Following detections from frame to frame. It takes times, arrays and detections, and knows no files."""
