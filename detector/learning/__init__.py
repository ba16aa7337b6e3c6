"""From labelled images to a Detector."""
