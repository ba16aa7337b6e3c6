"""The thesis's experiments on single machines and ensembles."""
