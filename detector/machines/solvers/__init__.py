"""The optimisation behind the classifiers: arrays in, coefficients out, nothing validated."""
