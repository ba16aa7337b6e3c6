"""The kernel machines beside scikit-learn's SVC: `python -m benchmarks.machines DATA`.

DATA holds cbcl-faces/train.npz and test.npz.
"""

import argparse
import resource
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.svm import SVC

from detector.machines.ensembles import ACC, VCC
from detector.machines.kernels.families import natural_width
from detector.machines.machine import KernelMachine
from training import pages

Examples = tuple[np.ndarray, np.ndarray]
LARGE, MEDIUM, FEATURES, CENTRES = 100_000, 15_000, 300, 2000


def seconds(action: Callable[..., Any], *arguments: Any, repeats: int = 1) -> tuple[float, Any]:
    """The shortest time that the action took, and its result."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = action(*arguments)
        times.append(time.perf_counter() - start)
    return min(times), result


def load(path: Path) -> Examples:
    with np.load(path) as arrays:
        return arrays["images"], arrays["labels"]


def pixels(images: np.ndarray) -> np.ndarray:
    return images.reshape(len(images), -1) / 255


def degree_two(train: Examples, test: Examples) -> None:
    x, y, held = pixels(train[0]), train[1], pixels(test[0])
    settings = {"C": 0.01, "tol": 1e-4}
    peer = SVC(kernel="poly", degree=2, gamma=1, coef0=1, cache_size=1000, **settings)
    machine = KernelMachine("polynomial").set_params(**settings)
    estimators = {"SVC": peer, "KernelMachine": machine, "VCC of 30": VCC(machine), "ACC of 30": ACC(machine)}
    print(f"Degree 2, float64: {len(x):,} windows to fit, {len(held):,} to score")
    outputs, times = {}, {}
    for name, estimator in estimators.items():
        fitting, _ = seconds(estimator.fit, x, y)
        times[name], outputs[name] = seconds(
            estimator.decision_function, held, repeats=1 if name == "SVC" else 15
        )
        print(
            f"  {name:14} fit {fitting:6.2f} s, score {times[name]:6.3f} s, {len(estimator.support_)} vectors"
        )
    print(f"  scoring is {times['SVC'] / times['KernelMachine']:.1f} times as fast as SVC's")
    print(f"  outputs differ by at most {np.abs(outputs['SVC'] - outputs['KernelMachine']).max():.1e}")
    for name in ("VCC of 30", "ACC of 30"):
        ratio, form = times[name] / times["KernelMachine"], estimators[name].decision_.name
        print(f"  {name}, as one {form} form, takes {ratio:.2f} times one machine's time")

    # The fairest peer for the solver: libsvm with its kernel values from BLAS too.
    def libsvm_on_gram() -> None:
        SVC(kernel="precomputed", cache_size=1000, **settings).fit(machine.kernel_(x), y)

    print(f"  SVC on a precomputed Gram matrix fits in {seconds(libsvm_on_gram)[0]:.2f} s")


def jittered(images: np.ndarray, labels: np.ndarray) -> Examples:
    """Each patch shifted by up to a pixel and mirrored, 18 ways, in random order, as 300 of its pixels."""
    side = images.shape[1]
    padded = np.pad(images, ((0, 0), (1, 1), (1, 1)), mode="edge")
    shifted = np.concatenate([padded[:, i : i + side, j : j + side] for i in range(3) for j in range(3)])
    windows = np.concatenate([shifted, shifted[:, :, ::-1]]).reshape(-1, side * side)
    order = np.random.default_rng(0).permutation(len(windows))
    columns = np.linspace(0, side * side - 1, FEATURES).astype(int)
    return windows[np.ix_(order, columns)] / np.float32(255), np.tile(labels, 18)[order]


def nystrom(images: np.ndarray, labels: np.ndarray) -> None:
    held = np.arange(len(images)) % 5 == 0
    x, y = (part[:LARGE] for part in jittered(images[~held], labels[~held]))
    test_x, test_y = (part[:10_000] for part in jittered(images[held], labels[held]))
    sigma = natural_width(x)
    print(
        f"Gaussian kernel, {FEATURES} features, {CENTRES:,} centres, tested on {len(test_x):,} other windows"
    )
    for name, estimator, count in (
        ("Nyström", KernelMachine(sigma=sigma, C=10, centres=CENTRES), len(x)),
        ("Nyström", KernelMachine(sigma=sigma, C=10, centres=CENTRES), MEDIUM),
        ("exact", KernelMachine(sigma=sigma, C=10), MEDIUM),
        ("SVC", SVC(gamma=0.5 / sigma**2, C=10, cache_size=1000), MEDIUM),
    ):
        fitting, _ = seconds(estimator.fit, x[:count], y[:count])
        error = 1 - estimator.score(test_x, test_y)
        print(f"  {name:8} on {count:7,}: fit {fitting:5.1f} s, error {error:.2%}", flush=True)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(f"  peak memory of the whole run: {peak / 1e9:.2f} GB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    folder = parser.parse_args().data / "cbcl-faces"
    train = load(folder / "train.npz")
    # Load the compiled solver before anything is timed.
    KernelMachine(centres=20).fit(pixels(train[0][::50]).astype(np.float32), train[1][::50])
    degree_two(train, load(folder / "test.npz"))
    nystrom(*train)


if __name__ == "__main__":
    with pages.recording("docs/machines.md", "benchmarks.machines"):
        main()
