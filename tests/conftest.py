import os
import signal

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # parallel workers would spin on each other's cores

import pytest
import shapes

from detector.io.labels.reading import read_dataset
from detector.learning import trainer

# A shell's background job ignores Ctrl-C, and the commands that the tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def ring_model():
    """A small detector of the rings that `shapes.scene` draws."""
    recipe = shapes.quick_recipe(feature_map="cells")
    return trainer.train_to_recipe(read_dataset(shapes.scenes(16)), ["ring"], recipe)


@pytest.fixture(scope="session")
def joint_model():
    """The real default training, on rings and crosses."""
    return trainer.train(shapes.scenes(10, labels=("ring", "cross")))


@pytest.fixture
def quick_training(monkeypatch):
    """Make `train` in this process take seconds, by drawing fewer samples. Every option still counts."""
    monkeypatch.setattr(trainer, "recipe_for", shapes.quick_recipe)
    monkeypatch.setattr("detector.comparison.pooled.recipe_for", shapes.quick_recipe)
