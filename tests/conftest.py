import dataclasses
import os
import signal

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # parallel workers would spin on each other's cores

import pytest
import shapes

from detector.io.labels.reading import read_dataset
from detector.learning import trainer
from detector.learning.plan import StagePlan

# A shell's background job ignores Ctrl-C, and the commands that the tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def ring_model():
    """A small detector of the rings that `shapes.scene` draws."""
    return trainer.train_to_plan(read_dataset(shapes.scenes(16)), ["ring"], shapes.QUICK_PLAN)


@pytest.fixture(scope="session")
def joint_model():
    """The real default training, on rings and crosses."""
    return trainer.train(shapes.scenes(10, labels=("ring", "cross")))


@pytest.fixture
def quick_training(monkeypatch):
    """Make `train` in this process take seconds, by drawing fewer samples. Every option still counts."""
    plan_for = trainer.plan_for

    def smaller_plan(*options):
        plan, quick = plan_for(*options), shapes.QUICK_PLAN
        stages = tuple(
            quick.stages[0]
            if stage in (StagePlan(), StagePlan(passes=1, survivors=5))
            else dataclasses.replace(stage, samples=500, rounds=1)
            for stage in plan.stages
        )
        return dataclasses.replace(
            quick, augmentation=plan.augmentation, feature_map=plan.feature_map, stages=stages
        )

    monkeypatch.setattr(trainer, "plan_for", smaller_plan)
    monkeypatch.setattr(trainer, "joint_plan_for", shapes.quick_joint_plan)
