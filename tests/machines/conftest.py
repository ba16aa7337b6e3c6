import numpy as np
import pytest


@pytest.fixture
def blobs():
    """Makes two overlapping classes, labelled ±1, that differ in their first two features."""

    def make(count=80, dimension=4, seed=0, gap=1.0):
        generator = np.random.default_rng(seed)
        y = np.where(np.arange(count) % 5 < 2, 1, -1)
        x = generator.normal(size=(count, dimension))
        x[:, :2] += gap * y[:, None] / 2
        return x, y

    return make
