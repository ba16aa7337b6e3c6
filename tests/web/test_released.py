"""Folders that version 0.1.0 labelled, with what it showed and what it read from them. Never rewrite them."""

import json
import shutil
from pathlib import Path

import pytest
from PIL import Image

from detector.io.labels.reading import read_dataset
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
