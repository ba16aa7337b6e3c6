"""The recipe for the learned feature map."""
