"""Fitted machines as a graph."""

import numpy as np

from detector.base.errors import DetectorError
from detector.export.tensors import Tensor, join
from detector.machines.decisions import Decision, KernelDecision, LinearDecision, QuadraticDecision
from detector.machines.kernels.algebra import Kernel
from detector.machines.kernels.families import Gaussian, Polynomial
from detector.machines.many_decisions import ManyDecisions, SharedKernelDecisions


class NotExportableError(DetectorError):
    """Its message names the part that has no graph."""


def scores_of(decisions: ManyDecisions, x: Tensor) -> Tensor:
    """(n, classes)."""
    if isinstance(decisions, SharedKernelDecisions):
        return (
            _kernel_values(decisions.kernel, decisions.vectors, x) @ decisions.coefficients
            + decisions.offsets
        )
    return join([_score(member, x) for member in decisions.members], 1)


def _score(decision: Decision, x: Tensor) -> Tensor:
    if type(decision) is LinearDecision:
        return x @ decision.weights[:, None] + decision.offset
    if type(decision) is QuadraticDecision:
        return ((x @ decision.matrix + decision.weights) * x).reduce("Sum") + decision.offset
    if type(decision) is KernelDecision:
        return (
            _kernel_values(decision.kernel, decision.vectors, x) @ decision.coefficients[:, None]
            + decision.offset
        )
    raise NotExportableError(
        f"its classifier is of the kind {decision.name!r}; train it with another --classifier"
    )


def _kernel_values(kernel: Kernel, vectors: np.ndarray, x: Tensor) -> Tensor:
    if type(kernel) is Polynomial:
        return (x @ (kernel.scale * vectors.T) + 1).op("Pow", kernel.degree)
    if type(kernel) is not Gaussian:
        raise NotExportableError(f"its kernel is {kernel.name!r}; train it with --kernel gaussian")
    distances = (x * x).reduce("Sum") - x @ (2 * vectors.T) + np.square(vectors).sum(1)
    return (distances.op("Relu") * (-0.5 / kernel.squared_width)).op("Exp")
