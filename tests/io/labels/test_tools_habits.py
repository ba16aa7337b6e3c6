"""What each labelling tool adds to a format, and files that are labels but cannot be read."""

import json

import label_samples as samples
import pytest
from label_samples import ROWS, coco_document, rows_of, write, write_image

from detector import DetectorError
from detector.io.labels.coco_writing import write_coco
from detector.io.labels.reading import read_dataset

FLAT, UPRIGHT = ("pen", 60, 40, 140, 60), ("pen", 90, 10, 110, 90)
CORNERS = "<bndbox><xmin>61</xmin><ymin>41</ymin><xmax>140</xmax><ymax>60</ymax></bndbox>"
MASK = {"iscrowd": 1, "segmentation": {"counts": [0, 9], "size": [100, 200]}}


@pytest.fixture
def folder(tmp_path):
    return write_image(tmp_path / "set" / "a.png").parent


def coco_with(extra):
    document = coco_document({"a.png": [FLAT]})
    document["annotations"][0] |= extra
    return document


def voc_with(body):
    return f"<annotation><object><name>pen</name>{body}</object></annotation>"


@pytest.mark.parametrize(
    ("name", "content", "box"),
    [
        ("b.json", coco_with({"segmentation": [], "attributes": {"rotation": 270.0}}), UPRIGHT),
        ("b.json", coco_with(MASK | {"attributes": {"occluded": False, "rotation": 90}}), FLAT),
        (
            "a.xml",
            voc_with(
                f"{CORNERS}<attributes><attribute><name>rotation</name><value>90.0</value></attribute></attributes>"
            ),
            UPRIGHT,
        ),
        (
            "a.xml",
            voc_with("<robndbox><cx>100</cx><cy>50</cy><w>80</w><h>20</h><angle>1.570796</angle></robndbox>"),
            UPRIGHT,
        ),
        ("b.csv", "pen,60,40,80,20,a.png,200,100", FLAT),
        ("b.csv", "filename,class,xmin,ymin,xmax,ymax\na.png,pen,0.3,0.4,0.7,0.6", FLAT),
        ("b.json", coco_with({"bbox": [0.3, 0.4, 0.4, 0.2]}), FLAT),
    ],
)
def test_turned_boxes_masks_and_fractions(folder, name, content, box):
    write(folder / name, content)
    dataset = read_dataset(folder)
    assert (rows_of(dataset), dataset.counts()) == ([("a.png", *box)], {"pen": 1})


@pytest.mark.parametrize("extra", [MASK, {"attributes": {"occluded": False, "iscrowd": True}}])
def test_a_true_crowd_stays_one(folder, extra):
    assert read_dataset(write(folder / "b.json", coco_with(extra))).images[0].ignored.all()


def test_difficult_survives_a_conversion(folder):
    write(folder / "a.xml", voc_with(f"{CORNERS}<difficult>1</difficult>"))
    write_coco(read_dataset(folder), folder.parent / "out.json")
    for source in (folder, folder.parent / "out.json"):
        (image,) = read_dataset(source).images
        assert [len(image.ignored_boxes("pen", kind)) for kind in (None, True, False)] == [1, 1, 0]


def test_cocos_own_folder(tmp_path):
    write_image(tmp_path / "val2017" / "a.png"), write_image(tmp_path / "test2017" / "b.png")
    document = coco_with({})
    captions = {"images": document["images"], "annotations": [{"image_id": 0, "id": 1, "caption": "A pen."}]}
    for name, content in {
        "captions_val2017": captions,
        "about_val2017": captions,
        "instances_val2017": document,
        "person_keypoints_val2017": coco_document({"a.png": [UPRIGHT]}),
        "image_info_test2017": {"images": [{"id": 9, "file_name": "b.png"}]},
    }.items():
        write(tmp_path / "annotations" / f"{name}.json", content)
    for source in (tmp_path, tmp_path / "annotations", tmp_path / "val2017"):
        assert rows_of(read_dataset(source, purpose="test")) == [("a.png", *FLAT)]


def test_labelme_groups_and_regions_to_ignore(folder):
    def shape(label, group, *points, kind="polygon"):
        return {"label": label, "group_id": group, "shape_type": kind, "points": points}

    shapes = [
        shape("sofa", 0, [10, 10], [30, 10], [30, 40]),
        shape("cat", 0, [30, 10], [50, 10], [50, 30]),
        shape("sofa", 0, [60, 20], [90, 20], [90, 50]),
        shape("sofa", None, [100, 20], [120, 20], [120, 50]),
        shape("nose", 0, [40, 20], kind="point"),
        shape("_background_", None, [12, 12], [20, 12], [20, 20]),
        shape("__ignore__", None, [150, 10], [190, 10], [190, 90]),
    ]
    dataset = read_dataset(write(folder / "a.json", {"shapes": shapes, "imagePath": "a.png"}))
    (image,) = dataset.images
    assert (dataset.counts(), dataset.problems) == ({"cat": 1, "sofa": 2}, [])
    assert image.objects("sofa").tolist() == [[10, 10, 90, 50], [100, 20, 120, 50]]
    assert image.ignored_boxes("cat").tolist() == image.ignored_boxes("sofa").tolist() == [[150, 10, 190, 90]]


def test_kitti_dont_care_regions_and_empty_files(tmp_path):
    path = samples.kitti(tmp_path)
    write(path, path.read_text() + "DontCare -1 -1 -10 100 10 150 40 -1 -1 -1 -1000 -1000 -1000 -10\n")
    write_image(tmp_path / "training" / "image_2" / "void.png"), write(path.with_stem("void"), "")
    samples.write_images(tmp_path / "training" / "image_3")
    _, second, void = read_dataset(tmp_path).images
    assert (second.ignored_boxes("café").tolist(), len(void.xyxy)) == ([[100, 10, 150, 40]], 0)


def test_open_images_groups_are_crowds(tmp_path):
    path = samples.open_images(tmp_path)
    write(path, path.read_text().removesuffix("0\n") + "1\n")
    assert read_dataset(tmp_path).counts() == {"café": 1, "dog": 1}


@pytest.mark.parametrize(
    "writer", [samples.coco, samples.voc, samples.yolo_beside, samples.label_studio, samples.label_studio_csv]
)
@pytest.mark.parametrize(
    ("exported", "own"),
    [
        ("1a2b3c4d-first", "first"),
        ("1a2b3c4d__first", "first"),
        ("99aa88bb__1a2b3c4d-my_first_2", "my first (2)"),
        ("1a2b3c4d-%C3%A9t%C3%A9", "été"),
    ],
)
def test_label_studios_upload_names(writer, exported, own, tmp_path):
    writer(tmp_path)
    for path in list(tmp_path.rglob("*.*")):
        if path.suffix != ".png":
            write(path, path.read_text("utf-8").replace("0a1b2c3d-first", "first").replace("first", exported))
        if path.stem == "first":
            path.rename(path.with_stem(own if path.suffix == ".png" else exported))
    dataset = read_dataset(tmp_path)
    assert sorted(rows_of(dataset)) == sorted((name.replace("first", own), *box) for name, *box in ROWS)
    assert dataset.problems == []


def test_a_date_is_no_upload_prefix(tmp_path):
    write_image(tmp_path / "20240102-door.png")
    with pytest.raises(DetectorError, match="not found"):
        read_dataset(write(tmp_path / "b.json", coco_document({"20240101-door.png": [FLAT]})))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("images/a.txt", "pen at 20 20"),
        ("images/a.png.json", json.dumps({"objects": []})),
        ("images/a.mat", "MATLAB"),
        ("images/truth.xlsx", "PK"),
        ("images/truth.txt", "a.png\n1\n20 20 60 40 0 0\n"),
        ("images/truth.txt", "a.png 20,20,80,60,0\n"),
        ("images/truth.csv", 'image_id,bbox\na,"[20, 20, 60, 40]"\n'),
        ("images/truth.jsonl", '{"file_name": "a.png", "objects": {}}'),
        ("labels/a.txt", "pen 20 20 60 40"),
        ("annotations/a.xml", "<doc><item/></doc>"),
        ("truth.csv", "picture,x,y,w,h\na.png,1,2,3,4"),
    ],
)
def test_photos_beside_unknown_labels_are_never_crops(name, content, tmp_path):
    write_image(tmp_path / "images" / "a.png"), write(tmp_path / name, content)
    for source in (tmp_path, tmp_path / "images"):
        with pytest.raises(DetectorError, match=name):
            read_dataset(source)


def test_masks_are_not_a_class_of_crops(tmp_path):
    write_image(tmp_path / "images" / "a.jpg"), write_image(tmp_path / "masks" / "a.png")
    with pytest.raises(DetectorError, match=r"a\.png seems to label a\.jpg"):
        read_dataset(tmp_path)


def test_notes_lists_and_detections_beside_crops_are_no_labels(folder):
    write(folder / "README.txt", "A set of 12 crops, 2024."), write(folder / "files.lst", "a.png\n")
    write(folder / "found.jsonl", '{"image": "a.png", "detections": []}')
    assert read_dataset(folder).counts() == {"object": 1}


def test_cvats_cuboids_and_skeletons_become_their_bounds(tmp_path):
    corners = {"tl": (10, 10), "bl": (10, 30), "tr": (30, 10), "br": (30, 30)}
    faces = " ".join(
        f'x{c}1="{x}" y{c}1="{y}" x{c}2="{x + 5}" y{c}2="{y + 5}"' for c, (x, y) in corners.items()
    )
    joints = '<points points="5,6"/><points points="25,46"/><points outside="1" points="0,0"/>'
    shapes = f'<cuboid label="car" {faces}/><skeleton label="man">{joints}</skeleton>'
    write_image(tmp_path / "a.png")
    write(tmp_path / "a.xml", f'<annotations><image name="a.png">{shapes}</image></annotations>')
    assert read_dataset(tmp_path).images[0].xyxy.tolist() == [[10, 10, 35, 35], [5, 6, 25, 46]]
