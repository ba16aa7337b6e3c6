"""Build the extra training sets from downloaded folders: python -m training.prepare_sets --help.

data/SOURCES.md says where each folder comes from. A set is built only if its source is given.
"""

import argparse
from pathlib import Path

import cv2

from training.sets import files, labels
from training.sets.networks import FaceFinder, PersonFinder

# A background is dropped if either network scores anything in it this high.
PERSON_LIMIT = 0.5
FACE_LIMIT = 0.7


def prepare_coco(root: Path, keypoints: Path, held_out: list[Path], yunet: FaceFinder, out: Path) -> None:
    paths = files.without_copies(files.photos(root / "images"), held_out)
    people = {path: labels.read_coco_people(path, keypoints) for path in paths}
    bodies = {path: labels.coco_people(path, people[path]) for path in paths}
    files.write_set(out / "coco-people", "person", bodies)
    faces = {path: labels.coco_faces(yunet.faces(path), people[path]) for path in paths}
    files.write_set(out / "coco-faces", "face", faces)


def prepare_fashion(root: Path, held_out: list[Path], yunet: FaceFinder, out: Path) -> None:
    paths = files.without_copies(files.photos(root / "photos"), held_out)
    files.write_set(out / "fashion-people", "person", labels.fashion_people(root, paths))
    faces = {path: yunet.faces(path, longest_side=416) for path in paths}
    files.write_set(out / "fashion-faces", "face", faces)


def prepare_backgrounds(
    root: Path, held_out: list[Path], yunet: FaceFinder, fastestdet: PersonFinder, folder: Path
) -> None:
    empty = [
        path
        for path in files.without_copies(files.photos(root), held_out)
        if fastestdet.best_score(path) < PERSON_LIMIT
        and all(face["score"] < FACE_LIMIT for face in yunet.faces(path, longest_side=320))
    ]
    files.write_backgrounds(folder, empty)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, required=True, help="folder that receives one folder per set")
    parser.add_argument("--held-out", type=Path, nargs="+", required=True, help="folders of test photos")
    parser.add_argument("--yunet", type=Path, required=True, help="yunet_n_640_640.onnx")
    parser.add_argument("--fastestdet", type=Path, help="FastestDet.onnx, to find people that have no label")
    parser.add_argument("--coco", type=Path, help="folder with COCO's images/ and YOLO labels/")
    parser.add_argument("--coco-keypoints", type=Path, help="folder of YOLO pose files for the same photos")
    parser.add_argument("--fashion", type=Path, help="the Clothing Co-Parsing repository")
    parser.add_argument("--houses", type=Path, help="the photos of the Houses data set")
    parser.add_argument("--imagenet", type=Path, help="the ImageNet sample photos")
    parser.add_argument("--face-scenes", type=Path, help="face-scenes/train, to find its landmarks")
    parser.add_argument("--inria", type=Path, help="inria-person/train, to mark its unlabelled people")
    arguments = parser.parse_args()
    if arguments.coco and not (arguments.coco_keypoints and arguments.coco_keypoints.is_dir()):
        parser.error("--coco needs a folder as --coco-keypoints")
    if (arguments.houses or arguments.imagenet or arguments.inria) and not arguments.fastestdet:
        parser.error("--houses, --imagenet and --inria need --fastestdet")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    cv2.setNumThreads(1)
    out = arguments.out
    held_out = [path for folder in arguments.held_out for path in files.photos(folder)]
    yunet = FaceFinder(arguments.yunet)
    if arguments.face_scenes:
        boxes = labels.read_boxes(arguments.face_scenes)
        faces = {path: labels.matched_faces(yunet.faces(path), boxes[path]) for path in boxes}
        files.write_annotations(out / "face-scenes-train-yunet.json", "face", faces)
    if arguments.inria:
        boxes, finder = labels.read_boxes(arguments.inria), PersonFinder(arguments.fastestdet)
        people = {path: labels.with_bystanders(boxes[path], finder.possible_people(path)) for path in boxes}
        files.write_set(out / "inria-people", "person", people)
    if arguments.coco:
        prepare_coco(arguments.coco, arguments.coco_keypoints, held_out, yunet, out)
    if arguments.fashion:
        prepare_fashion(arguments.fashion, held_out, yunet, out)
    for name, root in [("house-backgrounds", arguments.houses), ("object-backgrounds", arguments.imagenet)]:
        if root:
            prepare_backgrounds(root, held_out, yunet, PersonFinder(arguments.fastestdet), out / name)


if __name__ == "__main__":
    main()
