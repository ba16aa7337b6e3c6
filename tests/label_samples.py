"""One small data set, written in every label format as its own tool would write it."""

import csv
import io
import json
from pathlib import Path

import numpy as np
from PIL import Image

WIDTH, HEIGHT = 200, 100
TRUTH = {
    "first.png": [("café", 10, 20, 60, 80), ("dog", 101, 5, 190, 45)],
    "second.png": [("dog", 30, 10, 50, 95)],
}
CLASSES = ["café", "dog"]
ROWS = [(name, *box) for name, boxes in TRUTH.items() for box in boxes]


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(
        text if isinstance(text, str) else json.dumps(text, indent=1, ensure_ascii=False), "utf-8"
    )
    return path


def write_image(path, size=(WIDTH, HEIGHT), **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", size, "grey").save(path, **options)
    return path


def write_images(folder):
    for name in TRUTH:
        write_image(folder / name)


def rows_of(dataset):
    """In the form of ROWS."""
    return [
        (Path(image.name).name, str(label), *np.round(box, 2).tolist())
        for image in dataset.images
        for label, box in zip(image.labels, image.xyxy, strict=True)
    ]


def coco_document(truth=TRUTH, size=(WIDTH, HEIGHT)):
    """Its ids start from 0 and have gaps."""
    names = sorted({box[0] for boxes in truth.values() for box in boxes})
    boxes = [(index, *box) for index, boxes in enumerate(truth.values()) for box in boxes]
    return {
        "images": [
            {"id": index, "file_name": name, "width": size[0], "height": size[1]}
            for index, name in enumerate(truth)
        ],
        "annotations": [
            {
                "id": number,
                "image_id": index,
                "category_id": 7 * names.index(label),
                "bbox": [x, y, r - x, b - y],
            }
            for number, (index, label, x, y, r, b) in enumerate(boxes, 1)
        ],
        "categories": [{"id": 7 * index, "name": name} for index, name in enumerate(names)],
    }


def coco(folder):
    write_images(folder / "images")
    return write(folder / "annotations" / "instances.json", coco_document())


def voc(folder):
    write_images(folder / "JPEGImages")
    for name, boxes in TRUTH.items():
        objects = "".join(
            f"<object><name>{label}</name><difficult>0</difficult>\n<bndbox><xmin>{x + 1}</xmin>"
            f"<ymin>{y + 1}</ymin><xmax>{r}</xmax><ymax>{b}</ymax></bndbox></object>\n"
            for label, x, y, r, b in boxes
        )
        size = f"<size><width>{WIDTH}</width><height>{HEIGHT}</height></size>"
        text = f"<annotation>\n<filename>{name}</filename>{size}\n{objects}</annotation>\n"
        path = write((folder / "Annotations" / name).with_suffix(".xml"), text)
    return path


def yolo_labels(folder):
    for name, boxes in TRUTH.items():
        lines = [
            f"{CLASSES.index(label)} {(x + r) / 2 / WIDTH} {(y + b) / 2 / HEIGHT} "
            f"{(r - x) / WIDTH} {(b - y) / HEIGHT}\n"
            for label, x, y, r, b in boxes
        ]
        path = write((folder / name).with_suffix(".txt"), "".join(lines))
    return path


def yolo_beside(folder):
    write_images(folder)
    write(folder / "classes.txt", "café\ndog\n")
    return yolo_labels(folder)


def yolo_ultralytics(folder):
    write_images(folder / "images" / "train")
    yolo_labels(folder / "labels" / "train")
    text = "path: /home/gone/pets\ntrain: images/train\nval: images/train\nnames:\n  0: café\n  1: dog\n"
    return write(folder / "data.yaml", text)


def dlib(folder):
    write_images(folder / "photos")
    images = "".join(
        f"<image file='../photos/{name}'>\n"
        + "".join(
            f"<box top='{y}' left='{x}' width='{r - x}' height='{b - y}'><label>{label}</label></box>\n"
            for label, x, y, r, b in boxes
        )
        + "</image>\n"
        for name, boxes in TRUTH.items()
    )
    text = f"<?xml version='1.0' encoding='ISO-8859-1'?>\n<dataset><images>\n{images}</images></dataset>\n"
    return write(folder / "lists" / "pets.xml", text)


def opencv(folder):
    write_images(folder / "img")
    lines = [
        f"img/{name}  {len(boxes)}  " + "  ".join(f"{x} {y} {r - x} {b - y}" for _, x, y, r, b in boxes)
        for name, boxes in TRUTH.items()
    ]
    return write(folder / "info.dat", "\n".join(lines) + "\n")


def tensorflow_csv(folder):
    write_images(folder / "pets")
    lines = [f"{name},{WIDTH},{HEIGHT},{label},{x + 1},{y + 1},{r},{b}\n" for name, label, x, y, r, b in ROWS]
    return write(
        folder / "pets_labels.csv", "filename,width,height,class,xmin,ymin,xmax,ymax\n" + "".join(lines)
    )


def labelme(folder):
    write_images(folder)
    for name, boxes in TRUTH.items():
        shapes = [
            {"label": label, "shape_type": "rectangle", "points": [[r, y], [x, b]]}
            for label, x, y, r, b in boxes
        ]
        path = write(
            (folder / name).with_suffix(".json"), {"shapes": shapes, "imagePath": name, "imageData": None}
        )
    return path


def cvat(folder):
    write_images(folder / "images")
    images = "".join(
        f'<image name="{name}" width="{WIDTH}" height="{HEIGHT}">\n'
        + "".join(
            f'<box label="{label}" xtl="{x}.00" ytl="{y}" xbr="{r}" ybr="{b}"/>\n'
            for label, x, y, r, b in boxes
        )
        + "</image>\n"
        for name, boxes in TRUTH.items()
    )
    return write(folder / "annotations.xml", f"<annotations><version>1.1</version>\n{images}</annotations>\n")


def _via_region(label, x, y, r, b):
    shape = {"name": "rect", "x": x, "y": y, "width": r - x, "height": b - y}
    return {"shape_attributes": shape, "region_attributes": {"Species": label}}


def via_json(folder):
    write_images(folder)
    entries = {
        f"{name}123": {"filename": name, "regions": [_via_region(*box) for box in boxes]}
        for name, boxes in TRUTH.items()
    }
    return write(folder / "project.json", {"_via_img_metadata": entries})


def via_csv(folder):
    write_images(folder)
    rows = [(name, *map(json.dumps, _via_region(*box).values())) for name, *box in ROWS]
    text = io.StringIO()
    header = ("#filename", "region_shape_attributes", "region_attributes")
    csv.writer(text, lineterminator="\n").writerows([header, *rows])
    return write(folder / "via.csv", text.getvalue())


def label_studio(folder):
    write_images(folder / "photos")

    def result(label, x, y, r, b):
        box = {"x": x / 2, "y": y, "width": (r - x) / 2, "height": b - y, "rectanglelabels": [label]}
        return {"original_width": WIDTH, "original_height": HEIGHT, "value": box}

    tasks = [
        {
            "data": {"image": f"/data/upload/3/0a1b2c3d-{name}"},
            "annotations": [{"result": [result(*box) for box in boxes]}],
        }
        for name, boxes in TRUTH.items()
    ]
    return write(folder / "export.json", tasks)


def label_studio_csv(folder):
    path = label_studio(folder)
    text = io.StringIO()
    table = csv.writer(text, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    table.writerow(["annotation_id", "annotator", "id", "image", "label"])
    for number, task in enumerate(json.loads(path.read_text("utf-8"))):
        regions = [result.pop("value") | result for result in task["annotations"][0]["result"]]
        table.writerow([number, 1, number, task["data"]["image"], json.dumps(regions)])
    path.unlink()
    return write(folder / "export.csv", text.getvalue())


def _text_files(folder, row):
    for name, boxes in TRUTH.items():
        path = write((folder / name).with_suffix(".txt"), "".join(row.format(*box) for box in boxes))
    return path


def kitti(folder):
    write_images(folder / "training" / "image_2")
    row = "{} 0.00 0 -1.58 {}.00 {}.00 {}.00 {}.00 1.65 1.67 3.64 -0.65 1.71 46.70 -1.59\n"
    return _text_files(folder / "training" / "label_2", row)


def oid_toolkit(folder):
    write_images(folder)
    return _text_files(folder / "Label", "{} {}.0 {}.0 {}.0 {}.0\n")


def open_images(folder):
    write_images(folder / "data")
    write(folder / "metadata" / "classes.csv", "/m/00,café\n/m/01,dog\n")
    lines = [
        f"{Path(name).stem},xclick,/m/0{CLASSES.index(label)},1,"
        f"{x / WIDTH},{r / WIDTH},{y / HEIGHT},{b / HEIGHT},0\n"
        for name, label, x, y, r, b in ROWS
    ]
    header = "ImageID,Source,LabelName,Confidence,XMin,XMax,YMin,YMax,IsGroupOf\n"
    return write(folder / "labels" / "detections.csv", header + "".join(lines))


def makesense(folder):
    write_images(folder)
    lines = [f"{label},{x},{y},{r - x},{b - y},{name},{WIDTH},{HEIGHT}\n" for name, label, x, y, r, b in ROWS]
    header = "label_name,bbox_x,bbox_y,bbox_width,bbox_height,image_name,image_width,image_height\n"
    return write(folder / "labels_pets.csv", header + "".join(lines))


def createml(folder):
    write_images(folder)

    def shape(label, x, y, r, b):
        return {
            "label": label,
            "coordinates": {"x": (x + r) / 2, "y": (y + b) / 2, "width": r - x, "height": b - y},
        }

    entries = [
        {"image": name, "annotations": [shape(*box) for box in boxes]} for name, boxes in TRUTH.items()
    ]
    return write(folder / "_annotations.createml.json", entries)


WRITERS = [
    coco,
    voc,
    yolo_beside,
    yolo_ultralytics,
    dlib,
    opencv,
    tensorflow_csv,
    labelme,
    cvat,
    via_json,
    via_csv,
    label_studio,
    label_studio_csv,
    kitti,
    oid_toolkit,
    open_images,
    makesense,
    createml,
]
"""Each fills a folder, and returns a label file in it."""


def expected_rows(writer):
    return [(name, "object" if writer is opencv else label, *box) for name, label, *box in ROWS]
