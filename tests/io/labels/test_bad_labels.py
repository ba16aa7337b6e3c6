import label_samples as samples
import numpy as np
import pytest
from label_samples import ROWS, WRITERS, coco_document, expected_rows, rows_of, write, write_image
from PIL import Image

from detector import DetectorError
from detector.io.labels.parsing import read_text
from detector.io.labels.reading import read_dataset

HEADER = "filename,width,height,class,xmin,ymin,xmax,ymax\n"


@pytest.mark.parametrize(
    ("corners", "kept", "verdict"),
    [
        ("50,20,50,60", None, "is empty"),
        ("50,60,11,21", (10, 20, 50, 60), "is inverted"),
        ("300,20,350,60", None, "lies outside the 200×100 image"),
        ("181,21,400,60", (180, 20, 200, 60), "clipped"),
        ("151,21,220,60", (150, 20, 220, 60), "cut off"),
        ("11,21,n/a,60", None, "not a number"),
        ("11,21,1e999,60", None, "not a number"),
        ("11,21,50", None, "lacks a value"),
        ("11,5,21,5,50,60", None, "more cells than the header"),
        ("2.0,2,9,9", None, "is a duplicate"),
    ],
)
def test_one_bad_box_is_reported_as_written_and_stops_nothing(corners, kept, verdict, tmp_path):
    write_image(tmp_path / "a.png")
    path = write(tmp_path / "labels.csv", f"{HEADER}a.png,200,100,cat,2,2,9,9\na.png,200,100,cat,{corners}\n")
    dataset = read_dataset(path)
    assert [row[2:] for row in rows_of(dataset)] == [(1, 1, 9, 9), *([kept] if kept else [])]
    (problem,) = dataset.problems
    assert all(part in problem for part in (str(path), "a.png", corners, "line 3", verdict))


def test_coco_values_are_quoted_as_written(tmp_path):
    write_image(tmp_path / "a.png"), write(tmp_path / "broken.png", "not an image")
    text = """{"images": [{"id": 1, "file_name": "a.png"}, {"id": 2, "file_name": "broken.png"}],
        "categories": [{"id": 1, "name": "cat"}], "annotations": [
        {"id": 4, "image_id": 1, "category_id": 1, "bbox": [1.50, 2e1, 0, 5]},
        {"id": 5, "image_id": 9, "category_id": 1, "bbox": [1, 1, 5, 5]},
        {"id": 6, "image_id": "1", "category_id": 3, "bbox": [1, 1, 5, 5]}]}"""
    problems = " ".join(read_dataset(write(tmp_path / "labels.json", text)).problems)
    for part in ("[1.50, 2e1, 0, 5] (annotation 4) is empty", "image id 9", "category 3", "broken.png"):
        assert part in problems


@pytest.mark.parametrize("writer", WRITERS)
@pytest.mark.parametrize(
    ("encoding", "line_end"), [("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("utf-8", "\r")]
)
def test_files_as_windows_saves_them(writer, encoding, line_end, tmp_path):
    writer(tmp_path)
    for path in tmp_path.rglob("*.*"):
        if path.suffix != ".png":
            path.write_bytes(path.read_text("utf-8").replace("\n", line_end).encode(encoding))
    assert rows_of(read_dataset(tmp_path)) == expected_rows(writer)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32"])
def test_unicode_is_read_whatever_the_file_declares(encoding, tmp_path):
    text = "<?xml version='1.0' encoding='ISO-8859-1'?><name>猫</name>"  # as imglab always does
    (tmp_path / "a.xml").write_bytes(text.encode(encoding))
    assert read_text(tmp_path / "a.xml") == text


@pytest.mark.parametrize(("encoding", "name"), [("cp1252", "œuf"), ("gbk", "安全帽"), ("cp1251", "кот")])
@pytest.mark.parametrize("file", ["a.csv", "classes.txt"])
def test_another_encoding_is_named_and_never_guessed(encoding, name, file, tmp_path):
    samples.write_image(tmp_path / "a.png")
    if file == "classes.txt":
        write(tmp_path / "a.txt", "1 0.5 0.5 0.2 0.2")
    header = "filename,xmin,ymin,xmax,ymax,class\na.png,2,2,30,30," if file == "a.csv" else "cat\n"
    (tmp_path / file).write_bytes((header + name).encode(encoding))
    with pytest.raises(DetectorError, match=f"{file} is in another encoding than UTF-8, at line 2. Save it"):
        read_dataset(tmp_path)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_empty_file_is_read_in_silence(encoding, tmp_path, caplog):
    (tmp_path / "a.txt").write_bytes("".encode(encoding))
    assert (read_text(tmp_path / "a.txt"), caplog.text) == ("", "")


def test_csv_as_a_spreadsheet_saves_it(tmp_path):
    samples.write_images(tmp_path)
    header = " YMax;File Name;Class;X_MIN;ymin;xmax;\n"
    rows = [f'{b},0;"{name.upper()}"; {label} ;{x + 1},00;{y + 1};{r};\n' for name, label, x, y, r, b in ROWS]
    text = f"sep=;\nMy pets;;\n\n{header}{rows[0]};;;\n{header}{rows[1]}{rows[2]}"
    dataset = read_dataset(write(tmp_path / "labels.csv", text))
    assert (rows_of(dataset), dataset.problems) == (ROWS, [])


@pytest.mark.parametrize(
    ("top", "right", "expected"), [("21", "1.250", 1250), ("21", '"1,250"', 1250), ("21.5", "12.250", 12.25)]
)
def test_thousands_are_told_from_decimals(top, right, expected, tmp_path):
    write_image(tmp_path / "a.png", (1300, 100))
    dataset = read_dataset(write(tmp_path / "labels.csv", f"{HEADER}a.png,,,cat,2,{top},{right},60\n"))
    assert dataset.images[0].xyxy[0, 2] == expected


def test_class_names_are_joined_by_case_unless_they_are_letters():
    labels = ["Café", "cafe\u0301 ", "Café", "A", "a"]
    dataset = read_dataset([(np.zeros((50, 50)), [[x, 0, 40, 40] for x in range(5)], labels)])
    assert dataset.counts() == {"A": 1, "Café": 3, "a": 1}
    assert dataset.problems == ["The class 'café' was read as 'Café'."]


def test_boxes_without_a_class_join_the_only_one():
    boxes = [[x, 0, 40, 40] for x in range(3)]
    for labels, counts in (
        (["cat", "", "cat."], {"cat": 3}),
        (["cat", "", "dog"], {"cat": 1, "dog": 1, "object": 1}),
    ):
        dataset = read_dataset([(np.zeros((50, 50)), boxes, labels)])
        assert dataset.counts() == counts
        assert "No class is given for 1 of the objects" in dataset.problems[-1]


def write_turned(path, orientation):
    """A 200×100 file with a white patch at 10, 20, 60, 50 of its stored pixels."""
    pixels = np.zeros((100, 200), np.uint8)
    pixels[20:50, 10:60] = 255
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(pixels).save(path, exif=exif)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif"])
def test_boxes_on_stored_pixels_land_on_the_object(orientation, suffix, tmp_path):
    write_turned(tmp_path / f"a{suffix}", orientation)
    coco = write(tmp_path / "coco.json", coco_document({f"a{suffix}": [("patch", 10, 20, 60, 50)]}))
    box = "<box left='10' top='20' width='50' height='30'/>"
    dlib = write(
        tmp_path / "dlib.xml", f"<dataset><images><image file='a{suffix}'>{box}</image></images></dataset>"
    )
    for dataset in (read_dataset(coco, label_frame="stored"), read_dataset(dlib)):
        rows, columns = np.nonzero(dataset.images[0].read()[..., 0] > 128)
        assert dataset.images[0].xyxy.tolist() == [
            [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]
        ]
        assert dataset.problems == []
    assert any("--label-frame stored" in problem for problem in read_dataset(coco).problems) == (
        orientation >= 5
    )


def test_boxes_follow_an_image_that_was_resized(tmp_path):
    write_image(tmp_path / "a.png", (100, 50))
    path = write(tmp_path / "labels.json", coco_document({"a.png": [("cat", 10, 20, 60, 50)]}))
    assert "200×100, but the image is 100×50" in read_dataset(path).problems[0]
    assert rows_of(read_dataset(path, label_frame="resized")) == [("a.png", "cat", 5, 10, 30, 25)]


def test_one_broken_file_stops_no_other(tmp_path):
    write(samples.voc(tmp_path), "<annotation><object>")
    dataset = read_dataset(tmp_path)
    assert rows_of(dataset) == ROWS[:2]
    assert "second.xml is not valid XML" in dataset.problems[0]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("labels.json", '{"images": [\n{"id": 1,,', "is not valid JSON at line 2"),
        ("labels.json", '[{"picture": "a.png", "box": [1, 2, 3, 4]}]', "names its images, but is not COCO"),
        ("labels.csv", "", "is empty"),
    ],
)
def test_images_whose_labels_cannot_be_read_are_not_taken_for_crops(name, text, message, tmp_path):
    write_image(tmp_path / "a.png"), write(tmp_path / name, text)
    with pytest.raises(DetectorError, match=f"{name} {message}"):
        read_dataset(tmp_path)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.json", "[" * 200_000, "nested more than 64"),
        ("a.xml", "<a>" * 200_000, "nested more than 64"),
        ("data.yaml", "names: " + "[" * 1000, "nested more than 64"),
        ("data.yaml", "#" * 1_000_001, "over the limit"),
        ("a.xml", '<!DOCTYPE a [<!ENTITY e "cat">]><annotation>&e;</annotation>', "entities"),
        ("a.xml", '<!DOCTYPE a [<!ENTITY e SYSTEM "other.txt">]><annotation>&e;</annotation>', "entities"),
        ("a.csv", HEADER + "x" * 200_000, "not valid CSV at line 2"),
    ],
    ids=lambda value: value[:20],
)
def test_limits(name, text, message, tmp_path):
    with pytest.raises(DetectorError, match=message):
        read_dataset(write(tmp_path / name, text))


def test_brackets_in_names_are_not_nesting(tmp_path):
    label = '\\"[' * 100 + "\\"
    write_image(tmp_path / "a.png")
    write(tmp_path / "labels.json", coco_document({"a.png": [(label, 1, 1, 9, 9)]}))
    assert read_dataset(tmp_path).counts() == {label: 1}


def test_the_size_limit_can_be_set_and_counts_unpacked_bytes(tmp_path, monkeypatch):
    monkeypatch.setenv("DETECTOR_MAX_LABEL_MB", "1")
    np.savez_compressed(tmp_path / "crops.npz", images=np.zeros((200, 100, 100), np.uint8))
    for path in (tmp_path / "crops.npz", write(tmp_path / "big.json", " " * 2_000_000)):
        with pytest.raises(DetectorError, match=r"2\.0 MB, over the limit of 1 MB.*DETECTOR_MAX_LABEL_MB"):
            read_dataset(path)


@pytest.mark.parametrize(
    ("header", "lacking"), [("filename,xmin,ymin,xmax", "ymax"), ("image,label,score,x,y,width", "height")]
)
def test_a_table_that_lacks_a_column_names_it(header, lacking, tmp_path):
    with pytest.raises(DetectorError, match=f"a.csv is a table of boxes, but has no {lacking} column"):
        read_dataset(write(tmp_path / "a.csv", header))
