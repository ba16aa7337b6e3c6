"""The thesis's two detectors, from the product's own parts."""
