"""The cheapest decision that gives a machine's or an ensemble's outputs."""

import functools

import numpy as np

from detector.machines.decisions import (
    Decision,
    EnsembleDecision,
    KernelDecision,
    LinearDecision,
    QuadraticDecision,
    ReducedDecision,
)
from detector.machines.kernels.algebra import Form, Kernel
from detector.machines.nystroem import halved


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


def reduce_rank(decision: Decision, x: np.ndarray, rank: int) -> Decision:
    """A decision of degree 2 cut down to the `rank` axes that matter most on examples like `x`.

    This is Burges's reduced set (ICML 1996), with the axes measured by the examples' own spread.
    Other decisions come back as they are.
    """
    if isinstance(decision, KernelDecision) and decision.kernel.form_degree == 2 and decision.outputs == 1:
        matrix = decision.kernel.form(decision.vectors.astype(float), decision.coefficients.ravel()).matrix
    else:
        matrix = decision.matrix if isinstance(decision, QuadraticDecision) else None
    if matrix is None:
        return decision
    covariance = np.atleast_2d(np.cov(x.T))
    root = np.linalg.cholesky(covariance + 1e-3 * covariance.diagonal().mean() * np.eye(len(matrix)))
    values, vectors = np.linalg.eigh(root.T @ matrix @ root)
    main = np.argsort(-np.abs(values))[:rank]
    axes = halved(np.linalg.solve(root.T, vectors[:, main]))
    # The linear part takes up as much as it can of what the other axes gave.
    rest = decision(x.astype(float))[:, 0] - np.square(x @ axes) @ values[main]
    mean = x.mean(0, dtype=float)
    weights = np.linalg.lstsq(covariance, (rest - rest.mean()) @ (x - mean) / (len(x) - 1), rcond=1e-9)[0]
    scales, offset = values[main].astype(np.float32), rest.mean() - mean @ weights
    return ReducedDecision(axes, scales, weights.astype(np.float32), offset)
