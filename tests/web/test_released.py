"""Folders that version 0.1.0 labelled, with what it showed and what it read from them. Never rewrite them."""

import json
import shutil
from pathlib import Path

import pytest
from PIL import Image

from detector.io.labels.reading import read_dataset
from detector.model import load
from tests.web.support import opened, without_ids

RELEASED = Path(__file__).with_name("released")


def shown(tab):
    return {
        name: {"boxes": without_ids(e["boxes"]), "done": e["done"], "rejected": without_ids(e["rejected"])}
        for name in tab.ids
        for e in [tab.entry(name)]
    }


def read(folder):
    dataset = read_dataset(folder)
    images = {
        each.name: [each.xyxy.tolist(), list(each.labels), list(each.ignored), each.partial, each.background]
        for each in dataset.images
    }
    crops = {label: len(crops) for label, crops in dataset.crops.items()}
    return {"images": images, "crops": crops, "negative_crops": len(dataset.negative_crops)}


@pytest.mark.parametrize("case", ["drawn", "imported", "crops"])
def test_a_released_file_opens_whole_and_stays_whole_after_an_edit(folder, case):
    expected = json.loads((RELEASED / f"{case}.json").read_text())
    shutil.copytree(RELEASED / case, folder)
    for name in expected["shown"]:
        (folder / name).parent.mkdir(exist_ok=True)
        Image.new("RGB", (136, 88)).save(folder / name)
    assert read(folder) == expected["read"]
    with opened(folder) as tab:
        assert shown(tab) == expected["shown"]

    Image.new("RGB", (136, 88)).save(folder / "new.png")
    with opened(folder) as tab:
        tab.save("new.png", done=False).raise_for_status()
    (folder / "new.png").unlink()
    assert read(folder) == expected["read"]
    with opened(folder) as tab:
        assert shown(tab) == expected["shown"]
    before, after = (json.loads((each / "workbench.json").read_text()) for each in (RELEASED / case, folder))
    assert len(after["annotations"]) == len(before["annotations"])  # also those of a photo that has gone


def test_released_models_classes_and_held_out_images_open_whole(folder):
    expected = json.loads((RELEASED / "trained.json").read_text())
    shutil.copytree(RELEASED / "trained", folder)
    shutil.copy(folder / ".workbench/models/1.safetensors", folder / "workbench.safetensors")
    for _ in range(2):  # as it was, and as today's code writes it
        assert read(folder) == expected["read"]
        with opened(folder) as tab:
            assert shown(tab) == {name: expected["shown"][name] for name in tab.ids}
            classes, model = tab.news()["classes"], tab.kept_models()[1]
            assert tab.class_names() == expected["classes"]["names"]
            assert dict(classes["retired"]) == expected["classes"]["renamed"]
            model["scores"].pop("is_one_scene")
            assert model.items() >= expected["models"]["1"].items() and model["names"] == {"ring": "hoop"}
            assert tab.http.get("/api/standing").json()["held_out"] == [
                tab.ids[n] for n in expected["held_out"]
            ]
            for name in ("other", "spare"):
                tab.change_class("name", id="spare", name=name, renames=True).raise_for_status()
            (download := folder.with_name("a.safetensors")).write_bytes(tab.http.get("/api/model").content)
    assert len(load(download).detect(folder / "00.png", labels="hoop")) == 2
