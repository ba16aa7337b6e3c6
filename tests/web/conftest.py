import pytest

from detector.web import work
from tests.web import support


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "photos"


@pytest.fixture
def truth(folder):
    return support.write_scenes(folder, 3)


@pytest.fixture
def tab(folder, truth):
    with support.opened(folder) as tab:
        yield tab


@pytest.fixture
def with_model(folder, truth, ring_model):
    ring_model.save(folder / "workbench.safetensors")


@pytest.fixture
def instant_training(folder, ring_model, monkeypatch):
    ring_model.save(folder.with_name("next.safetensors"))
    monkeypatch.setattr(work, "train_model", support.train_instantly)
