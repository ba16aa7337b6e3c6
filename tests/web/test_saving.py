import json
import os
import shutil
import sys

import numpy as np
import pytest
from PIL import Image
from pycocotools.coco import COCO

from detector.base.errors import DetectorError
from detector.io.labels.reading import read_dataset
from tests.web.support import Tab, box, opened, without_ids, write_scenes

VOC = """<annotation><filename>00.png</filename><object><name>ring</name><difficult>1</difficult>
<bndbox><xmin>11</xmin><ymin>21</ymin><xmax>40</xmax><ymax>60</ymax></bndbox></object></annotation>"""


def coco(**annotation):
    return json.dumps(
        {
            "images": [{"id": 1, "file_name": "00.png", "width": 136, "height": 88}],
            "annotations": [
                {"id": 1, "image_id": 1, "category_id": 1, "bbox": [10, 20, 30, 40], **annotation}
            ],
            "categories": [{"id": 1, "name": "ring"}],
        }
    )


def test_opening_writes_nothing_and_takes_no_photo_for_a_crop(folder, tab):
    assert tab.entries == {} and tab.overview["problems"] == []
    assert sorted(path.name for path in folder.iterdir()) == ["00.png", "01.png", "02.png"]


def test_only_done_images_are_fully_labelled_in_training(folder, tab):
    tab.save("00.png", boxes=[box([1.5, 2, 30, 40]), box([50, 5, 70, 25], ignored=True)], done=True)
    tab.save("01.png", boxes=[box([5, 5, 20, 20])])
    tab.save("02.png", rejected=[box([5, 5, 20, 20])])

    images = read_dataset(folder / "workbench.json").images
    assert [(image.name, image.partial) for image in images] == [("00.png", False), ("01.png", True)]
    assert images[0].objects("ring").tolist() == [[1.5, 2, 30, 40]]
    assert images[0].ignored_boxes("ring").tolist() == [[50, 5, 70, 25]]
    assert [each["bbox"] for each in COCO(folder / "workbench.json").imgToAnns[2]] == [[5, 5, 15, 15]]


def test_labels_and_revisions_survive_a_restart(folder, tab):
    corners = np.random.default_rng(0).uniform(0, 40, (50, 2)).tolist()
    boxes = [box([x, y, x + 10.123456, y + 1 / 3], "żółw <b>") for x, y in corners]
    tab.save("00.png", boxes=boxes, done=True, rejected=boxes[:1])
    with opened(folder) as again:
        assert again.entries == tab.entries
        assert len(again.entry("00.png")["rejected"]) == 1


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
@pytest.mark.parametrize("name", [" 00.png", "a/#?%20 <i>.png", os.fsdecode(b"caf\xe9.png")], ids=ascii)
def test_odd_names_keep_their_labels(folder, truth, name):
    (folder / "a").mkdir()
    (folder / "01.png").rename(folder / name)
    with opened(folder) as tab:
        assert tab.http.get(f"/api/images/{tab.ids[name]}/picture").is_success
        tab.save(name, done=True)
        tab.save("00.png", boxes=[box([1, 1, 9, 9])])
    with opened(folder) as tab:
        assert tab.entry(name)["done"] and not tab.entry("00.png")["done"]


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("labels.json", coco(), box([10, 20, 40, 60])),
        ("../photos.json", coco(), box([10, 20, 40, 60])),
        ("00.xml", VOC, box([10, 20, 40, 60], ignored=True)),
        ("00.txt", "0 0.5 0.5 0.5 0.5\n", box([34, 22, 102, 66], "0")),
    ],
    ids=["coco", "beside", "voc", "yolo"],
)
def test_existing_labels_are_loaded_and_left_untouched(folder, truth, name, content, expected):
    (folder / name).write_text(content)
    with opened(folder) as tab:
        assert without_ids(tab.entry("00.png")["boxes"]) == without_ids([expected])
        assert tab.entry("00.png")["done"]
        tab.save("01.png", done=True)
    with opened(folder) as tab:
        assert without_ids(tab.entry("00.png")["boxes"]) == without_ids([expected])
        tab.save("00.png", boxes=[])
    with opened(folder) as tab:
        assert tab.entry("00.png")["boxes"] == []
    assert (folder / name).read_text() == content


def test_crops_stay_crops(folder):
    for name in ("positives/a.png", "positives/b.png", "negatives/c.png"):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (20, 20)).save(folder / name)
    with opened(folder) as tab:
        tab.save("positives/b.png", boxes=[box([2, 2, 18, 18], "object")], done=True)
    dataset = read_dataset(folder / "workbench.json")
    assert (len(dataset.crops["object"]), len(dataset.negative_crops), len(dataset.images)) == (1, 1, 1)


def test_a_file_of_detections_is_not_taken_for_labels(folder, truth):
    (folder / "found.json").write_text(coco(score=0.9))
    with opened(folder) as tab:
        assert tab.entries == {}


def test_the_labels_of_a_missing_image_are_kept(folder, tab):
    tab.save("00.png", boxes=[box([1, 1, 9, 9])])
    (folder / "00.png").rename(folder / "away")
    with opened(folder) as second:
        second.save("01.png", done=True)
    (folder / "away").rename(folder / "00.png")
    with opened(folder) as third:
        assert third.entry("00.png")["boxes"] == [box([1, 1, 9, 9])]


def test_a_stale_tab_cannot_overwrite(tab):
    stale = Tab(tab.http)
    tab.save("00.png", boxes=[box([1, 1, 9, 9])])
    both = stale.change("01.png", done=True) | stale.change("00.png", done=True)
    refusal = stale.http.put("/api/labels", json=both)
    assert refusal.status_code == 409 and list(refusal.json()["current"]) == list(tab.entries)
    assert Tab(tab.http).entries == tab.entries
    assert stale.save("01.png", done=True).is_success


def test_a_repeated_request_is_no_conflict(tab):
    change = tab.change("00.png", done=True)
    assert [tab.http.put("/api/labels", json=change).status_code for _ in range(2)] == [200, 200]


def test_two_servers_see_each_others_edits(folder, tab):
    with opened(folder) as other:
        other.save("00.png", done=True)
    assert tab.save("00.png", boxes=[box([1, 1, 9, 9])]).status_code == 409
    assert tab.save("01.png", done=True).is_success
    assert len(read_dataset(folder / "workbench.json").images) == 2


@pytest.mark.parametrize(
    "bad", [box([5, 5, 5, 9]), box([0, 0, 1e99, 9]), box([0, 0, 9]), box([0, 0, 9, 9], " ")]
)
def test_a_bad_box_is_refused(folder, tab, bad):
    assert tab.save("00.png", boxes=[bad]).status_code == 422
    assert not (folder / "workbench.json").exists()


def test_a_failed_write_is_reported_and_changes_nothing(folder, tab, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    tab.save("00.png", done=True)
    before = (folder / "workbench.json").read_bytes()
    monkeypatch.setattr(os, "fsync", full)
    assert "No space left" in tab.save("01.png", done=True).json()["error"]
    assert (folder / "workbench.json").read_bytes() == before
    assert Tab(tab.http).entries == tab.entries


@pytest.mark.parametrize(
    "content", ["", coco()[:50], "[1]", coco(bbox=[1, 2]), coco(image_id=7), coco(score=1)]
)
def test_a_damaged_label_file_is_never_overwritten(folder, tab, content):
    (folder / "workbench.json").write_text(content)
    assert "workbench.json" in tab.save("01.png", done=True).json()["error"]
    with pytest.raises(DetectorError, match=r"workbench\.json"), opened(folder):
        pass
    assert (folder / "workbench.json").read_text() == content


def test_a_save_names_its_folder_and_its_photo(folder, tab):
    other = shutil.copytree(folder, folder.with_name("other"))
    with opened(other) as elsewhere:
        assert elsewhere.http.put("/api/labels", json=tab.change("00.png", done=True)).status_code == 404
        refusal = elsewhere.http.put(
            "/api/classes/name", json={"id": "cone", "name": "cone"}, headers=tab.http.headers
        )
        assert "another folder" in refusal.json()["error"]
    shutil.copy(folder / "01.png", folder / "00.png")
    assert tab.save("00.png", done=True).status_code == 409
    assert not list(folder.parent.rglob("workbench.json"))


def test_labels_follow_a_photos_content_and_not_its_name_or_date(folder, truth):
    def paint(colour):
        Image.new("RGB", (40, 40), colour).save(folder / "a.bmp")  # all of one length

    paint("red")
    with opened(folder) as tab:
        tab.finish({"a.bmp": [[1, 1, 9, 9]], "00.png": []})
    paint("blue")
    with opened(folder) as tab:
        assert (tab.entry("a.bmp")["boxes"], tab.entry("a.bmp")["done"]) == ([], False)
        tab.save("01.png", done=True)
    dataset = read_dataset(folder)
    assert dataset.counts() == {} and "a.bmp has changed" in " ".join(dataset.problems)
    paint("red")
    assert read_dataset(folder).counts() == {"ring": 1}
    paint("blue")
    with opened(folder) as tab:
        tab.save("a.bmp", done=True)
    (kept,) = (folder / ".workbench" / "replaced").iterdir()
    assert [each["bbox"] for each in COCO(kept).anns.values()] == [[1, 1, 8, 8]]


def import_three(folder, left=10.123):
    document = json.loads(coco(bbox=[left, 20, 30, 40]))
    document["images"] += [
        {"id": 2, "file_name": "01.png"},
        {"id": 3, "file_name": "02.png", "background": True},
    ]
    document["annotations"].append({"id": 2, "image_id": 2, "category_id": 1, "bbox": [5, 5, 20, 20]})
    (folder / "labels.json").write_text(json.dumps(document))


def summary(source, **options):
    images = read_dataset(source, **options).images
    return {image.name: (image.xyxy[:, 0].tolist(), image.partial, image.background) for image in images}


def test_untouched_images_keep_their_labels_and_status(folder, truth):
    import_three(folder)
    before = summary(folder)
    with opened(folder) as tab:
        tab.save("01.png", boxes=[box([6, 5, 26, 25])], done=tab.entry("01.png")["done"])
    assert summary(folder) == before | {"01.png": ([6], False, False)}
    assert summary(folder / "workbench.json") == summary(folder) | {"00.png": ([10.12], False, False)}

    import_three(folder, left=15)
    assert summary(folder)["00.png"][0] == [15]
    with opened(folder) as tab:
        assert [tab.entry(name)["boxes"][0]["xyxy"][0] for name in ("00.png", "01.png")] == [15, 6]


def test_done_marks_hold_in_the_parent_folder_whose_edits_count_there(folder, tab):
    tab.save("00.png", boxes=[box([1, 1, 9, 9])], done=True)
    tab.save("01.png", boxes=[box([2, 2, 9, 9])])
    with opened(folder.parent) as outer:
        assert [outer.entry(f"photos/0{n}.png")["done"] for n in range(3)] == [True, False, False]
        outer.save("photos/00.png", done=True)
    tab.save("01.png", boxes=[box([3, 3, 9, 9])], done=True)
    assert summary(folder.parent) == {
        "photos/00.png": ([], False, False),
        "photos/01.png": ([3], False, False),
    }


def test_the_workbenchs_boxes_are_upright_whatever_the_frame_of_older_labels(folder, truth):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("RGB", (60, 30)).save(folder / "turned.jpg", exif=exif)
    with opened(folder) as tab:
        tab.save("turned.jpg", boxes=[box([1, 2, 9, 50])])
    assert summary(folder, label_frame="stored") == summary(folder)


def lefts(tab, name):
    return [each["xyxy"][0] for each in Tab(tab.http).entry(name)["boxes"]]


def test_the_latest_edit_counts_in_a_folder_and_in_its_images_folder(folder):
    write_scenes(images := folder / "images", 2)
    (folder / "labels").mkdir()
    for name in ("00", "01"):
        (folder / f"labels/{name}.txt").write_text("0 0.5 0.5 0.5 0.5")
    with opened(folder) as outer, opened(images) as inner:
        for left, editor, name in (
            (1, outer, "images/00.png"),
            (2, inner, "00.png"),
            (3, outer, "images/00.png"),
        ):
            Tab(editor.http).save(name, boxes=[box([left, 1, 9, 9], "0")], done=True).raise_for_status()
            assert lefts(outer, "images/00.png") == lefts(inner, "00.png") == [left]
            assert summary(folder)["images/00.png"][0] == summary(images)["00.png"][0] == [left]
        Tab(inner.http).save("00.png", boxes=[]).raise_for_status()
        assert lefts(outer, "images/00.png") == []
    (folder / "labels/01.txt").write_text("0 0.25 0.5 0.5 0.5")
    with opened(images) as inner:
        assert lefts(inner, "01.png") == summary(images)["01.png"][0] == [0]


def test_class_changes_can_be_repeated_outlast_a_restart_and_lose_no_unseen_box(folder, tab):
    tab.save("00.png", boxes=[box([1, 1, 9, 9]), box([2, 2, 9, 9], "cone")])
    tab.save("01.png", boxes=[box([3, 3, 9, 9])])
    assert "more boxes" in tab.change_class("retire", id="ring", most_boxes=1).json()["error"]
    for body in [{"id": "cone", "into": "ring"}] * 2 + [{"id": "ring", "most_boxes": 3}] * 2:
        tab.change_class("retire", **body).raise_for_status()
    with opened(folder) as again:
        assert again.class_names() == []
        for kind in ("ring", "ring", "cone", "cone"):
            again.change_class("restore", id=kind).raise_for_status()
        assert again.class_names() == ["ring", "cone"] and Tab(again.http).entries == tab.entries


def test_an_export_without_detections_labels_nothing(folder, tab):
    settings = {"model": "face", "threshold": 1}
    (folder / "detections.json").write_bytes(tab.http.get("/api/export/json", params=settings).content)
    assert COCO(folder / "detections.json").cats[1]["keypoints"][2] == "nose"
    with opened(folder) as again:
        assert again.entries == {}


def test_a_folder_that_was_renamed_does_not_come_back(folder, tab):
    tried = tab.http.post("/api/images", params={"name": "a.png"}, content=(folder / "00.png").read_bytes())
    folder.rename(folder.with_name("renamed"))
    assert "moved or renamed" in tab.http.post(f"/api/images/{tried.json()['id']}/keep").json()["error"]
    assert not folder.exists()
