import io
import json

import numpy as np
import pytest
from PIL import Image

from detector.cli import main
from detector.model import SHIPPED
from tests.web.support import Tab, opened, wait_until


def own_model(tab):
    return {"model": next(model["key"] for model in tab.overview["models"] if model["own"])}


def detections(tab, name):
    return tab.http.post("/api/detections", params=own_model(tab), json=[tab.ids[name]]).json()[tab.ids[name]]


def test_a_turned_photo_is_shown_upright(folder, truth):
    pixels = np.zeros((300, 600, 3), np.uint8)
    pixels[:, :300] = 255
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(pixels).save(folder / "turned.jpg", exif=exif)
    with opened(folder) as tab:
        address = f"/api/images/{tab.ids['turned.jpg']}"
        assert tab.http.get(address).json()["size"] == [300, 600]
        for query, size in (("", (300, 600)), ("?small=true", (128, 256))):
            shown = Image.open(io.BytesIO(tab.http.get(f"{address}/picture{query}").content))
            assert shown.size == size and shown.getpixel((size[0] - 5, 5))[0] > 250


def test_a_picture_is_sent_again_only_if_it_changed(folder, tab):
    address = f"/api/images/{tab.ids['00.png']}/picture"
    known = {"If-None-Match": tab.http.get(address).headers["etag"]}
    assert tab.http.get(address, headers=known).status_code == 304
    Image.new("RGB", (9, 9)).save(folder / "00.png")
    assert tab.http.get(address, headers=known).status_code == 200


def test_detections_are_the_librarys_and_follow_the_file(folder, with_model, tab, ring_model):
    expected = ring_model.detect(folder / "00.png", threshold=0.01)
    found = detections(tab, "00.png")["found"]
    assert len(found) >= 2
    np.testing.assert_allclose([each["xyxy"] for each in found], expected.xyxy, atol=0.02)
    np.testing.assert_allclose([each["score"] for each in found], expected.scores, atol=1e-5)
    assert tab.entries == Tab(tab.http).entries == {}

    (folder / "00.png").write_bytes(b"no longer an image")
    assert "not an image" in detections(tab, "00.png")["error"]
    assert "00.png" in tab.http.get(f"/api/images/{tab.ids['00.png']}").json()["error"]


@pytest.mark.parametrize(("kind", "settings"), [("csv", {}), ("jsonl", {"threshold": 0.05}), ("json", {})])
def test_an_export_is_what_the_command_writes(folder, with_model, tab, kind, settings):
    out = folder.parent / f"out.{kind}"
    options = [f"--{name}={value}" for name, value in settings.items()]
    with pytest.raises(SystemExit):
        main(
            [
                "detect",
                str(folder),
                f"--model={folder / 'workbench.safetensors'}",
                f"--out={out}",
                "--jobs=1",
                *options,
            ]
        )
    exported = tab.http.get(f"/api/export/{kind}", params=own_model(tab) | settings).content
    assert exported == out.read_bytes() and b"ring" in exported


def test_models_come_from_the_command_line_and_the_folder(folder, with_model, ring_model):
    elsewhere = str(folder.parent / "other.safetensors")
    ring_model.save(elsewhere)
    (folder / "broken.safetensors").write_bytes(b"junk")
    with opened(folder, elsewhere) as tab:
        models = {model["name"]: model for model in tab.overview["models"]}
        assert list(models) == [elsewhere, "workbench.safetensors", *SHIPPED, "broken.safetensors"]
        assert "broken.safetensors" in models["broken.safetensors"]["error"]
    with opened(folder) as tab:
        assert tab.http.post("/api/detections", params={"model": elsewhere}, json=[]).status_code == 404


def test_a_dropped_photo_enters_the_folder_only_on_request(folder, with_model, tab):
    content, before = (folder / "01.png").read_bytes(), (folder / "00.png").read_bytes()
    dropped = tab.http.post("/api/images", params={"name": "../00.png"}, content=content).json()
    tab.ids["dropped"] = dropped["id"]
    assert detections(tab, "dropped") == detections(tab, "01.png")
    lines = tab.http.get("/api/export/jsonl", params=own_model(tab)).text.splitlines()
    assert [json.loads(line)["image"] for line in lines] == list(map(str, sorted(folder.glob("*.png"))))
    assert len(list(folder.parent.rglob("*.png"))) == 3
    assert tab.save("dropped", done=True).status_code == 400

    assert tab.http.post(f"/api/images/{dropped['id']}/keep").json()["name"] == "00-2.png"
    assert ((folder / "00-2.png").read_bytes(), (folder / "00.png").read_bytes()) == (content, before)


def test_a_dropped_file_must_be_an_image_and_is_named_as_one(folder, tab):
    refusal = tab.http.post("/api/images", params={"name": "notes.png"}, content=b"words")
    assert refusal.json()["error"].startswith("Cannot read notes.png")
    content = (folder / "00.png").read_bytes()
    named = tab.http.post("/api/images", params={"name": "workbench.json"}, content=content)
    assert named.json()["name"] == "workbench.json.png"


def test_names_are_sorted_as_people_count(folder):
    names = ["a/9.png", "a/10.png", "b2.png", "B10.png", "b10a.png"]
    (folder / "a").mkdir(parents=True)
    for name in names:
        Image.new("RGB", (9, 9)).save(folder / name)
    with opened(folder) as tab:
        assert list(tab.ids) == names


def test_unreadable_images_are_found_unasked(folder, truth):
    content = (folder / "00.png").read_bytes()
    for name, damaged in {"empty.jpg": b"", "words.png": b"words", "cut.png": content[:900]}.items():
        (folder / name).write_bytes(damaged)
    with opened(folder) as tab:
        wait_until(lambda: len(tab.news()["unreadable"]) == 3)
        (folder / "cut.png").write_bytes(content)
        assert set(tab.news()["unreadable"]) == {tab.ids["empty.jpg"], tab.ids["words.png"]}
