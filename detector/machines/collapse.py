"""The cheapest decision that gives exactly a machine's or an ensemble's outputs."""

import functools

import numpy as np

from detector.machines.decisions import (
    Decision,
    EnsembleDecision,
    KernelDecision,
    LinearDecision,
    QuadraticDecision,
)
from detector.machines.kernels.algebra import Form, Kernel


def merged_terms(ensemble: EnsembleDecision) -> dict[Kernel, np.ndarray]:
    """For each kernel, the weighted sum of its members' coefficients."""
    return {
        kernel: ensemble.weights[members] @ ensemble.coefficients[members]
        for kernel, members in ensemble.members_by_kernel.items()
    }


def collapse_ensemble(ensemble: EnsembleDecision) -> Decision:
    if ensemble.signs:
        return ensemble
    offset = ensemble.offset + ensemble.weights @ ensemble.offsets
    return collapse(merged_terms(ensemble), ensemble.vectors, float(offset))


def collapse(terms: dict[Kernel, np.ndarray], vectors: np.ndarray, offset: float) -> Decision:
    """The decision Σ_K Σ_j terms[K][j] K(x, vectors[j]) + offset."""
    count, dimension = vectors.shape
    if count == 0:
        return LinearDecision(np.zeros(dimension), offset)
    degree = max(kernel.form_degree for kernel in terms)
    # A quadratic form costs as much as one support vector for each feature.
    if degree == 1 or (degree == 2 and dimension <= count):
        exact = np.asarray(vectors, float)
        form = functools.reduce(Form.plus, (kernel.form(exact, terms[kernel]) for kernel in terms))
        if form.matrix is None:
            return LinearDecision(form.weights, form.constant + offset)
        return QuadraticDecision(form.matrix, form.weights, form.constant + offset)
    if len(terms) == 1:
        ((kernel, coefficients),) = terms.items()
        return KernelDecision(kernel, vectors, coefficients, offset)
    ones = np.ones(len(terms))
    return EnsembleDecision(list(terms), vectors, np.array(list(terms.values())), 0 * ones, ones, offset)
