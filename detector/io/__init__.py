"""Images, video, label formats, result formats and the model file."""
