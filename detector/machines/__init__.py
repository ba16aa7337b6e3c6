"""Kernel machines, their ensembles and their bounds, as scikit-learn estimators. Knows no images."""

from detector.base.lazy import lazy_exports

_MODULES = {
    "ACC": "ensembles",
    "GradientSelector": "selection",
    "KernelMachine": "machine",
    "LinearSVM": "primal",
    "NystroemSVM": "primal",
    "RegularizationNetwork": "regression",
    "SVDD": "svdd",
    "SharedKernelMachine": "shared",
    "SupportVectorRegression": "regression",
    "Tuned": "tuning",
    "VCC": "ensembles",
    "capacity": "error_bounds",
    "excess_error_bound": "error_bounds",
    "excess_risk_transform": "error_bounds",
    "make_kernel": "kernels.registry",
    "margin_distribution": "error_bounds",
    "minimise_structural_risk": "error_bounds",
    "validation_bound": "error_bounds",
}

__all__ = list(_MODULES)
__getattr__ = lazy_exports(__name__, _MODULES)
