"""A model as one standard ONNX graph, from an image to its detections."""
