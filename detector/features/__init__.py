"""Representations of image windows. Knows no classifier."""

from detector.base.lazy import lazy_exports

_MODULES = {
    "Equalize": "equalize",
    "Fisher": "fisher",
    "FisherMixture": "fisher",
    "Haar": "haar",
    "Hog": "hog",
    "LocalBinaryPatterns": "lbp",
    "Network": "network.representation",
    "Normalize": "normalize",
    "PCA": "pca",
    "PatchKernel": "patches",
    "Pixels": "pixels",
    "Representation": "base",
    "Sigmoid": "sigmoid",
    "Wavelet": "wavelet",
    "make_representation": "registry",
}

__all__ = list(_MODULES)
__getattr__ = lazy_exports(__name__, _MODULES)
