"""Fisher features: how a window would pull on a Gaussian model of the positives."""

import dataclasses
import warnings
from typing import ClassVar, Self

import numpy as np

from detector.base.records import Record, get, get_array, require
from detector.features.base import Representation
from detector.features.inputs import as_vectors, positives, require_fitted, whole_number
from detector.features.pca import Spectrum, component_count

_RELATIVE_FLOOR = 1e-4  # of the largest eigenvalue
_ABSOLUTE_FLOOR = 1 / (12 * 255**2)  # the variance of rounding to a grey level


@dataclasses.dataclass(eq=False)
class Fisher(Representation):
    """The score of one Gaussian with respect to its mean and eigenvalues, whitened by the Fisher information.

    With z_n = (x − mean)·u_n / √λ_n, the features are every z_n, then every (z_n² − 1)/√2.
    It takes windows, or another representation's vectors.

    Attributes:
        components: how many eigenvectors u_n, or "all". Left out: 100, or a quarter of the number of
            positives if that is less, because later eigenvalues are badly underestimated.
    """

    name = "fisher"
    usual_components: ClassVar[int] = 100
    components: int | str | None = None

    def fit(self, windows: np.ndarray, y: np.ndarray | None = None) -> Self:
        examples = as_vectors(self, positives(self, windows, y))
        self.mean_ = examples.mean(0, dtype=np.float64).astype(np.float32)
        spectrum = Spectrum(examples - self.mean_)
        allowed = max(1, min(len(spectrum.values), len(examples) - 1))
        if self.components is None:
            count = min(self.usual_components, allowed, max(1, len(examples) // 4))
        else:
            count = component_count(self, examples, allowed)
        floor = max(_RELATIVE_FLOOR * spectrum.values[0], _ABSOLUTE_FLOOR)
        self.axes_ = spectrum.axes(count)
        self.variances_ = np.maximum(spectrum.values[:count], floor).astype(np.float32)
        return self

    def transform(self, windows: np.ndarray) -> np.ndarray:
        return _scores(self._project(windows) / np.sqrt(self.variances_))

    def _project(self, windows: np.ndarray) -> np.ndarray:
        require_fitted(self, "axes_")
        return (as_vectors(self, windows, len(self.mean_)) - self.mean_) @ self.axes_.T

    @classmethod
    def from_record(cls, record: Record) -> Self:
        step, learned = super().from_record(record), get(record, "learned", dict)
        step.mean_ = get_array(learned, "mean", (None,))
        step.axes_ = get_array(learned, "axes", (None, len(step.mean_)))
        step.variances_ = get_array(learned, "variances", (len(step.axes_),))
        require((step.variances_ > 0).all(), "its Fisher variances are not all above zero")
        return step


@dataclasses.dataclass(eq=False)
class FisherMixture(Fisher):
    """Fisher features of a mixture of Gaussians, fitted in the positives' leading components.

    Each Gaussian gives `fisher`'s features along its own eigenvectors, times its posterior
    probability over the square root of its weight. That whitening is exact for Gaussians far apart.

    Attributes:
        components: as for `fisher`, but 30 at most when left out.
        gaussians: how many. Left out: 6, or one for every 20 positives if that is less.
    """

    name = "fisher-mixture"
    usual_components = 30
    gaussians: int | None = None

    def fit(self, windows: np.ndarray, y: np.ndarray | None = None) -> Self:
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.mixture import GaussianMixture

        examples = positives(self, windows, y)
        require(len(examples) > 1, f"{self.name} needs at least two positives.")
        if self.gaussians is None:
            count = min(6, max(1, len(examples) // 20))
        else:
            count = whole_number(self, "gaussians", 1, len(examples), f" with {len(examples)} positives")
        super().fit(examples)
        mixture = GaussianMixture(count, reg_covar=0.1 * float(self.variances_[-1]), random_state=0)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)  # any mixture gives valid features
            mixture.fit(self._project(examples).astype(np.float64))
        variances, rotations = np.linalg.eigh(mixture.covariances_)
        self.weights_ = np.maximum(mixture.weights_, 1 / len(examples)).astype(np.float32)
        self.centres_ = mixture.means_.astype(np.float32)
        self.whiteners_ = np.ascontiguousarray(rotations / np.sqrt(variances)[:, None], np.float32)
        return self

    def transform(self, windows: np.ndarray) -> np.ndarray:
        whitened = (self._project(windows) - self.centres_[:, None]) @ self.whiteners_  # (gaussian, n, axis)
        log_peaks = np.log(self.weights_) + np.log(np.linalg.norm(self.whiteners_, axis=1)).sum(1)
        log_joint = log_peaks[:, None] - np.square(whitened).sum(2) / 2
        joint = np.exp(np.maximum(log_joint - log_joint.max(0), -40))  # denormals would slow the classifier
        shares = joint / joint.sum(0) / np.sqrt(self.weights_)[:, None]
        return np.hstack(list(_scores(whitened) * shares[..., None]))

    @classmethod
    def from_record(cls, record: Record) -> Self:
        step, learned = super().from_record(record), get(record, "learned", dict)
        step.weights_ = get_array(learned, "weights", (None,))
        count, size = len(step.weights_), len(step.axes_)
        step.centres_ = get_array(learned, "centres", (count, size))
        step.whiteners_ = get_array(learned, "whiteners", (count, size, size))
        proper = count and (step.weights_ > 0).all() and step.whiteners_.any(1).all()
        require(proper, "its mixture of Gaussians is degenerate")
        return step


def _scores(whitened: np.ndarray) -> np.ndarray:
    return np.concatenate([whitened, (np.square(whitened) - 1) / np.float32(np.sqrt(2))], axis=-1)
