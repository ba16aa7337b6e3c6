"""Which files count, where their images are, and crops."""

import label_samples as samples
import numpy as np
import pytest
from label_samples import ROWS, coco_document, rows_of, write, write_image
from PIL import Image

from detector import DetectorError
from detector.io.labels.coco_writing import write_coco
from detector.io.labels.reading import read_dataset

BOX = ("cat", 1, 2, 30, 40)


def names(dataset):
    return [image.name for image in dataset.images]


@pytest.mark.parametrize("writer", [samples.coco, samples.voc, samples.yolo_beside, samples.tensorflow_csv])
def test_a_split_set_gives_the_part_that_suits_the_purpose(writer, tmp_path):
    for part in ("train", "valid", "test"):
        writer(tmp_path / part)
    for purpose, parts in (("train", ["train"]), ("test", ["test"]), ("all", ["test", "train", "valid"])):
        dataset = read_dataset(tmp_path, purpose=purpose)
        assert [name.split("/")[0] for name in names(dataset)] == sorted(parts * 2)
        assert any(f"its {purpose} part was used" in problem for problem in dataset.problems) == (
            purpose != "all"
        )


def test_parts_are_told_by_label_files_names_and_keep_namesakes_apart(tmp_path):
    for part in ("train2017", "val2017"):
        write_image(tmp_path / part / "1.png")
        write(tmp_path / "annotations" / f"instances_{part}.json", coco_document({"1.png": [BOX]}))
    assert names(read_dataset(tmp_path)) == ["train2017/1.png"]
    assert names(read_dataset(tmp_path, purpose="test")) == ["val2017/1.png"]
    assert names(read_dataset(tmp_path / "annotations" / "instances_val2017.json")) == ["../val2017/1.png"]


@pytest.mark.parametrize("reference", ["2.png", "train/2.png"])
def test_a_missing_image_is_not_replaced_by_a_namesake_from_another_part(reference, tmp_path):
    write_image(tmp_path / "train" / "1.png"), write_image(tmp_path / "test" / "2.png")
    dataset = read_dataset(write(tmp_path / "train.json", coco_document({"1.png": [BOX], reference: [BOX]})))
    assert names(dataset) == ["train/1.png"]
    assert dataset.problems == [f"{tmp_path / 'train.json'}: the image {reference} was not found; skipped."]


@pytest.mark.parametrize(
    "reference",
    [
        "b\\Café.png",
        "B/CAFÉ.PNG",
        "b/Cafe\u0301.png",
        "b/Café.jpg",
        "C:\\Users\\Zoë\\set\\b\\Café.png",
        "/home/gone/b/Café.png",
        "https://example.invalid/b/Caf%C3%A9.png?size=full",
    ],
)
def test_an_image_is_found_however_its_path_is_written(reference, tmp_path):
    write_image(tmp_path / "a" / "Café.png"), write_image(tmp_path / "b" / "Café.png")
    (image,) = read_dataset(write(tmp_path / "labels.json", coco_document({reference: [BOX]}))).images
    assert image.source.samefile(tmp_path / "b" / "Café.png")


def test_a_name_that_fits_two_images_is_not_guessed(tmp_path):
    write_image(tmp_path / "monday" / "1.png"), write_image(tmp_path / "friday" / "1.png")
    with pytest.raises(DetectorError, match=r"1\.png could be .*friday.* or .*monday"):
        read_dataset(write(tmp_path / "labels.json", coco_document({"1.png": [BOX]})))


@pytest.mark.parametrize(
    ("writer", "inner"),
    [
        (samples.coco, "images"),
        (samples.voc, "JPEGImages"),
        (samples.yolo_ultralytics, "images/train"),
        (samples.tensorflow_csv, "pets"),
    ],
)
def test_a_folder_of_images_finds_the_labels_next_to_it(writer, inner, tmp_path):
    writer(tmp_path / "set")
    assert rows_of(read_dataset(tmp_path / "set" / inner)) == ROWS


def test_a_parts_folder_takes_only_its_own_labels_from_next_to_it(tmp_path):
    for part in ("train", "test"):
        write_image(tmp_path / part / "1.png")
        write(tmp_path / f"{part}_labels.csv", f"filename,class,xmin,ymin,xmax,ymax\n1.png,{part},1,1,9,9\n")
    for part in ("train", "test"):
        assert read_dataset(tmp_path / part).counts() == {part: 1}


def test_images_labelled_in_two_formats_count_once_and_detections_not_at_all(tmp_path):
    samples.labelme(tmp_path), samples.via_json(tmp_path), write_image(tmp_path / "other.png")
    detections = coco_document({"first.png": [BOX], "other.png": [BOX]})
    for annotation in detections["annotations"]:
        annotation["score"] = 0.9
    write(tmp_path / "detections.json", detections)
    dataset = read_dataset(tmp_path)
    assert rows_of(dataset) == ROWS
    for part in (
        "holds detections",
        "do not list 1 of its images",
        "labelled both by the LabelMe files and by",
    ):
        assert part in " ".join(dataset.problems)
    assert read_dataset(tmp_path / "detections.json").counts() == {"cat": 2}


@pytest.mark.parametrize("writer", [samples.coco, samples.yolo_beside, samples.yolo_ultralytics])
def test_the_workbenchs_edits_take_the_place_of_older_labels(writer, tmp_path):
    writer(tmp_path / "train"), samples.voc(tmp_path / "test")
    test, _, first, second = sorted(names(read_dataset(tmp_path, purpose="all")))
    write(tmp_path / "workbench.json", coco_document({first: [], second: [BOX], test: [BOX]}))
    dataset = read_dataset(tmp_path)
    assert (names(dataset), dataset.counts()) == ([first, second], {"cat": 1})


def test_links_and_hidden_files_do_no_harm(tmp_path):
    samples.voc(tmp_path)
    (tmp_path / "Annotations" / "loop").symlink_to(tmp_path)
    (tmp_path / "Annotations" / "dangling.xml").symlink_to("nowhere")
    (tmp_path / "Annotations" / "._first.xml").write_bytes(b"\0\5\x16\7")
    assert rows_of(read_dataset(tmp_path)) == ROWS


@pytest.mark.parametrize(
    ("folders", "counts", "negatives"),
    [
        (["."], {"object": 1}, 0),
        (["pos", "neg"], {"object": 1}, 1),
        (["p", "n"], {"object": 1}, 1),
        (["train/face", "train/nonface", "test/face"], {"face": 1}, 1),
        (["m", "n", "nonagon", "test tube", "Background"], {"m": 1, "n": 1, "nonagon": 1, "test tube": 1}, 1),
    ],
)
def test_folders_of_crops(folders, counts, negatives, tmp_path):
    for folder in folders:
        write_image(tmp_path / folder / "1.png")
    dataset = read_dataset(tmp_path)
    assert (dataset.counts(), len(dataset.negative_crops)) == (counts, negatives)
    assert any("no labels were found" in problem for problem in dataset.problems) == (not negatives)


def test_negatives_far_larger_than_the_positives_are_backgrounds(tmp_path):
    write_image(tmp_path / "pos" / "1.png", (20, 20)), write_image(tmp_path / "neg" / "1.png")
    dataset = read_dataset(tmp_path)
    assert ([image.background for image in dataset.images], dataset.negative_crops) == ([True], [])


CROPS = np.random.default_rng(0).integers(0, 256, (3, 6, 5, 3), np.uint8)


@pytest.mark.parametrize(
    ("arrays", "counts", "negatives"),
    [
        ({"images": CROPS}, {"object": 3}, 0),
        ({"images": CROPS / 255, "labels": [1, -1, -1]}, {"object": 1}, 2),
        ({"X": CROPS.transpose(0, 3, 1, 2), "y": [True, True, False]}, {"object": 2}, 1),
        ({"images": CROPS, "labels": ["cat", "dog", "background"]}, {"cat": 1, "dog": 1}, 1),
        (
            {"x_train": CROPS, "y_train": [0, 1, 2], "x_test": CROPS, "y_test": [3] * 3},
            dict.fromkeys("012", 1),
            0,
        ),
    ],
)
def test_crops_in_npz_and_their_conversion(arrays, counts, negatives, tmp_path):
    np.savez(tmp_path / "crops.npz", **arrays)
    dataset = read_dataset(tmp_path / "crops.npz")
    write_coco(dataset, tmp_path / "out.json")
    again = read_dataset(tmp_path / "out.json")
    for each in (dataset, again):
        assert (each.counts(), len(each.negative_crops)) == (counts, negatives)
    assert np.array_equal(Image.open(again.crops[min(counts)][0]), CROPS[0])


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"pictures": CROPS}, "it holds pictures"),
        ({"images": CROPS.reshape(3, -1)}, r"shaped \(3, 90\)"),
        ({"images": CROPS, "labels": [1]}, "3 crops need as many labels"),
        ({"images": np.array([{}], object)}, "plain arrays"),
    ],
)
def test_other_npz_files_are_refused(arrays, message, tmp_path):
    np.savez(tmp_path / "crops.npz", **arrays)
    with pytest.raises(DetectorError, match=message):
        read_dataset(tmp_path / "crops.npz")


def test_data_in_memory(tmp_path):
    images = [np.zeros((50, 60)), Image.new("RGB", (60, 50)), str(write_image(tmp_path / "a.png"))]
    boxes = [np.array([[1, 2, 30, 40]]), [], [[5, 5, 20, 20], [6, 6, 40, 40]]]
    labels = [["cat"], [], ["cat", "dog"]]
    examples = list(zip(images, boxes, labels, strict=True))
    for data in ((images, boxes, labels), examples, tuple(examples), iter(examples)):
        dataset = read_dataset(data)
        assert [row[1:] for row in rows_of(dataset)] == [BOX, ("cat", 5, 5, 20, 20), ("dog", 6, 6, 40, 40)]
        assert [image.size for image in dataset.images] == [(60, 50), (60, 50), (200, 100)]
    assert read_dataset((images, boxes)).counts() == {"object": 3}
    assert read_dataset((images, boxes, "cone")).counts() == {"cone": 3}
    assert read_dataset((CROPS, np.array([1, 1, -1]))).counts() == {"object": 2}


@pytest.mark.parametrize(
    "data",
    [
        7,
        [],
        [CROPS[0]],
        ([CROPS[0]], []),
        [(CROPS[0], [[1, 2, 3]])],
        [(CROPS[0], [[1, 1, 4, 4]], ["a", "b"])],
        [(None, [])],
        (1, 2, "a"),
    ],
)
def test_misshapen_data_in_memory_is_refused(data):
    with pytest.raises(DetectorError):
        read_dataset(data)
