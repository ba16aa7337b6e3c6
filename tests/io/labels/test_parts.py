"""Training and test images never mix, however a set says which is which."""

import label_samples as samples
import pytest
from label_samples import ROWS, rows_of, write, write_image

from detector import DetectorError
from detector.io.labels.reading import read_dataset


def names(source, purpose):
    return [image.name for image in read_dataset(source, purpose=purpose).images]


def test_cvats_subsets_may_repeat_a_name(tmp_path):
    images = ""
    for subset in ("Train", "Test"):
        write_image(tmp_path / "images" / subset / "a.png")
        box = f'<box label="{subset}" xtl="1" ytl="1" xbr="9" ybr="9"/>'
        images += f'<image name="a.png" subset="{subset}">{box}</image>'
    write(tmp_path / "annotations.xml", f"<annotations>{images}</annotations>")
    for subset in ("Train", "Test"):
        dataset = read_dataset(tmp_path, purpose=subset.lower())
        assert (dataset.images[0].name, dataset.counts()) == (f"images/{subset}/a.png", {subset: 1})


@pytest.mark.parametrize(
    ("writer", "lists"),
    [
        (samples.voc, {"ImageSets/Main/trainval": "first", "ImageSets/Main/test": "second"}),
        (
            samples.voc,
            {
                "ImageSets/Main/trainval": "first\nsecond",
                "ImageSets/Main/dog_train": "second 1",
                "ImageSets/Main/val": "second",
            },
        ),
        (
            samples.kitti,
            {"ImageSets/train": "first", "ImageSets/test": "first\nsecond", "ImageSets/val": "second"},
        ),
        (samples.yolo_beside, {"train": "data/obj/first.png", "valid": "data\\obj\\second.png"}),
        (samples.coco, {"train": "first.png", "test": "second.png"}),
    ],
)
def test_lists_of_each_parts_images(writer, lists, tmp_path):
    writer(tmp_path)
    for name, lines in lists.items():
        last = write(tmp_path / f"{name}.txt", lines)
    assert rows_of(read_dataset(tmp_path)) == ROWS[:2]
    assert rows_of(read_dataset(tmp_path, purpose="test")) == rows_of(read_dataset(last)) == ROWS[2:]
    assert rows_of(read_dataset(tmp_path, purpose="all")) == ROWS


@pytest.mark.parametrize("inner", ["Annotations", "JPEGImages"])
def test_image_sets_hold_for_the_folders_beside_them(inner, tmp_path):
    samples.voc(tmp_path), write(tmp_path / "ImageSets" / "Main" / "test.txt", "second")
    assert rows_of(read_dataset(tmp_path / inner)) == ROWS[:2]


@pytest.mark.parametrize("key", ["val", "valid", "validation", "Testing"])
def test_any_usual_key_names_a_yolo_part(key, tmp_path):
    samples.yolo_beside(tmp_path / "a"), samples.yolo_beside(tmp_path / "b")
    write(tmp_path / "data.yaml", f"{key}: b\ntrain: a\nnames: [café, dog]")
    assert names(tmp_path, "train") == ["a/first.png", "a/second.png"]
    assert names(tmp_path, "test") == ["b/first.png", "b/second.png"]


@pytest.mark.parametrize("missing", ["../valid/images", "/gone/other/images", "images/val", "../images"])
def test_a_missing_yolo_part_is_not_the_training_images(missing, tmp_path):
    samples.write_images(tmp_path / "images"), samples.yolo_labels(tmp_path / "labels")
    write(tmp_path / "data.yaml", f"train: images\nval: {missing}\nnames: [café, dog]")
    assert rows_of(read_dataset(tmp_path)) == ROWS
    with pytest.raises(DetectorError, match=f"validation images, {missing}, were not found"):
        read_dataset(tmp_path, purpose="test")


def test_testing_on_training_images_is_said(tmp_path):
    dataset = read_dataset(samples.yolo_ultralytics(tmp_path), purpose="test")
    assert rows_of(dataset) == ROWS
    assert "training images were used" in dataset.problems[0]
