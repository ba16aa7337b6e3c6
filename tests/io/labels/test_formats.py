import base64
import json
import math

import label_samples as samples
import pytest
from label_samples import ROWS, WRITERS, expected_rows, rows_of, write, write_image

from detector import DetectorError
from detector.io.labels.coco_writing import write_coco
from detector.io.labels.reading import read_dataset


@pytest.fixture
def folder(tmp_path):
    """With one 200×100 image."""
    return write_image(tmp_path / "set" / "a.png").parent


def boxes(source):
    return [row[1:] for row in rows_of(read_dataset(source))]


@pytest.mark.parametrize("writer", WRITERS)
def test_the_folder_and_the_label_file_give_the_same_boxes(writer, tmp_path):
    label_file = writer(tmp_path / "set")
    from_folder = read_dataset(tmp_path / "set")
    assert rows_of(from_folder) == rows_of(read_dataset(label_file)) == expected_rows(writer)
    assert from_folder.problems == []


@pytest.mark.parametrize("writer", WRITERS)
def test_a_set_reads_from_inside_its_own_folder(writer, tmp_path, monkeypatch):
    label_file = writer(tmp_path / "set")
    monkeypatch.chdir(label_file.parent)
    assert rows_of(read_dataset(label_file.name)) == expected_rows(writer)


@pytest.mark.parametrize("writer", WRITERS)
def test_coco_that_is_written_elsewhere_reads_back(writer, tmp_path):
    write_coco(read_dataset(writer(tmp_path / "set")), tmp_path / "out" / "all.json")
    again = read_dataset(tmp_path / "out" / "all.json")
    assert (rows_of(again), again.problems) == (expected_rows(writer), [])


def test_coco_crowds_outlines_and_unfinished_images(folder):
    document = samples.coco_document({"a.png": [("cat", 1, 2, 30, 40)] * 2, "b.png": [], "c.png": []})
    document["annotations"][0]["iscrowd"] = 1
    document["annotations"][1] |= {"bbox": [], "segmentation": [[5, 6, 50, 9, 20, 70]]}
    document["images"][0]["done"] = document["images"][1]["done"] = False
    write_image(folder / "b.png"), write_image(folder / "c.png")
    first, last = read_dataset(write(folder / "labels.json", document)).images
    assert first.xyxy.tolist() == [[1, 2, 30, 40], [5, 6, 50, 70]]
    assert (first.ignored.tolist(), first.partial) == ([True, False], True)
    assert (last.name, last.partial) == ("c.png", False)


def test_voc_takes_an_objects_own_box_and_its_files_own_name(folder):
    write_image(folder / "stale.png")
    corners = "<bndbox><xmin>{}</xmin><ymin>0</ymin><xmax>40</xmax><ymax>50</ymax></bndbox>"
    body = f"<part><name>paw</name>{corners.format(30)}</part><name>cat</name>{corners.format(12.7)}"
    body += "<difficult>1</difficult>"
    text = f"<annotation><filename>stale.png</filename><object>{body}</object></annotation>"
    dataset = read_dataset(write(folder / "a.xml", text))
    assert rows_of(dataset) == [("a.png", "cat", 11.7, 0, 40, 50)]
    assert dataset.images[0].ignored.all()


@pytest.mark.parametrize(
    ("row", "config"),
    [
        ("1 0.25 0.5 0.3 0.6 0.93", ""),
        ("1 0.1 0.2 0.4 0.3 0.2 0.8", ""),
        ("1 0.25 0.5 0.3 0.6 0.9 0.9 2 0.1 0.1 2", "kpt_shape: [2, 3]"),
        ("1.0 0,25 0,5 0,3 0,6", ""),
        ("1,0.25,0.5,0.3,0.6", ""),
        ("1;0,25;0,5;0,3;0,6", ""),
        ("1 0.25 0.5 0.3 0.6\n\n1 0.25 0.5 0.3 0.6", ""),
    ],
)
def test_yolo_rows(folder, row, config):
    write(folder / "a.txt", row)
    write(folder / "data.yaml", f"names: [yes, no]\n{config}")
    assert boxes(folder) == [("no", 20, 20, 80, 80)]


def test_yolo_images_without_labels_show_nothing(tmp_path):
    samples.yolo_beside(tmp_path)
    write_image(tmp_path / "empty.png"), write(tmp_path / "empty.txt", ""), write_image(tmp_path / "none.png")
    dataset = read_dataset(tmp_path / "classes.txt")
    assert [image.name for image in dataset.images if not len(image.xyxy)] == ["empty.png", "none.png"]
    assert "no label file for 1 of the images, such as none.png" in dataset.problems[0]


def test_yolo_parts_may_be_lists_of_images(tmp_path):
    samples.write_images(tmp_path / "images"), samples.yolo_labels(tmp_path / "labels")
    (
        write(tmp_path / "one.txt", "./images/first.png\n"),
        write(tmp_path / "two.txt", "/gone/images/second.png\n"),
    )
    write(tmp_path / "data.yaml", "train: one.txt\nval: [two.txt]\nnames: [café, dog]")
    assert rows_of(read_dataset(tmp_path)) == ROWS[:2]
    assert rows_of(read_dataset(tmp_path / "data.yaml", purpose="test")) == ROWS[2:]


def test_dlib_ignores_only_what_is_marked_ignore(folder):
    box = "<box top='1' left='{}' width='9' height='9' {}='1'/>"
    image = f"<image file='a.png'>{box.format(1, 'ignore')}{box.format(20, 'difficult')}</image>"
    dataset = read_dataset(
        write(folder / "set.xml", f"<dataset><images>{image}</images></dataset>"), unnamed="cat"
    )
    assert dataset.images[0].ignored.tolist() == [True, False]
    assert dataset.counts() == {"cat": 1}


def test_opencv_backgrounds_go_with_the_boxes(tmp_path):
    info = samples.opencv(tmp_path)
    write_image(tmp_path / "no objects" / "sky.png")
    backgrounds = write(tmp_path / "bg.txt", "# scenes\n\nno objects\\sky.png\n")
    for source in (tmp_path, info, backgrounds):
        images = read_dataset(source).images
        assert len(images) == 3
        assert [image.name for image in images if image.background] == ["no objects/sky.png"]


def test_labelme_circles_and_embedded_images(folder):
    embedded = base64.b64encode((folder / "a.png").read_bytes()).decode()
    shapes = [{"label": "ball", "shape_type": "circle", "points": [[50, 50], [53, 54]]}]
    write(folder / "gone.json", {"shapes": shapes, "imagePath": "..\\gone.png", "imageData": embedded})
    assert boxes(folder) == [("ball", 45, 45, 55, 55)]
    assert read_dataset(folder).images[0].read().shape == (100, 200, 3)


def test_cvat_shapes_and_tracks(folder):
    write_image(folder / "frame_000003.PNG", format="png")
    text = """<annotations><image name="a.png"><tag label="day"/>
        <box label="turned" xtl="40" ytl="40" xbr="80" ybr="60" rotation="90"/>
        <polygon label="polygon" points="1,2;30,5;9,40"/>
        <ellipse label="oval" cx="50" cy="50" rx="20" ry="10"/>
        </image><track label="car"><box frame="3" xtl="1" ytl="2" xbr="30" ybr="40" outside="0"/></track>
        <track label="gone"><box frame="3" xtl="1" ytl="2" xbr="30" ybr="40" outside="1"/></track>
        </annotations>"""
    expected = [
        ("turned", 50, 30, 70, 70),
        ("polygon", 1, 2, 30, 40),
        ("oval", 30, 40, 70, 60),
        ("car", 1, 2, 30, 40),
    ]
    assert boxes(write(folder / "cvat.xml", text)) == expected


def test_via_1_with_check_boxes_and_a_turned_ellipse(folder):
    shape = {"name": "ellipse", "cx": 50, "cy": 50, "rx": 20, "ry": 10, "theta": math.pi / 2}
    attributes = {"quality": "good", "Type": {"Cat": True}}
    regions = {"0": {"shape_attributes": shape, "region_attributes": attributes}}
    write(folder / "via.json", {"a.png1": {"filename": "a.png", "regions": regions}})
    assert boxes(folder) == [("Cat", 40, 30, 60, 70)]


def test_label_studio_turns_boxes_in_pixels_and_skips_unlabelled_tasks(folder):
    region = {"x": 50, "y": 10, "width": 20, "height": 30, "rotation": 90, "rectanglelabels": ["cat"]}
    size = {"original_width": 200, "original_height": 100}
    data = {"image": "/data/local-files/?d=my%20photos/a.png"}
    tasks = [
        {"data": data, "annotations": [{"result": [size | {"value": region}]}, {"was_cancelled": True}]},
        {"data": {"image": write_image(folder / "b.png").name}, "annotations": []},
    ]
    full, minimal = (
        write(folder / "full.json", tasks),
        write(folder / "min.json", [data | {"label": [size | region]}]),
    )
    assert boxes(full) == boxes(minimal) == [("cat", 70, 10, 100, 50)]
    assert len(read_dataset(full).images) == 1


def test_coco_is_written_as_pycocotools_needs_it(tmp_path):
    from pycocotools.coco import COCO

    write_coco(read_dataset(samples.voc(tmp_path)), tmp_path / "out.json")
    peer = COCO(tmp_path / "out.json")
    assert peer.anns[1] == {
        "id": 1,
        "image_id": 1,
        "category_id": 1,
        "bbox": [10, 20, 50, 60],
        "area": 3000,
        "iscrowd": 0,
    }
    assert peer.imgs[1] == {"id": 1, "file_name": "JPEGImages/first.png", "width": 200, "height": 100}
    assert peer.cats[1]["name"] == "café"


def test_a_file_in_no_known_format_is_refused(folder):
    with pytest.raises(DetectorError, match=r"other\.json is not a label file in a known format"):
        read_dataset(write(folder / "other.json", json.dumps({"some": "thing"})))
